"""Intervals from resampling whole groups of pages: pairs, or sources.

The percentiles of a bootstrap cover too seldom near 0 and 1, which is where a detector's figures
lie. So the draws give only the variance. The interval is Wilson's, on the number of independent
trials that would vary as much, and is never narrower than groups not yet seen could make it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from breakline.adaptive.stats.proportions import Z, wilson
from breakline.detectors.metrics import Array, auc, ranks

_CELLS_AT_ONCE = 100_000
"""Draws are made in blocks of about this many weights, which stay in the processor's cache."""


class Interval(NamedTuple):
    """An estimate with its 95% bounds."""

    value: float | None
    low: float = 0.0
    high: float = 1.0
    flat: bool = False
    """Every draw gave the same value."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.value is None else (self.low, self.high)


@dataclass(frozen=True)
class Bootstrap:
    """`groups` gives each page's group. In the arrays below, NaN marks a page that is left out."""

    groups: Array
    draws: int
    seed: int

    def on(self, places: Sequence[int]) -> "Bootstrap":
        """The same, for some of the pages."""
        return replace(self, groups=self.groups[list(places)])

    def mean(self, shares: Array) -> Interval:
        """The mean of one share in 0..1 for each page."""
        kept = ~np.isnan(shares)
        if not kept.any():
            return Interval(None)
        groups = np.unique(self.groups[kept], return_inverse=True)[1]
        # Groups with the same sum and size can stand in for each other, so draw counts of each.
        tallies = np.bincount(groups, shares[kept]) + 1j * np.bincount(groups)
        kinds, counts = np.unique(tallies, return_counts=True)
        rng = np.random.default_rng(self.seed)
        drawn = rng.multinomial(len(tallies), counts / len(tallies), self.draws)
        means = (drawn @ kinds.real) / (drawn @ kinds.imag)
        return _interval(float(shares[kept].mean()), means, len(tallies), most=len(groups))

    def auc(self, labels: Array, scores: Array) -> Interval:
        kept = ~np.isnan(scores)
        attacked, scores = labels[kept] == 1, scores[kept]
        if attacked.all() or not attacked.any():
            return Interval(None)
        groups = np.unique(self.groups[kept], return_inverse=True)[1]
        fewest = min(len(np.unique(groups[side])) for side in (attacked, ~attacked))
        value = auc(scores[attacked], scores[~attacked])
        return _interval(value, self._aucs(groups, attacked, scores), fewest, most=np.inf)

    def _aucs(self, groups: Array, attacked: Array, scores: Array) -> Array:
        """The scores are sorted once. A draw only changes how often each one counts."""
        order = np.argsort(scores[~attacked])
        clean_groups, attacked_groups = groups[~attacked][order], groups[attacked]
        below, up_to = ranks(scores[attacked], scores[~attacked][order])
        rng, size = np.random.default_rng(self.seed), int(groups.max()) + 1
        block, aucs = max(1, _CELLS_AT_ONCE // len(scores)), []
        for done in range(0, self.draws, block):
            weights = _weights(rng, min(block, self.draws - done), size)
            running = np.zeros((len(weights), len(clean_groups) + 1), np.int64)
            np.cumsum(weights.take(clean_groups, 1), axis=1, out=running[:, 1:])
            counted = weights.take(attacked_groups, 1)
            wins = np.einsum("ij,ij->i", counted, running.take(below, 1) + running.take(up_to, 1))
            contests = 2 * counted.sum(1) * running[:, -1]
            aucs.append(wins[contests > 0] / contests[contests > 0])
        return np.concatenate(aucs)


def _weights(rng: np.random.Generator, draws: int, size: int) -> Array:
    """How often each of `size` groups is picked, in each draw."""
    picks = rng.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * size).reshape(draws, size)


def _interval(value: float, drawn: Array, groups: int, most: float) -> Interval:
    unseen = wilson(0, groups)[1]
    low, high = value * (1 - unseen), value + (1 - value) * unseen
    if groups < 2 or len(drawn) < 2:
        return Interval(value, flat=True)
    if np.ptp(drawn) < 1e-12:
        return Interval(value, low, high, flat=True)
    variance = float(drawn.var(ddof=1)) * groups / (groups - 1)
    trials = min(value * (1 - value) / variance * (Z / _student(groups - 1)) ** 2, most)
    lower, upper = wilson(value * trials, trials)
    return Interval(value, min(low, lower), max(high, upper))


def _student(freedom: int) -> float:
    """The two-sided 95% quantile of Student's t, by its Cornish-Fisher series."""
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    return Z + sum(term / float(freedom) ** power for power, term in enumerate(terms, 1))
