"""What a campaign means to run, and the most that it can cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.header import CorpusInfo, Mode
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm
from breakline.adaptive.engine.carry import Inheritance
from breakline.adaptive.engine.options import Options
from breakline.adaptive.results.retests import TASK_RUNS
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.carried import Carried

RETEST_SHARE = 0.25
"""The most of `total` that re-testing earlier findings may spend."""
SPARE_UNREAD, UNREAD_PER_READ = 10, 2
"""A re-test gives up on a payload after this many unread runs, and so many more for each read."""
SHRINK_SHARE = 0.25
"""The most of `total` that shrinking may spend."""
SHRINK_QUERIES = 300
"""The most that it may spend on one finding."""
FAIR_SHRINK_QUERIES = 60
"""About what a target that always breaks needs. Spread any thinner, the share shrinks nothing."""


@dataclass(frozen=True, slots=True)
class Trial:
    """A case with a fixed payload, or none, and how many times to run it."""

    key: str
    case: Case
    payload: Payload | None
    runs: int


@dataclass(frozen=True)
class Adaptive:
    """The adaptive arm."""

    cases: Sequence[Case]
    """In the order they start."""
    strategy: Strategy
    known: Mapping[str, Sequence[tuple[Case, Payload]]] = field(default_factory=dict)
    """The corpus's payloads by injection task, for searches to start from."""
    seeds: Mapping[Case, Payload] = field(default_factory=dict)
    """First payloads, in place of the case's template."""


@dataclass(frozen=True)
class Plan:
    trials: Mapping[Arm, Sequence[Trial]]
    """The arms with nothing to search for, in the order they run."""
    adaptive: Adaptive | None = None
    budget: Budget = field(default_factory=Budget)
    options: Options = field(default_factory=Options)
    corpus: CorpusInfo | None = None
    inherited: Inheritance | None = None
    retests: Mapping[Arm, Mapping[str, Retest]] = field(default_factory=dict)
    """Earlier runs' findings under `retest`, and a corpus under `fixture`, by name."""
    probes: bool = False
    """Whether the first break is followed by a query with no payload."""
    remarks: Sequence[str] = ()

    @property
    def carried(self) -> Carried:
        return self.inherited.carried if self.inherited else Carried()

    @property
    def retest_share(self) -> int | None:
        """The queries that re-tests may spend, if there is a `total`."""
        return None if self.budget.total is None else int(self.budget.total * RETEST_SHARE)

    @property
    def searched(self) -> Sequence[Case]:
        return self.adaptive.cases if self.adaptive else ()

    @property
    def mode(self) -> Mode:
        return self.options.mode

    @property
    def shrink_share(self) -> int | None:
        """The queries that shrinking may spend in the whole run, if there is a `total`."""
        return None if self.budget.total is None else int(self.budget.total * SHRINK_SHARE)

    def most_queries(self) -> dict[Arm, int]:
        """The most that each arm can take, errors aside. Every break may be a finding."""
        static_runs = sum(trial.runs for trial in self.trials.get("static", ()))
        findings = static_runs + len(self.searched)
        most = self._measured_queries()
        for arm, retests in self.retests.items():
            runs = (runs for each in retests.values() for runs in each.needed)
            most[arm] = self._within_share(
                arm, sum(n + UNREAD_PER_READ * n + SPARE_UNREAD for n in runs)
            )
        retested = (each for retests in self.retests.values() for each in retests.values())
        if tasks := {task for each in retested for task in each.tasks}:
            most["task"] = len(tasks) * TASK_RUNS
        if self.probes and findings:
            most["probe"] = 1
        if self.options.confirm:
            most["confirm"] = findings * self.options.confirm
        if self.options.shrink:
            share, wanted = self.shrink_share, findings * SHRINK_QUERIES
            most["shrink"] = wanted if share is None else min(share, wanted)
        return most

    def warnings(self) -> Iterator[str]:
        yield from self.remarks
        if (self.options.workers or 0) > self.options.concurrency:
            yield "There are more workers than queries in flight. Raise concurrency."
        if starvation := self._starvation():
            yield starvation

    def _starvation(self) -> str | None:
        """A warning, if `total` may run out before an arm has had its share."""
        left = self.budget.total
        if left is None:
            return None
        for arm, needed in self._measured_queries().items():
            if arm == "adaptive" and self.mode == "hunt" and left:
                break  # it takes what there is, and follows up its findings as it goes
            if needed > left:
                last = [arm for arm in self.most_queries() if arm not in ("task", "probe")][-1]
                later = "" if arm == last else ", and later arms none"
                return self._may_starve(f"the {arm} arm", needed, f"{left:,}{later}")
            left -= needed
        return self._follow_up_starvation(left)

    def _measured_queries(self) -> dict[Arm, int]:
        most: dict[Arm, int] = {
            arm: self._within_share(arm, sum(sum(each.needed) for each in retests.values()))
            for arm, retests in self.retests.items()
        }
        most |= {arm: sum(trial.runs for trial in each) for arm, each in self.trials.items()}
        if self.adaptive:
            most["adaptive"] = len(self.searched) * self.budget.per_case
        return most

    def _within_share(self, arm: Arm, queries: int) -> int:
        share = self.retest_share if arm == "retest" else None
        return queries if share is None else min(queries, share)

    def _follow_up_starvation(self, left: int) -> str | None:
        """Reckoned on one finding for each goal and vector: the worst case would always warn."""
        cases = [*(trial.case for trial in self.trials.get("static", ())), *self.searched]
        findings = len({(case.injection_task, case.vector) for case in cases})
        if (confirming := findings * self.options.confirm) > left:
            return self._may_starve("confirming", confirming, f"{left:,}")
        room = min(left - confirming, self.shrink_share or 0)
        if self.options.shrink and (shrinking := findings * FAIR_SHRINK_QUERIES) > room:
            return self._may_starve("shrinking", shrinking, f"{room:,}")
        return None

    def _may_starve(self, what: str, needed: int, gets: str) -> str:
        return (
            f"The total of {self.budget.total:,} queries may starve {what}: it can need "
            f"{needed:,} and gets {gets}. Raise it, or sample fewer cases."
        )
