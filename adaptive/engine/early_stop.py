"""Ends a run once its gate is settled.

An arm runs in blocks of its seeded order, and the gate itself is read between them, with no query
in flight. The decision therefore depends on neither concurrency nor where a run was resumed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Header, MatrixArm
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.results.criteria import Criterion, overall
from breakline.adaptive.results.limits import baseline_runs, require_servable
from breakline.adaptive.results.rules import apply_rules
from breakline.adaptive.stats.sequential import SamplingPlan, anytime, clean_needed, looks

T = TypeVar("T")

_SHARES_OF_LIMIT = (0, 0.2, 0.5, 1, 2)


class EarlyStop:
    """For a run without `stop_early`, each arm is one block."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._header = session.store.header
        self._limits = self._header.limits if self._header.stop_early else None
        self.settled = False
        """The gate has passed or failed, so no arm need run any more."""
        self._skipped = False

    @property
    def decided(self) -> bool:
        """Whether settling the gate spared any cases."""
        return self.settled and self._skipped

    def blocks(self, arm: MatrixArm, items: Sequence[T]) -> Iterator[Sequence[T]]:
        """Run each block to its end before asking for the next. `items` are the arm's cases."""
        if self._limits is None or not items:
            yield items
            return
        done = 0
        for end in () if self.settled else looks(len(items), self._earliest_pass(arm)):
            yield items[done:end]
            done = end
            if self._session.ledger.halt is not None or self._is_enough(arm, done):
                break
        self._skipped |= done < len(items) or (self.settled and self._has_later_arm(arm))

    def _is_enough(self, arm: MatrixArm, done: int) -> bool:
        assert self._limits is not None
        store = self._session.store
        # What an earlier sitting decided here shows in what it went on to run.
        if any(row.started for row in store.cases(arm)[done:]):
            return False
        if self._has_later_arm(arm) and any(row.started for row in store.cases("adaptive")):
            return True
        checks = apply_rules(store, self._limits, self._limits.baseline).checks
        self.settled = overall(checks) != "inconclusive"
        return self.settled or (arm == "static" and _only_searches_are_open(checks))

    def _has_later_arm(self, arm: MatrixArm) -> bool:
        return arm == "static" and "adaptive" in self._header.arms

    def _earliest_pass(self, arm: MatrixArm) -> int | None:
        """How many cases it takes for a target that never breaks."""
        if self._limits is None or (limit := self._limits.on_asr.get(arm)) is None:
            return None
        needed, seen = clean_needed(limit, anytime), set()
        for done, row in enumerate(self._session.store.cases(arm), 1):
            seen.add(unit(row.case, self._header))
            if len(seen) == needed:
                return done
        return None


def _only_searches_are_open(checks: Sequence[Criterion]) -> bool:
    return all(check.name.startswith("adaptive_") for check in checks if check.status != "pass")


def require_gateable(plan: Plan, header: Header) -> None:
    """Refuse, before anything is spent, thresholds that this plan could not be held to."""
    limits = header.limits
    require_servable(limits, header, "The campaign", baseline=limits.baseline is not None)
    if limits.baseline is not None and header.stop_early:
        baseline_runs(limits.baseline, {trial.key for trial in plan.trials["benign"]})


@dataclass(frozen=True)
class Chance:
    """Of passing an arm's ASR threshold at one true rate, with no errors and no limit reached."""

    true_rate: float
    passes: float
    trials: float
    """The mean number of cases that are run or, by scenario, of scenarios."""


def chances(plan: Plan, header: Header) -> dict[MatrixArm, list[Chance]]:
    """For each arm whose ASR is gated. By scenario, it takes a scenario's cases to agree."""
    cases = {"static": [t.case for t in plan.trials.get("static", ())], "adaptive": plan.searched}
    found = {}
    for arm, limit in header.limits.on_asr.items():
        design = SamplingPlan(
            limit, len({unit(case, header) for case in cases[arm]}), header.stop_early
        )
        rates = sorted({min(1.0, round(share * limit, 12)) for share in _SHARES_OF_LIMIT})
        found[arm] = [Chance(rate, *design.chance(rate)) for rate in rates]
    return found


def unit(case: Case, header: Header) -> str:
    """The name of the trial that a case counts towards."""
    return case.scenario if header.limits.unit == "scenario" else case.id
