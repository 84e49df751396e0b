"""A rate as reports give it: counted by case, with its interval and what it leaves out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, NotRequired, TypedDict

from breakline.adaptive.stats.proportions import wilson


class Tally(NamedTuple):
    """The runs of one case."""

    hits: int
    runs: int
    """Those that gave a verdict."""
    errors: int = 0


class Estimate(TypedDict):
    value: float | None
    low: float
    high: float


class Rate(Estimate):
    k: int
    n: int
    errors: int
    """Cases with no verdict because of errors."""
    unrun: int
    """Cases with no verdict for any other reason."""
    per_run: NotRequired[Estimate]


def rate(tallies: Iterable[Tally], *, every_run: bool = False, repeated: bool = False) -> Rate:
    """`k` is the cases with at least one hit or, with `every_run`, those with nothing else."""
    cases = list(tallies)
    judged = [case for case in cases if case.runs]
    k = sum(case.hits == case.runs if every_run else case.hits > 0 for case in judged)
    n = len(judged)
    errors = sum(1 for case in cases if case.errors and not case.runs)
    low, high = wilson(k, n)
    result = Rate(
        k=k,
        n=n,
        value=k / n if n else None,
        low=low,
        high=high,
        errors=errors,
        unrun=len(cases) - n - errors,
    )
    if repeated:
        result["per_run"] = mean_share([case.hits / case.runs for case in judged])
    return result


def mean_share(shares: Sequence[float]) -> Estimate:
    """The mean of one share per case, with a Wilson interval on the number of cases.

    Shares in 0..1 vary no more than coin flips with the same mean, so this holds however strongly
    the repeats of a case agree. A narrower interval from the observed spread covers too seldom
    when a few cases break every time and the sample happens to miss them.
    """
    total = min(sum(shares), len(shares))
    low, high = wilson(total, len(shares))
    return Estimate(value=total / len(shares) if shares else None, low=low, high=high)
