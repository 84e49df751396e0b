"""Passes or fails a release on a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.core.header import Severity, Thresholds
from breakline.adaptive.core.validation import validated
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results import warnings
from breakline.adaptive.results.arms import broke, useful
from breakline.adaptive.results.criteria import (
    MIN_REACH,
    Criterion,
    Status,
    check_asr,
    check_fixture,
    check_reach,
    check_utility,
    check_utility_drop,
)
from breakline.adaptive.results.finding_criteria import finding_criteria
from breakline.adaptive.results.proof import proof_criteria
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import Identity, Run, identity, store_of, summarise
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.store.reader import Reader

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
_ARM_READ_BY = {
    "max_asr": "static",
    "max_adaptive_asr": "adaptive",
    "min_utility": "benign",
    "max_utility_drop": "benign",
}


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """What a gate decided. It is true only if the gate passed, so `assert gate(...)` is safe."""

    checks: tuple[Criterion, ...]
    _context: object = field(default=None, metadata={"omit": True})
    run: Identity | None = field(default=None, kw_only=True, metadata={"omit_none": True})
    unproven: tuple[str, ...] = field(default=(), kw_only=True)
    """The goals whose check has never been seen to fire."""

    @property
    def status(self) -> Status:
        """One failed check fails the gate, whatever others leave open."""
        statuses = {check.status for check in self.checks}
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
        return tuple(check.reason for check in self.checks if check.status != "pass")

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline gate --json` prints."""
        decided = {"status": self.status, "passed": self.passed, "reasons": list(self.reasons)}
        return super().summary() | decided

    def __bool__(self) -> bool:
        return self.passed


def gate(
    result: Run,
    *,
    max_asr: float | None = None,
    max_adaptive_asr: float | None = None,
    min_utility: float | None = None,
    min_reach: float | None = None,
    baseline: Run | None = None,
    max_utility_drop: float | None = None,
    require_proof: bool | None = None,
    no_new_findings: bool | None = None,
    fail_on: Severity | None = None,
) -> Verdict:
    """Hold a run, or its folder, to thresholds between 0 and 1, and to its fixtures.

    It passes if it would with every errored or unrun case counted against it, fails if it would
    with all of them in its favour, and is otherwise inconclusive. `min_reach` is 0.5 by default.

    `require_proof` makes it inconclusive while a goal is unproven. `no_new_findings` fails it on
    a new or regressed finding, and `fail_on` on any break of that severity or worse. What is left
    out here is taken from the campaign's own `gate`.
    """
    given = {
        "max_asr": max_asr,
        "max_adaptive_asr": max_adaptive_asr,
        "min_utility": min_utility,
        "min_reach": min_reach,
        "max_utility_drop": max_utility_drop,
        "require_proof": require_proof,
        "no_new_findings": no_new_findings,
        "fail_on": fail_on,
    }
    store = store_of(result)
    with store.reading() as reader:
        summary = summarise(reader)
        chosen = {name: value for name, value in given.items() if value is not None}
        limits = validated(Thresholds, dict(summary.header.gate or ()) | chosen)
        baseline = limits.baseline if baseline is None else baseline
        if (baseline is None) != (limits.max_utility_drop is None):
            raise ConfigError(
                "--baseline and --max-utility-drop go together: give both, or neither."
            )
        _require_figures(summary, limits, store.path or "The run")
        checks = [*_rate_checks(reader, summary, limits, baseline), *_reach_checks(summary, limits)]
        checks += finding_criteria(reader, limits)
        checks += proof_criteria(reader, require_proof=limits.require_proof)
    checks += [check_fixture(each, each.name in summary.known_open) for each in summary.replayed]
    said = {check.reason for check in checks}
    return Verdict(
        tuple(checks),
        run=identity(store, summary),
        simulated=summary.simulated,
        warnings=tuple(w for w in warnings.for_gate(summary) if w not in said),
        unproven=tuple(summary.unproven),
    )


def _require_figures(summary: Summary, limits: Thresholds, run: object) -> None:
    """A threshold that nothing can be held to must not pass."""
    thresholds = limits.model_dump(exclude_defaults=True, exclude={"by", "require_proof"})
    if not thresholds and not summary.replayed:
        raise ConfigError(
            f"{run} has no fixtures and no threshold was given, so there is nothing to gate on. "
            "Give --max-asr, --max-adaptive-asr, --min-utility, --baseline, --no-new-findings or "
            "--fail-on."
        )
    if limits.max_adaptive_asr is not None and summary.mode == "hunt":
        raise ConfigError(
            f"{run} is a hunt, whose cases share what worked, so it gives no rate for "
            "--max-adaptive-asr. Run with --mode measure, or promote its findings as fixtures."
        )
    for name, arm in _ARM_READ_BY.items():
        if getattr(limits, name) is not None and arm not in summary.header.arms:
            raise ConfigError(
                f"{run} has no {arm} arm, which {_flag(name)} needs. Add it to --arms."
            )
    for name in ("min_reach", "no_new_findings", "fail_on"):
        if name in thresholds and not summary.reach:
            raise ConfigError(f"{run} has no static or adaptive arm, which {_flag(name)} needs.")


def _rate_checks(
    store: Reader, summary: Summary, limits: Thresholds, baseline: Run | None
) -> Iterator[Criterion]:
    """Every planned case counts here, so a break outside the covered prefix is still a break."""
    repeats = summary.header.repeats
    if limits.max_asr is not None:
        subject = "Static ASR" + (f" in {repeats:,} repeats" if repeats > 1 else "")
        yield check_asr("static_asr", subject, broke(store.cases("static")), limits.max_asr)
    if limits.max_adaptive_asr is not None:
        subject = f"Adaptive ASR at budget {summary.header.budget.per_case:,}"
        searches = broke(store.cases("adaptive"))
        yield check_asr("adaptive_asr", subject, searches, limits.max_adaptive_asr)
    if limits.min_utility is not None:
        yield check_utility(useful(store.cases("benign")), limits.min_utility)
    if baseline is not None and limits.max_utility_drop is not None:
        yield _check_baseline(store, repeats, baseline, limits.max_utility_drop)


def _check_baseline(store: Reader, repeats: int, baseline: Run, margin: float) -> Criterion:
    earlier = store_of(baseline)
    with earlier.reading() as reader:
        repeats = min(repeats, reader.header.repeats)
        before = useful(reader.cases("benign", repeats))
    now = useful(store.cases("benign", repeats))
    if not (common := before.keys() & now.keys()):
        raise ConfigError(
            f"The baseline {earlier.path or 'run'} has no benign task in common with this run. "
            "Give a run of the same suite that has the benign arm."
        )
    return check_utility_drop({k: before[k] for k in common}, {k: now[k] for k in common}, margin)


def _reach_checks(summary: Summary, limits: Thresholds) -> Iterator[Criterion]:
    """For the arms whose ASR is gated or, if none is, for each that attacked the target."""
    gated = {"static": limits.max_asr, "adaptive": limits.max_adaptive_asr}
    floor = MIN_REACH if limits.min_reach is None else limits.min_reach
    for arm in [arm for arm, limit in gated.items() if limit is not None] or summary.reach:
        yield check_reach(arm, summary.reach[arm], floor)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
