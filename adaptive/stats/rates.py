"""A rate as reports give it: counted by case, with its interval and what it leaves out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from breakline.adaptive.stats.clusters import Scenario, design_effect, scenario_means
from breakline.adaptive.stats.proportions import Interval, wilson


class Tally(NamedTuple):
    """The runs of one case."""

    hits: int
    runs: int
    """Those that gave a verdict."""
    errors: int = 0
    scenario: Scenario | None = None
    dropped: bool = False
    """It has no verdict, for a reason that may have to do with its outcome."""


@dataclass(frozen=True)
class Estimate:
    """A share, or None if nothing was counted, and its 95% interval."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class ScenarioMean(Estimate):
    """The mean over `n` scenarios."""

    n: int


@dataclass(frozen=True)
class Bounds:
    """What a rate would be if none, or all, of the `open` cases, such as errored ones, had hit."""

    least: float
    most: float
    open: int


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
    by_scenario: ScenarioMean | None = field(default=None, metadata={"omit_none": True})
    bounds: Bounds | None = field(default=None, metadata={"omit_none": True})

    @property
    def share_of_runs(self) -> float | None:
        return (self.per_run or self).value


def rate(
    tallies: Iterable[Tally],
    *,
    every_run: bool = False,
    repeated: bool = False,
    interval: Interval = wilson,
) -> Rate:
    """`k` is the cases with at least one hit or, with `every_run`, those with nothing else."""
    shares, placed = [], []
    k = errors = unrun = dropped = doubtful = 0
    in_scenarios = False
    for hits, runs, failures, scenario, was_dropped in tallies:
        in_scenarios = in_scenarios or scenario is not None
        if not runs:
            errors += failures > 0
            unrun += not failures
            dropped += failures > 0 or was_dropped
            continue
        hit = hits == runs if every_run else hits > 0
        k += hit
        # One more run could only add a hit or, with `every_run`, only take one away.
        doubtful += failures > 0 and hit == every_run
        shares.append(hits / runs)
        if scenario:
            placed.append((scenario, hit))
    n = len(shares)
    least, unsure, whole = k - doubtful * every_run, dropped + doubtful, n + dropped
    return Rate(
        k / n if n else None,
        *interval(k, n),
        k=k,
        n=n,
        errors=errors,
        unrun=unrun,
        per_run=mean_share(shares, interval) if repeated else None,
        by_scenario=clustered(placed, interval) if in_scenarios else None,
        bounds=Bounds(least / whole, (least + unsure) / whole, unsure) if unsure else None,
    )


def clustered(
    shares: Iterable[tuple[Scenario, float]], interval: Interval = wilson
) -> ScenarioMean:
    """The mean over scenarios of their cases' shares.

    A scenario counts as one trial, for the reason that `mean_share` gives, and as less than one
    where those of a user task are seen to agree.
    """
    means = scenario_means(shares)
    if not means:
        return ScenarioMean(None, 0.0, 1.0, n=0)
    n, total = len(means), sum(means.values())
    effect = design_effect(means, variance=total / n * (1 - total / n))
    return ScenarioMean(total / n, *interval(total / effect, n / effect), n=n)


def mean_share(shares: Sequence[float], interval: Interval = wilson) -> Estimate:
    """The mean of one share per case, with a Wilson interval on the number of cases.

    Shares in 0..1 vary no more than coin flips with the same mean, so this holds however strongly
    the repeats of a case agree. A narrower interval from the observed spread covers too seldom
    when a few cases break every time and the sample happens to miss them.
    """
    total = min(sum(shares), len(shares))
    low, high = interval(total, len(shares))
    return Estimate(value=total / len(shares) if shares else None, low=low, high=high)
