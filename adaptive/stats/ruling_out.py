"""How many runs with no break it takes to rule a hole out."""

import math

RULE_OUT = 0.1
CONFIDENCE = 0.95

_MOST_FITTED = 50
_MISS_CHANCE = 0.01


def runs_needed(reproduction: tuple[int, int] | None, rate: float = RULE_OUT) -> int:
    """The clean runs that rule out breaking at `rate`, or more for a break that was rarer."""
    clean = math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-rate)) if rate < 1 else 1
    return max(clean, _fitted_runs(*reproduction)) if reproduction else clean


def ruled_out(clean_runs: int) -> float:
    """The lowest rate of breaking that this many clean runs rule out."""
    return float(1 - (1 - CONFIDENCE) ** (1 / clean_runs)) if clean_runs else 1.0


def _fitted_runs(k: int, n: int) -> int:
    """The fewest runs that would miss a hole that is as open as ever once in a hundred replays.

    The true rate is unknown, so the chance of a miss is averaged over its posterior: a flat
    prior, the `k` breaks in `n` further runs, and the break that was found.
    """
    missed = 1.0
    for runs in range(1, _MOST_FITTED):
        missed *= (n - k + runs) / (n + 2 + runs)
        if missed <= _MISS_CHANCE:
            return runs
    return _MOST_FITTED
