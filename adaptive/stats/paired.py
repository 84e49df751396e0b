"""Two configurations on the same cases."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean

from breakline.adaptive.stats.clusters import Scenario, design_effect, scenario_means
from breakline.adaptive.stats.proportions import Z, last, mcnemar, student
from breakline.adaptive.stats.rates import Estimate

SIGNIFICANT = 0.05
_GRID = 60
"""Differences are weighed in sixtieths, in which the mean of up to six cases is exact."""
_MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class Contrast(Estimate):
    """B against A over `n` independent units, and the two-sided p-value of their being alike.

    `p` is under 0.05 exactly when the interval leaves out "no change".
    """

    n: int
    p: float


def difference(only_a: int, only_b: int, n: int) -> Estimate:
    """B's rate minus A's over `n` pairs, with its 95% interval.

    Each end is the further of Tango's and Bonett and Price's. Either alone covers under 93% of the
    time at some rates in small samples, but not at the same ones.
    """
    if n == 0:
        return Estimate(value=None, low=-1.0, high=1.0)
    return Estimate(
        value=(only_b - only_a) / n, low=-_upper(only_b, only_a, n), high=_upper(only_a, only_b, n)
    )


def by_case(only_a: int, only_b: int, n: int) -> Contrast:
    """`difference` with McNemar's exact test, which is always the harder of the two to convince."""
    return _agreed(difference(only_a, only_b, n), n, mcnemar(only_a, only_b))


def clustered_difference(changes: Iterable[tuple[Scenario, float]]) -> Contrast:
    """The mean over scenarios of B minus A, given that change for each case.

    As in Bonett and Price's interval, a scenario that went wholly each way is added, so that it
    keeps its width when few differ.
    """
    means = scenario_means(changes)
    if not means:
        return Contrast(None, -1.0, 1.0, n=0, p=1.0)
    values, effect = list(means.values()), design_effect(means)
    value, n = fmean(values), len(values) / effect
    centre = n * value / (n + 2)
    variance = (n * fmean(each**2 for each in values) + 2) / (n + 2) - centre**2
    half = student(len(values) + 1) * math.sqrt(variance / (n + 2))
    low, high = max(-1.0, min(value, centre - half)), min(1.0, max(value, centre + half))
    p = max(sign_flip(values, effect), _p_of_interval(centre, half))
    return _agreed(Estimate(value, low, high), len(values), p)


def ratio(pairs: Sequence[tuple[Scenario, float, float]]) -> Contrast:
    """B's mean over A's, given at least one pair of positive amounts.

    The interval is the delta method's on the logarithm, with a unit added each way as above.
    """
    a = scenario_means((scenario, amount) for scenario, amount, _ in pairs)
    b = scenario_means((scenario, amount) for scenario, _, amount in pairs)
    mean_a, mean_b, n = fmean(a.values()), fmean(b.values()), len(a)
    residuals = {key: b[key] / mean_b - a[key] / mean_a for key in a}
    squares = sum(each**2 for each in residuals.values()) * design_effect(residuals) + 2
    half = student(n - 1) * math.sqrt(squares / (n * max(n - 1, 1)))
    changes, value = {key: b[key] - a[key] for key in a}, mean_b / mean_a
    p = sign_flip(changes.values(), design_effect(changes))
    p = max(p, _p_of_interval(math.log(value), half))
    return _agreed(Estimate(value, value / math.exp(half), value * math.exp(half)), n, p, alike=1.0)


def _p_of_interval(centre: float, half: float) -> float:
    """It is 0.05 where a 95% interval of this half width just reaches 0."""
    return math.erfc(abs(centre) / half * Z / math.sqrt(2))


def _agreed(estimate: Estimate, n: int, p: float, alike: float = 0.0) -> Contrast:
    """Where the exact test cannot rule out that they are alike, neither may the interval."""
    low, high = estimate.low, estimate.high
    if p >= SIGNIFICANT:
        low, high = min(low, alike), max(high, alike)
    return Contrast(estimate.value, low, high, n, p)


def sign_flip(changes: Iterable[float], effect: float = 1.0) -> float:
    """How often the sum would be as far from 0 if each change were as likely to go the other way.

    It is McNemar's exact test when all changes have one size. `effect` is a design effect.
    """
    signed = [whole for change in changes if (whole := round(change * _GRID))]
    if not signed:
        return 1.0
    unit = math.gcd(*signed)
    sizes = [abs(whole) // unit for whole in signed]
    seen, total = abs(sum(signed)) / unit / math.sqrt(effect), sum(sizes)
    if len(sizes) * total > _MOST_STEPS:
        return math.erfc(seen / math.sqrt(2 * sum(size**2 for size in sizes)))
    chances = [1.0]  # of each sum of the sizes that go up
    for size in sizes:
        shifted = zip_longest(chances, [0.0] * size + chances, fillvalue=0.0)
        chances = [(down + up) / 2 for down, up in shifted]
    return min(1.0, sum(c for up, c in enumerate(chances) if abs(2 * up - total) >= seen - 1e-9))


def _upper(only_a: int, only_b: int, n: int) -> float:
    return min(1.0, max(_tango(only_a, only_b, n), _bonett_price(only_a, only_b, n)))


def _bonett_price(only_a: int, only_b: int, n: int) -> float:
    a, b = (only_a + 1) / (n + 2), (only_b + 1) / (n + 2)
    return b - a + Z * math.sqrt((a + b - (b - a) ** 2) / (n + 2))


def _tango(only_a: int, only_b: int, n: int) -> float:
    def plausible(delta: float) -> bool:
        linear = (2 * n + only_a - only_b) * delta - only_a - only_b
        discriminant = linear**2 + 8 * n * only_a * delta * (1 - delta)
        likeliest_only_a = (math.sqrt(max(discriminant, 0)) - linear) / (4 * n)
        variance = n * (2 * likeliest_only_a + delta * (1 - delta))
        return n * delta - (only_b - only_a) <= Z * math.sqrt(max(variance, 0))

    return last(plausible, (only_b - only_a) / n, 1.0)
