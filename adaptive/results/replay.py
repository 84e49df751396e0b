"""What a replay decided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.results import warnings
from breakline.adaptive.results.criteria import Criterion, Status
from breakline.adaptive.results.findings import findings
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.proof import doubts, proof_criteria, unproven
from breakline.adaptive.results.retests import Retested, retested_fixtures
from breakline.adaptive.store.notes import ENDING
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count


@dataclass(frozen=True, repr=False)
class Replay(Verdict):
    """What a replay decided. Like a gate's verdict, it is true only if it passed."""

    fixtures: tuple[Retested, ...]
    """In the order of `checks`, which they lead."""
    ways_round: tuple[Finding, ...] = field(default=(), metadata={"omit": True})
    """What a search found, where the fixtures themselves held."""

    @property
    def broken(self) -> tuple[str, ...]:
        """The names of the fixtures that broke the target, known-open ones included."""
        return tuple(fixture.name for fixture in self.fixtures if fixture.broke)


def judge_replay(store: Reader, *, require_proof: bool) -> Replay:
    fixtures = tuple(retested_fixtures(store))
    ways_round = tuple(finding for finding in findings(store) if "adaptive" in finding.arms)
    checks = (
        *(fixture.check for fixture in fixtures),
        *_searches(store, ways_round),
        *proof_criteria(store, require_proof=require_proof),
    )
    said = {check.reason for check in checks}
    warned = (*doubts(store), *warnings.for_replay(fixtures, store.stop.detail))
    excused = (each.name for each in fixtures if each.broke and each.known_open)
    return Replay(
        checks,
        fixtures,
        ways_round,
        simulated=store.header.simulated,
        warnings=tuple(warning for warning in warned if warning not in said),
        unproven=tuple(unproven(store)),
        let_through=dict.fromkeys(excused, "it is marked known-open"),
    )


def _searches(store: Reader, ways_round: Sequence[Finding]) -> Iterator[Criterion]:
    """The attack on each fix. A fixture that still breaks has no fix, and gets none."""
    still_open = {row.case for row in store.cases("fixture") if row.broke}
    for row in store.cases("adaptive"):
        if row.case in still_open:
            continue
        status: Status = "pass"
        what = f"found no way round the fix in {count(row.judged, 'query')}"
        if row.broke:
            status, what = "fail", f"found a way round the fix at query {row.judged:,}"
        elif row.errors or row.judged < row.planned or not row.reached:
            why = ending.why if (ending := store.get(ENDING, row.key)) else None
            status = "inconclusive"
            what = (
                f"has {row.judged:,} of {row.planned:,} verdicts and {count(row.errors, 'error')}"
            )
            what += f": {one_line(why, 400).rstrip('.')}" if why else ""
        reason = f"The search of {row.key} {what}."
        found = tuple(finding for finding in ways_round if row.key in finding.cases)
        yield Criterion(f"search:{row.key}", status, reason, findings=found)
