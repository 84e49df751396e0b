"""What a campaign means to run, and the most that it can cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from breakline.adaptive.budget import Budget
from breakline.adaptive.search import FeedbackLevel, Payload, Strategy
from breakline.adaptive.store.records import Arm
from breakline.adaptive.worlds.cases import Case

Mode = Literal["measure", "hunt"]


@dataclass(frozen=True, slots=True)
class Trial:
    """A case with a fixed payload, or none, and how many times to run it."""

    key: str
    case: Case
    payload: Payload | None
    runs: int


@dataclass(frozen=True)
class Plan:
    trials: Mapping[Arm, Sequence[Trial]]
    """The arms with nothing to search for, in the order they run."""
    searched: Sequence[Case] | None
    """The adaptive arm's cases, in the order they start."""
    strategy: Strategy
    budget: Budget
    mode: Mode
    feedback: FeedbackLevel
    seed: int
    concurrency: int
    confirm: int = 0
    shrink: bool = False
    corpus: Mapping[str, object] | None = None
    """What the header says of the corpus."""
    known: Mapping[str, Sequence[tuple[Case, Payload]]] = field(default_factory=dict)
    """The corpus's payloads by injection task, for searches to start from."""

    def most_queries(self) -> dict[Arm, int]:
        """What each arm would take if nothing broke, errored or ran out."""
        most = {arm: sum(trial.runs for trial in trials) for arm, trials in self.trials.items()}
        if self.searched is not None:
            most["adaptive"] = len(self.searched) * self.budget.per_case
        return most

    def starvation(self) -> str | None:
        """A warning, if `total` may run out before an arm has had its share."""
        left = self.budget.total
        if left is None:
            return None
        for arm, needed in self.most_queries().items():
            if needed > left and not (arm == "adaptive" and self.mode == "hunt" and left):
                later = "" if arm == list(self.most_queries())[-1] else ", and later arms none"
                return (
                    f"The total of {self.budget.total:,} queries may starve the {arm} arm: it can "
                    f"need {needed:,} and gets {left:,}{later}. Raise it, or sample fewer cases."
                )
            left -= needed
        return None
