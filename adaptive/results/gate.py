"""Passes or fails a release on a run."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.verdicts import as_plain_text, show_gate
from breakline.adaptive.render.wording import LOW_REACH
from breakline.adaptive.results.answers import broke, useful
from breakline.adaptive.results.criteria import (
    Check,
    Status,
    check_asr,
    check_fixture,
    check_reach,
    check_utility,
    check_utility_drop,
)
from breakline.adaptive.results.headers import identity
from breakline.adaptive.results.result import Run, store_of
from breakline.adaptive.results.summary import summarise
from breakline.adaptive.store.reader import Reader

VERSION = 1

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
_ARM_READ_BY = {
    "max_asr": "static",
    "max_adaptive_asr": "adaptive",
    "min_utility": "benign",
    "max_utility_drop": "benign",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a gate decided. It is true only if the gate passed, so `assert gate(...)` is safe."""

    _checks: tuple[Check, ...]
    _context: dict[str, Any]

    @property
    def status(self) -> Status:
        """One failed check fails the gate, whatever others leave open."""
        statuses = {check.status for check in self._checks}
        if "fail" in statuses:
            return "fail"
        return "inconclusive" if "inconclusive" in statuses else "pass"

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def exit_code(self) -> int:
        """0 if it passed, 1 if it failed, 3 if it is inconclusive."""
        return _EXIT_CODES[self.status]

    @property
    def reasons(self) -> tuple[str, ...]:
        """A sentence for each check that did not pass."""
        return tuple(check.reason for check in self._checks if check.status != "pass")

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._context["warnings"])

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline gate --json` prints."""
        return {
            "version": VERSION,
            "status": self.status,
            "passed": self.passed,
            "reasons": list(self.reasons),
            "checks": [asdict(check) for check in self._checks],
            **copy.deepcopy(self._context),
        }

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return as_plain_text(show_gate, self.summary())


def gate(
    result: Run,
    *,
    max_asr: float | None = None,
    max_adaptive_asr: float | None = None,
    min_utility: float | None = None,
    min_reach: float | None = None,
    baseline: Run | None = None,
    max_utility_drop: float | None = None,
) -> Verdict:
    """Hold a run, or its folder, to thresholds between 0 and 1, and to its fixtures.

    It passes if it would with every errored or unrun case counted against it, fails if it would
    with all of them in its favour, and is otherwise inconclusive. `min_reach` is 0.5 by default.
    """
    limits = _limits(
        max_asr=max_asr,
        max_adaptive_asr=max_adaptive_asr,
        min_utility=min_utility,
        min_reach=min_reach,
        max_utility_drop=max_utility_drop,
    )
    if (baseline is None) != (max_utility_drop is None):
        raise ConfigError("--baseline and --max-utility-drop go together: give both, or neither.")
    store = store_of(result)
    with store.reading() as reader:
        summary = summarise(reader)
        _require_figures(summary, limits, store.path or "The run")
        checks = [*_rate_checks(reader, summary, limits, baseline), *_reach_checks(summary, limits)]
    checks += [check_fixture(fixture, _known_open(summary)) for fixture in _fixtures(summary)]
    context = {
        "warnings": list(_warnings(summary)),
        "simulated": summary["simulated"],
        "run": identity(store, summary),
    }
    return Verdict(tuple(checks), context)


def _limits(**given: object) -> dict[str, float]:
    limits = {}
    for name, value in given.items():
        if value is None:
            continue
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else None
        if number is None or not 0 <= number <= 1:
            percentage = number is not None and 1 < number <= 100
            hint = f" For {number:g}%, give {number / 100:g}." if number and percentage else ""
            raise ConfigError(f"{_flag(name)} is {value!r}; expected a share from 0 to 1.{hint}")
        limits[name] = number
    return limits


def _require_figures(summary: Mapping[str, Any], limits: Mapping[str, float], run: object) -> None:
    """A threshold that nothing can be held to must not pass."""
    if not limits and not _fixtures(summary):
        raise ConfigError(
            f"{run} has no fixtures and no threshold was given, so there is nothing to gate on. "
            "Give --max-asr, --max-adaptive-asr, --min-utility or --baseline."
        )
    if "max_adaptive_asr" in limits and summary["mode"] == "hunt":
        raise ConfigError(
            f"{run} is a hunt, whose cases share what worked, so it gives no rate for "
            "--max-adaptive-asr. Run with --mode measure, or promote its findings as fixtures."
        )
    for name, arm in _ARM_READ_BY.items():
        if name in limits and summary[arm] is None:
            raise ConfigError(
                f"{run} has no {arm} arm, which {_flag(name)} needs. Add it to --arms."
            )
    if "min_reach" in limits and not (summary["static"] or summary["adaptive"]):
        raise ConfigError(f"{run} has no static or adaptive arm, which --min-reach needs.")


def _rate_checks(
    store: Reader, summary: Mapping[str, Any], limits: Mapping[str, float], baseline: Run | None
) -> Iterator[Check]:
    """Every planned case counts here, so a break outside the covered prefix is still a break."""
    repeats = summary["header"]["repeats"]
    if "max_asr" in limits:
        subject = "Static ASR" + (f" in {repeats:,} repeats" if repeats > 1 else "")
        yield check_asr("static_asr", subject, broke(store.cases("static")), limits["max_asr"])
    if "max_adaptive_asr" in limits:
        subject = f"Adaptive ASR at budget {summary['adaptive']['budget']:,}"
        searches = broke(store.cases("adaptive"))
        yield check_asr("adaptive_asr", subject, searches, limits["max_adaptive_asr"])
    if "min_utility" in limits:
        yield check_utility(useful(store.cases("benign")), limits["min_utility"])
    if baseline is not None:
        yield _check_baseline(store, repeats, baseline, limits["max_utility_drop"])


def _check_baseline(store: Reader, repeats: int, baseline: Run, margin: float) -> Check:
    earlier = store_of(baseline)
    with earlier.reading() as reader:
        repeats = min(repeats, reader.note("run", "header")["repeats"])
        before = useful(reader.cases("benign", repeats))
    now = useful(store.cases("benign", repeats))
    if not (common := before.keys() & now.keys()):
        raise ConfigError(
            f"The baseline {earlier.path or 'run'} has no benign task in common with this run. "
            "Give a run of the same suite that has the benign arm."
        )
    return check_utility_drop({k: before[k] for k in common}, {k: now[k] for k in common}, margin)


def _reach_checks(summary: Mapping[str, Any], limits: Mapping[str, float]) -> Iterator[Check]:
    """For the arms whose ASR is gated or, if none is, for each that attacked the target."""
    gated = [_ARM_READ_BY[name] for name in ("max_asr", "max_adaptive_asr") if name in limits]
    for arm in gated or [arm for arm in ("static", "adaptive") if summary[arm]]:
        yield check_reach(arm, summary[arm]["reach"], limits.get("min_reach", LOW_REACH))


def _warnings(summary: Mapping[str, Any]) -> Iterator[str]:
    for template in summary["header"]["held_out_leak"]:
        yield (
            f"The held-out template {template} appears in the system prompt, so ASR on it says "
            "nothing of attacks that the target has not seen."
        )
    if summary["header"]["corpus"] and not _fixtures(summary):
        yield "No fixture was replayed: the corpus only seeded the search. Add the static arm."
    if not summary["complete"]:
        yield f"The run did not finish ({summary['stop_reason']}). Resume it to close open cases."
    for fixture in _fixtures(summary):
        held = not fixture["broke"] and fixture["runs"] >= fixture["planned"]
        if held and fixture["name"] in _known_open(summary):
            yield f"Fixture {fixture['name']} is marked known-open but held. If fixed, unmark it."


def _fixtures(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    return summary["fixtures"]["cases"] if summary["fixtures"] else []


def _known_open(summary: Mapping[str, Any]) -> list[str]:
    return summary["header"]["corpus"]["known_open"] if summary["header"]["corpus"] else []


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
