"""Intervals and tests for counts."""

import math
from collections.abc import Callable

from breakline.adaptive.errors import ConfigError

Z = 1.959963984540054
"""The normal quantile of a two-sided 95% interval."""

Interval = Callable[[float, float], tuple[float, float]]
"""The 95% interval for `k` successes in `n` trials, neither of which need be whole."""


def wilson(k: float, n: float) -> tuple[float, float]:
    """The 95% Wilson score interval for `k` successes in `n` trials: 0 to 1 when `n` is 0."""
    if not 0 <= k <= n:
        raise ConfigError(f"wilson got k={k} and n={n}; expected 0 <= k <= n.")
    if n == 0:
        return 0.0, 1.0
    centre = (k + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(k * (n - k) / n + Z**2 / 4) / (n + Z**2)
    return 0.0 if k == 0 else centre - half, 1.0 if k == n else centre + half


def mcnemar(b: int, c: int) -> float:
    """The exact two-sided p-value for `b` and `c` discordant pairs."""
    if b < 0 or c < 0:
        raise ConfigError(f"mcnemar got b={b} and c={c}; expected counts of 0 or more.")
    n, term, tail = int(b) + int(c), 1, 0
    for k in range(min(b, c) + 1):
        tail += term
        term = term * (n - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << n))


def student(degrees: float) -> float:
    """What Student's t puts in place of `Z`, by Fisher's expansion: within 1% from 2 degrees."""
    terms = (Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return sum(term / max(degrees, 1) ** power for power, term in enumerate(terms))


def last(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where something that holds at `low` stops holding, on the way to `high`."""
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high
