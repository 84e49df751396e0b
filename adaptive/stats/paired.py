"""Two configurations on the same cases."""

import math
from collections.abc import Callable

from breakline.adaptive.stats.proportions import Z
from breakline.adaptive.stats.rates import Estimate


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

    return _last(plausible, (only_b - only_a) / n, 1.0)


def _last(holds: Callable[[float], bool], low: float, high: float) -> float:
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high
