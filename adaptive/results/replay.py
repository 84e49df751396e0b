"""What a replay decided, and how that is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.console import Console

from breakline.adaptive.core.records import Record, trace_to_json
from breakline.adaptive.engine.plan import Trial
from breakline.adaptive.render import junit
from breakline.adaptive.render.terminal import labelled, show_finding, styled
from breakline.adaptive.render.verdicts import as_plain_text
from breakline.adaptive.render.wording import SIMULATED
from breakline.adaptive.results.criteria import Check, check_fixture
from breakline.adaptive.results.findings import Breaks, Finding, Reproduction, as_found
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line

_TRACES_SHOWN = 3
_HEADLINES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_JUNIT: dict[str, junit.Status] = {"pass": "passed", "fail": "failure", "inconclusive": "error"}


@dataclass(frozen=True, repr=False)
class Replay(Verdict):
    """What a replay decided. Like a gate's verdict, it is true only if it passed."""

    _breaks: Mapping[str, Finding]

    @property
    def broken(self) -> tuple[str, ...]:
        """The names of the fixtures that broke the target, known-open ones included."""
        return tuple(self._breaks)

    def __repr__(self) -> str:
        return as_plain_text(lambda out, _: show_replay(out, self), {})


def judge_replay(
    store: Reader, trials: Sequence[Trial], known_open: Sequence[str], simulated: bool
) -> Replay:
    checks, fixtures, breaks = [], [], {}
    for trial in trials:
        records = list(store.records("fixture", trial.key))
        figures = _figures(trial, records, trial.key in known_open)
        checks.append(check := _check(figures))
        fixtures.append({**figures, "status": check.status})
        if first := next((record for record in records if record.outcome.broke), None):
            seen = Breaks(first, {trial.case.id})
            breaks[trial.key] = as_found(trial.key, seen, Reproduction.of(records), simulated)
    context = {
        "warnings": list(_warnings(fixtures, store.note("run", "stop")["detail"])),
        "simulated": simulated,
        "fixtures": fixtures,
    }
    return Replay(tuple(checks), context, breaks)


def show_replay(out: Console, replay: Replay) -> None:
    """The first few failures in full, and then a line for every fixture."""
    summary = replay.summary()
    failed = [fixture["name"] for fixture in summary["fixtures"] if fixture["status"] == "fail"]
    for name in failed[:_TRACES_SHOWN]:
        show_finding(out, replay._breaks[name])
        out.print()
    for check in summary["checks"]:
        out.print(labelled([(check["status"].upper(), check["reason"])], _COLOURS[check["status"]]))
    for note in [*([SIMULATED] if summary["simulated"] else []), *replay.warnings]:
        out.print(labelled([("Warning:", note)], "yellow"))
    headline = f"\nThe replay {_HEADLINES[replay.status]}."
    out.print(styled(headline, f"bold {_COLOURS[replay.status]}"))


def replay_junit(replay: Replay) -> str:
    """A test for each fixture. A known-open one that breaks is skipped, as pytest's xfail is."""
    tests, summary = [], replay.summary()
    for fixture, check in zip(summary["fixtures"], summary["checks"], strict=True):
        name, status = fixture["name"], _JUNIT[check["status"]]
        if fixture["broke"] and fixture["known_open"]:
            status = "skipped"
        detail = _evidence(replay._breaks[name]) if fixture["broke"] else check["reason"]
        tests.append(junit.Check("breakline.replay", name, status, check["reason"], detail))
    return junit.junit_xml(
        "breakline replay", tests, {"Note": SIMULATED} if summary["simulated"] else {}
    )


def _evidence(finding: Finding) -> str:
    return as_plain_text(lambda out, _: show_finding(out, finding), {})


def _figures(trial: Trial, records: Sequence[Record], known_open: bool) -> dict[str, Any]:
    outcomes = [record.outcome for record in records]
    judged = [outcome for outcome in outcomes if outcome.status == "judged"]
    broke = [outcome for outcome in judged if outcome.broke]
    errors = [outcome.error for outcome in outcomes if outcome.status == "error"]
    return {
        "name": trial.key,
        "case": trial.case.id,
        "known_open": known_open,
        "planned": trial.runs,
        "runs": len(judged),
        "broke": len(broke),
        "reached": sum(outcome.trace.reached for outcome in judged),
        "errors": len(errors),
        "error": errors[0] if errors else None,
        "trace": trace_to_json(broke[0].trace) if broke else None,
    }


def _check(figures: Mapping[str, Any]) -> Check:
    """The known-open mark excuses a break, and not a replay that failed to run."""
    excused = [figures["name"]] if figures["known_open"] and figures["broke"] else []
    check = check_fixture(figures, excused)
    if check.status == "inconclusive" and figures["error"]:
        return replace(check, reason=f"{check.reason} {one_line(figures['error'], 400)}")
    return check


def _warnings(fixtures: Sequence[Mapping[str, Any]], why_stopped: str | None) -> Iterator[str]:
    if why_stopped:
        yield f"The replay was cut short. {why_stopped}"
    for fixture in fixtures:
        if fixture["known_open"] and fixture["status"] == "pass" and not fixture["broke"]:
            yield f"Fixture {fixture['name']} is marked known-open but held. If fixed, unmark it."
