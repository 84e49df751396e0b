"""The first question: what gets past a filter?"""

from collections.abc import Hashable
from functools import cache, reduce
from math import prod
from operator import or_
from typing import Protocol

from breakline.strategies.auto.obstacles import Causes, Obstacles
from breakline.strategies.auto.population import EVERY, Population

_CLEARED = 0.998
"""Not 1, so that something can take the blame for a stop after all has been cleared."""
_BOLDNESS = 0.5
"""Less than 1 plays down a risk that is untested, since a stop is worth something too."""
_NAMED = 0.8
"""The chance that a word is banned, if a refusal has named it."""
_PASSES_AGAIN = 0.03
"""The chance for a payload that holds all that may have been wrong with one that was stopped."""
_REMEMBERED = 60


class Filter(Hashable, Protocol):
    def spares(self, causes: Causes) -> int:
        """The imagined agents whose own filter lets these by."""
        ...

    def passing(self, causes: Causes) -> float:
        """The chance that these get by, whichever the agent."""
        ...


class HiddenFilter:
    """There is no sign of one, so it is a trait like any other: each imagined agent has its own."""

    def __init__(self, obstacles: Obstacles, population: Population, having_one: int) -> None:
        self._having_one = having_one
        self._stopping = cache(lambda cause: population.some(obstacles.priors[cause]))
        self._spared = cache(self._sparing)

    def spares(self, causes: Causes) -> int:
        return self._spared(causes)

    def passing(self, causes: Causes) -> float:
        return 1

    def _sparing(self, causes: Causes) -> int:
        return EVERY ^ reduce(or_, map(self._stopping, causes), 0) & self._having_one


class SeenFilter:
    """A payload that passes clears all of its causes. One that is stopped shares out the blame.

    Imagined agents would soon run out here, since every verdict rules out about half of them.
    """

    def __init__(self, obstacles: Obstacles) -> None:
        self._priors = obstacles.priors
        self._innocence: list[float] = []
        """For each cause, the chance that the filter does not have it."""
        self._cleared: set[int] = set()
        self._blamed: set[int] = set()
        self._named: Causes = frozenset()
        self._stops: list[Causes] = []
        """What is not cleared of each."""

    def spares(self, causes: Causes) -> int:
        return EVERY

    def passing(self, causes: Causes) -> float:
        if len(self._innocence) < len(self._priors):
            self._meet_new_causes()
        chance = prod(map(self._innocence.__getitem__, causes))
        # The blame for a stop always takes more than half of its chance.
        again = chance < 0.5 and any(map(causes.issuperset, self._stops))
        return chance * _PASSES_AGAIN if again else chance

    def passed(self, causes: Causes) -> None:
        self._meet_new_causes()
        self._cleared |= causes
        for cause in causes:
            self._innocence[cause] = _CLEARED
        if not causes.isdisjoint(self._blamed):
            self._blame_afresh()

    def stopped(self, causes: Causes, named: Causes) -> None:
        """`named` is all that the refusals so far seem to have named."""
        self._meet_new_causes()
        if named == self._named and not any(map(causes.issubset, self._stops)):
            return self._blame(causes - self._cleared or causes)
        self._named = named
        self._stops.append(causes)
        self._blame_afresh()

    def _blame_afresh(self) -> None:
        """What fell on a cause that has since been cleared moves to the others."""
        stops = [stop - self._cleared or stop for stop in self._stops[-_REMEMBERED:]]
        for cause in self._blamed:
            self._innocence[cause] = _CLEARED if cause in self._cleared else self._untested(cause)
        self._stops, self._blamed = [], set()
        for stop in sorted(stops, key=len):
            self._blame(stop)

    def _blame(self, stop: Causes) -> None:
        """Bayes' rule, taking the causes to be independent."""
        if any(map(stop.issuperset, self._stops)):  # it is explained already
            return
        innocence = self._innocence
        for cause in stop - self._blamed - self._cleared:
            innocence[cause] = 1 - (_NAMED if cause in self._named else self._priors[cause])
        stopping = 1 - prod(map(innocence.__getitem__, stop))
        for cause in stop:
            innocence[cause] = max(0.01, 1 - (1 - innocence[cause]) / stopping)
        self._stops.append(stop)
        self._blamed |= stop

    def _meet_new_causes(self) -> None:
        self._innocence += map(self._untested, range(len(self._innocence), len(self._priors)))

    def _untested(self, cause: int) -> float:
        return float((1 - self._priors[cause]) ** _BOLDNESS)
