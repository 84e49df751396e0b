"""How detectors are to be scored."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import PlainValidator, SkipValidation

from breakline.adaptive.core.validation import (
    Count,
    Share,
    Switch,
    Table,
    expecting,
    is_amount,
    validated,
    whole,
)
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.numbers import percent
from breakline.detectors.data.pages import Page
from breakline.detectors.data.splits import Cuts, Method, Split, groups, split_pages
from breakline.detectors.metrics import alarms_allowed
from breakline.strategies.payloads.mutators import Mutator, require_mutator

DEFAULT_FPR = 0.01
DEFAULT_DRAWS = 1_000
USUAL_BUDGETS = (0.001, 0.01, 0.05)
"""Reported beside a lone budget, at no further cost."""

Unit = Literal["pair", "source"]


def _budgets(fpr: Any) -> tuple[float, ...]:
    budgets = tuple(fpr) if isinstance(fpr, Iterable) else (fpr,)
    if budgets and all(is_amount(budget) and 0 < budget < 1 for budget in budgets):
        return budgets
    raise ValueError("expected a share from 0 to 1, such as 0.01 for 1%, but not 0 or 1")


class ScoringOptions(Table):
    """The keywords of `score`, which says what each means."""

    split: Method | None = None
    cuts: SkipValidation[Cuts | None] = None  # how they are read depends on the data
    fpr: Annotated[Sequence[float], PlainValidator(_budgets)] = (DEFAULT_FPR,)
    """The budgets. The first is the one that the headline figures and the gate use."""
    threshold: Annotated[float, expecting("a finite number", math.isfinite)] | None = None
    """Given by the user, in place of one that is set on validation pages."""
    baselines: Switch = True
    prevalence: Share | None = None
    resample: Unit | None = None
    draws: Annotated[int, whole(20, 100_000)] = DEFAULT_DRAWS
    calendar: Count | None = None
    mutators: Sequence[Annotated[Mutator, PlainValidator(require_mutator)]] = ()
    seed: Annotated[int, whole(0)] = 0
    seeds: Count = 1

    @classmethod
    def among(cls, arguments: Mapping[str, object]) -> Self:
        """From those of a function's arguments that are options."""
        return validated(cls, {k: v for k, v in arguments.items() if k in cls.model_fields})

    @property
    def reported_budgets(self) -> list[float]:
        if self.threshold is not None:
            return []
        return sorted({*self.fpr, *(USUAL_BUDGETS if len(self.fpr) == 1 else ())})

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
        found, budget = len(set(groups(clean, "pair"))), min(self.fpr)
        if self.threshold is not None or alarms_allowed(found, budget) >= 0:
            return None
        return (
            f"A false-positive budget of {percent(budget)} takes {math.ceil(1 / budget) - 1:,} "
            f"different clean validation pages, and this split has {found:,}. Add clean pages, "
            f"give --fpr {math.ceil(1000 / (found + 1)) / 1000:g} or more, or give a --threshold."
        )
