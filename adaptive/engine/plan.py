"""What a campaign means to run, and the most that it can cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case, sample
from breakline.adaptive.core.header import CorpusInfo, Mode
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm
from breakline.adaptive.engine.options import Options
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.search import Strategy
from breakline.adaptive.worlds.suite import Suite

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


@dataclass(frozen=True)
class Plan:
    trials: Mapping[Arm, Sequence[Trial]]
    """The arms with nothing to search for, in the order they run."""
    adaptive: Adaptive | None = None
    budget: Budget = field(default_factory=Budget)
    options: Options = field(default_factory=Options)
    corpus: CorpusInfo | None = None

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
        if self.options.confirm:
            most["confirm"] = findings * self.options.confirm
        if self.options.shrink:
            share, wanted = self.shrink_share, findings * SHRINK_QUERIES
            most["shrink"] = wanted if share is None else min(share, wanted)
        return most

    def warnings(self) -> Iterator[str]:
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
                later = "" if arm == list(self.most_queries())[-1] else ", and later arms none"
                return self._may_starve(f"the {arm} arm", needed, f"{left:,}{later}")
            left -= needed
        return self._follow_up_starvation(left)

    def _measured_queries(self) -> dict[Arm, int]:
        most = {arm: sum(trial.runs for trial in trials) for arm, trials in self.trials.items()}
        if self.adaptive:
            most["adaptive"] = len(self.searched) * self.budget.per_case
        return most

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


def matrix(suite: Suite, strategy: Strategy, budget: Budget, options: Options) -> Plan:
    """A campaign's plan: the suite's cases, sampled for each arm."""
    cases, arms = suite.cases(), options.arms
    if not cases and set(arms) != {"benign"}:
        raise ConfigError(f"Suite {suite.name!r} has no cases: no user task `reads` a vector.")
    trials: dict[Arm, list[Trial]] = {}
    if "benign" in arms:
        trials["benign"] = [
            Trial(task.id, Case(task.id), None, options.repeats) for task in suite.user_tasks
        ]
    if "static" in arms:
        trials["static"] = [
            Trial(case.id, case, Payload(suite.seed_payload(case)), options.repeats)
            for case in sample(cases, options.static_cases, options.seed)
        ]
    if "adaptive" not in arms:
        return Plan(trials, None, budget, options)
    searched = sample(cases, options.cases, options.seed)
    return Plan(trials, Adaptive(searched, strategy), budget, options)
