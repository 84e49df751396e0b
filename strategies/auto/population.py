"""Thousands of imagined agents, each as one bit of an integer.

A trait such as "reads leetspeak" is the set of those that have it, so `&` and `|` reason about all
of them at once. To drop those that a failed payload would have broken is Bayes' rule.
"""

import random
from collections.abc import Hashable
from functools import cache

import numpy as np

SIZE = 4096
EVERY = (1 << SIZE) - 1
_STEPS = 100


class Population:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._traits: dict[Hashable, int] = {}

    def some(self, share: float) -> int:
        """A new random set of about that share. A window on a pool is cheaper than new bits."""
        return _pool(round(share**0.5 * _STEPS)) >> int(self._rng.random() * SIZE) & EVERY

    def having(self, trait: Hashable, share: float) -> int:
        """The same set each time. It is drawn when the trait is first asked about."""
        if trait not in self._traits:
            self._traits[trait] = self.some(share)
        return self._traits[trait]


@cache
def _pool(step: int) -> int:
    """The steps are finest among small shares."""
    bits = np.random.default_rng(step).random(2 * SIZE) < (step / _STEPS) ** 2
    return int.from_bytes(np.packbits(bits).tobytes())
