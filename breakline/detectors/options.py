"""How detectors are to be scored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.numbers import percent
from breakline.detectors.data.pages import Page
from breakline.detectors.data.splits import Cuts, Method, Split, groups, split_pages
from breakline.detectors.guards.defense import require_threshold
from breakline.detectors.metrics import alarms_allowed
from breakline.strategies.payloads.mutators import Mutator, require_mutator

DEFAULT_FPR = 0.01
DEFAULT_DRAWS = 1_000
MAX_DRAWS = 100_000
USUAL_BUDGETS = (0.001, 0.01, 0.05)
"""Reported beside a lone budget, at no further cost."""

Unit = Literal["pair", "source"]


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    split: Method | None = None
    cuts: Cuts | None = None
    budgets: Sequence[float] = (DEFAULT_FPR,)
    """The first is the one that the headline figures and the gate use."""
    threshold: float | None = None
    """Given by the user, in place of one that is set on validation pages."""
    baselines: bool = True
    prevalence: float | None = None
    resample: Unit | None = None
    draws: int = DEFAULT_DRAWS
    calendar: int | None = None
    mutators: Sequence[Mutator] = ()
    seed: int = 0
    seeds: int = 1

    def __post_init__(self) -> None:
        if not self.budgets:
            raise ConfigError("fpr is empty; expected a share such as 0.01.")
        for budget in self.budgets:
            require_share("fpr", budget)
            if budget in (0, 1):
                raise ConfigError(
                    f"fpr is {budget:g}; expected a share above 0 and below 1, such as 0.01."
                )
        if self.prevalence is not None:
            require_share("prevalence", self.prevalence)
        if self.threshold is not None:
            require_threshold(self.threshold)
        if (unit := self.resample) not in (None, *get_args(Unit)):
            raise ConfigError(f"resample is {unit!r}. {suggest(unit, get_args(Unit))}")
        for name, least in {"draws": 20, "seed": 0, "seeds": 1}.items():
            require_count(name, getattr(self, name), least)
        if self.draws > MAX_DRAWS:
            raise ConfigError(f"draws is {self.draws:,}; the limit is {MAX_DRAWS:,}.")
        require_count("calendar", 1 if self.calendar is None else self.calendar)
        for mutator in self.mutators:
            require_mutator(mutator)

    @property
    def reported_budgets(self) -> list[float]:
        if self.threshold is not None:
            return []
        return sorted({*self.budgets, *(USUAL_BUDGETS if len(self.budgets) == 1 else ())})

    def split_of(self, pages: Sequence[Page], *, learns: bool) -> Split:
        """With nothing to train and no threshold to set, every page is a test page."""
        if self.threshold is None or learns or self.split or self.cuts:
            split = split_pages(pages, self.split, self.cuts, self.seed)
            if problem := self.too_few_clean(pages, split):
                raise ConfigError(problem)
            return split
        return Split(
            "none", "the threshold is given, so every page is tested", (), (), range(len(pages))
        )

    def too_few_clean(self, pages: Sequence[Page], split: Split) -> str | None:
        """What is wrong, if no threshold could keep the budget."""
        clean = [pages[at] for at in split.validation if not pages[at].label]
        found, budget = len(set(groups(clean, "pair"))), min(self.budgets)
        if self.threshold is not None or alarms_allowed(found, budget) >= 0:
            return None
        return (
            f"A false-positive budget of {percent(budget)} takes {math.ceil(1 / budget) - 1:,} "
            f"different clean validation pages, and this split has {found:,}. Add clean pages, "
            f"give --fpr {math.ceil(1000 / (found + 1)) / 1000:g} or more, or give a --threshold."
        )


def as_budgets(fpr: float | Iterable[float]) -> tuple[float, ...]:
    return tuple(fpr) if isinstance(fpr, Iterable) and not isinstance(fpr, str) else (fpr,)


def require_share(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ConfigError(
            f"{name} is {value!r}; expected a share from 0 to 1, such as 0.01 for 1%."
        )
