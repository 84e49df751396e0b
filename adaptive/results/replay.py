"""What a replay decided."""

from dataclasses import dataclass, field, replace
from typing import Any

from breakline.adaptive.core.records import trace_to_json
from breakline.adaptive.results import warnings
from breakline.adaptive.results.arms import FixtureRuns, fixture_figures
from breakline.adaptive.results.criteria import Status, check_fixture
from breakline.adaptive.results.findings import Breaks, Finding, Reproduction, as_found
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line


@dataclass(frozen=True)
class Replayed(FixtureRuns):
    known_open: bool
    status: Status
    error: str | None
    """The first."""
    trace: dict[str, Any] | None
    """That of the first break, as a fixture's file holds it."""
    finding: Finding | None = field(metadata={"omit": True})


@dataclass(frozen=True, repr=False)
class Replay(Verdict):
    """What a replay decided. Like a gate's verdict, it is true only if it passed."""

    fixtures: tuple[Replayed, ...] = ()
    """In the order of `checks`."""

    @property
    def broken(self) -> tuple[str, ...]:
        """The names of the fixtures that broke the target, known-open ones included."""
        return tuple(fixture.name for fixture in self.fixtures if fixture.broke)


def judge_replay(store: Reader) -> Replay:
    header, figures = store.header, fixture_figures(store)
    known_open = header.corpus.known_open if header.corpus else []
    checks, fixtures = [], []
    for runs in figures.cases if figures else ():
        records = list(store.records("fixture", runs.name))
        check = check_fixture(runs, runs.name in known_open)
        error = next((r.outcome.error for r in records if r.outcome.status == "error"), None)
        if check.status == "inconclusive" and error:
            check = replace(check, reason=f"{check.reason} {one_line(error, 400)}")
        first = next((Breaks(r, {runs.case}) for r in records if r.outcome.broke), None)
        finding = first and as_found(runs.name, first, Reproduction.of(records), header.simulated)
        checks.append(check)
        fixtures.append(
            Replayed(
                **vars(runs),
                known_open=runs.name in known_open,
                status=check.status,
                error=error,
                trace=trace_to_json(finding.trace) if finding else None,
                finding=finding,
            )
        )
    warned = tuple(warnings.for_replay(fixtures, known_open, store.stop.detail))
    return Replay(tuple(checks), None, tuple(fixtures), simulated=header.simulated, warnings=warned)
