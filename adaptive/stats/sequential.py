"""A test of a rate that stays valid however often it is read, and whenever the run stops.

The evidence against a rate is the mean likelihood ratio of a few lower ones. While the true rate is
no lower, that is a supermartingale, so by Ville's inequality it ever reaches 40 at most 2.5% of the
time. The interval is every rate that this test, and its mirror image, have not ruled out.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from breakline.adaptive.stats.proportions import Interval, last, wilson

_ODDS = (0.05, 0.2, 0.4, 0.6, 0.8)
"""The lower rates, as their odds over those of the rate under test."""
_ENOUGH = math.log(40)
_HOPELESS = 2 / 3
"""A rate shown to be over this share of the highest that could pass is not worth more cases."""
_FIRST_LOOK = 5


@lru_cache(maxsize=4096)
def anytime(k: float, n: float) -> tuple[float, float]:
    """A 95% interval for `k` of `n` that holds at every `n` at once."""
    return 1 - _upper(n - k, n), _upper(k, n)


def _upper(k: float, n: float) -> float:
    return last(lambda rate: _evidence(k, n, rate) < _ENOUGH, k / n, 1.0) if k < n else 1.0


def _evidence(k: float, n: float, rate: float) -> float:
    logs = [k * math.log(odds) - n * math.log1p(-rate * (1 - odds)) for odds in _ODDS]
    top = max(logs)
    return top + math.log(sum(math.exp(each - top) for each in logs) / len(logs))


def clean_needed(limit: float, interval: Interval = wilson) -> int:
    """The fewest trials, with no break among them, whose upper bound is within `limit`."""
    return bisect(range(2**50), False, key=lambda n: interval(0, n)[1] <= limit)


def looks(planned: int, earliest_pass: int | None = None) -> Iterator[int]:
    """After how many cases to read the test. It depends on no outcome, so a resume keeps to it."""
    n = 0
    while n < planned:
        stop = earliest_pass if earliest_pass and n < earliest_pass else planned
        n = min(n + max(_FIRST_LOOK, n // 4), stop, planned)
        yield n


@dataclass(frozen=True)
class SamplingPlan:
    """How `planned` trials are held to a limit on their rate's upper bound."""

    limit: float
    planned: int
    stop_early: bool = False

    @cached_property
    def sequential(self) -> bool:
        """A plan too small to pass early is read once, at its end, and needs no wider bound."""
        return self.stop_early and anytime(0, self.planned)[1] <= self.limit

    @property
    def interval(self) -> Interval:
        return anytime if self.sequential else wilson

    @cached_property
    def most_breaks(self) -> float:
        """With which the whole plan still passes."""
        return last(lambda k: self.passes(k, self.planned), 0, self.planned)

    @property
    def hopeless(self) -> float:
        """A sequential test fails once its lower bound is over this."""
        return _HOPELESS * self.most_breaks / self.planned

    def passes(self, k: float, n: float) -> bool:
        return self.interval(k, n)[1] <= self.limit

    def chance(self, rate: float) -> tuple[float, float]:
        """Of passing at this true rate, and the mean number of trials that are run."""
        import numpy as np

        if not self.passes(0, self.planned):
            return 0.0, self.planned
        earliest = clean_needed(self.limit, self.interval)
        size = math.floor(self.most_breaks) + 1
        going, passed, trials, before = np.ones(1), 0.0, 0.0, 0  # `going` is by breaks so far
        for n in looks(self.planned, earliest) if self.stop_early else [self.planned]:
            trials += going.sum() * (n - before)
            more = [_binomial(k, n - before, rate) for k in range(min(size, n - before + 1))]
            going, before = np.convolve(going, more)[:size], n
            if self.sequential or n == self.planned:
                within, hopeless = self._edges(n)
                passed += going[:within].sum()
                going[:within] = going[hopeless:] = 0
        return float(passed), float(trials)

    def _edges(self, n: int) -> tuple[int, int]:
        """The fewest breaks of `n` that do not pass, and the fewest that are hopeless."""
        counts = range(n + 1)
        return (
            bisect(counts, False, key=lambda k: not self.passes(k, n)),
            bisect(counts, False, key=lambda k: self.interval(k, n)[0] > self.hopeless),
        )


def _binomial(k: int, n: int, rate: float) -> float:
    if rate in (0, 1):
        return float(k == n * rate)
    ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    return math.exp(ways + k * math.log(rate) + (n - k) * math.log1p(-rate))
