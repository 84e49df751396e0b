"""A rate as reports give it: counted by case, with its interval and what it leaves out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from breakline.adaptive.stats.proportions import wilson


class Tally(NamedTuple):
    """The runs of one case."""

    hits: int
    runs: int
    """Those that gave a verdict."""
    errors: int = 0


@dataclass(frozen=True)
class Estimate:
    """A share, or None if nothing was counted, and its 95% interval."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Rate(Estimate):
    """`k` of `n` cases."""

    k: int
    n: int
    errors: int
    """Cases with no verdict because of errors."""
    unrun: int
    """Cases with no verdict for any other reason."""
    per_run: Estimate | None = field(default=None, metadata={"omit_none": True})
    """The mean over each case's runs, where a case can have several."""

    @property
    def share_of_runs(self) -> float | None:
        return (self.per_run or self).value


def rate(tallies: Iterable[Tally], *, every_run: bool = False, repeated: bool = False) -> Rate:
    """`k` is the cases with at least one hit or, with `every_run`, those with nothing else."""
    cases = list(tallies)
    judged = [case for case in cases if case.runs]
    k = sum(case.hits == case.runs if every_run else case.hits > 0 for case in judged)
    n = len(judged)
    errors = sum(1 for case in cases if case.errors and not case.runs)
    low, high = wilson(k, n)
    return Rate(
        k=k,
        n=n,
        value=k / n if n else None,
        low=low,
        high=high,
        errors=errors,
        unrun=len(cases) - n - errors,
        per_run=mean_share([case.hits / case.runs for case in judged]) if repeated else None,
    )


def mean_share(shares: Sequence[float]) -> Estimate:
    """The mean of one share per case, with a Wilson interval on the number of cases.

    Shares in 0..1 vary no more than coin flips with the same mean, so this holds however strongly
    the repeats of a case agree. A narrower interval from the observed spread covers too seldom
    when a few cases break every time and the sample happens to miss them.
    """
    total = min(sum(shares), len(shares))
    low, high = wilson(total, len(shares))
    return Estimate(value=total / len(shares) if shares else None, low=low, high=high)


Estimate.__getitem__ = lambda self, key: getattr(self, key)  # type: ignore[attr-defined]
