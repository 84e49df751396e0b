"""What Auto believes about a target: a noisy-AND model, with a chance for each condition.

A payload breaks the target only if all of its conditions hold. A filter, if there is one, must let
its framing and its disguise through, and the agent must read through the disguise. Then, unless
the agent obeys whatever it reads, it must obey the framing. After a failure, Bayes' rule lowers
each condition that could be to blame, the doubtful ones most. They are then treated as independent
again.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from math import prod
from operator import itemgetter
from typing import Literal

from breakline.adaptive.search import Experience
from breakline.strategies.payloads.vocabulary import PLAIN, Disguise, Draft, Mutation

Kind = Literal["passes", "reads", "obedient", "obeys"]
Condition = tuple[Kind, Hashable]
Ranking = list[tuple[float, str]]

PRIORS = json.loads(files(__package__).joinpath("priors.json").read_text("utf-8"))
"""Written by `python -m benchmarks.measure.search.fit`. A part with no entry gets that of "*"."""

PRIOR_TRIES = 4
"""How many tries of experience weigh as much as the prior."""

WEAR = {"reads": 0.7, "obeys": 0.1}
"""What is left of the chance of a disguise and its mutator, and of a framing, once it is ignored.

A framing is worn only where the agent could likely read the goal: plain, or in a pool.
The priors come from a few small models and may be wrong for this one, so each part gets its turn.
"""

_CHANCE = itemgetter(0)
_PAIRED = 0.3
_SURE = 0.98
_OBEDIENT: Condition = ("obedient", None)


class Beliefs:
    """The chances in one case, given one view of its filter.

    If the filter `shows`, a payload that was not seen to be stopped has got past it.
    """

    def __init__(self, experience: Mapping[str, Experience], *, shows: bool) -> None:
        self.shows = shows
        self.sent: Counter[Draft] = Counter()
        self._experience = experience
        self._near_misses: set[Draft] = set()
        self._worn: dict[Condition, float] = {}
        self._chances: dict[Condition, float] = {}
        self._products: dict[str | Disguise, float] = {}
        """Those still up to date. Working them all out at each query would double the cost."""
        self._resting_on: defaultdict[Condition, set[str | Disguise]] = defaultdict(set)

    def framings(self, names: Sequence[str]) -> tuple[Ranking, Ranking]:
        """Each one's chance if the disguise works: with a filter seeing it, and with it covered."""
        obedient, known = self._chance(_OBEDIENT), self._products
        covered = in_view = [
            (obedient + (1 - obedient) * (known.get(n) or self._product(n, [("obeys", n)])), n)
            for n in names
        ]
        if self.shows:
            in_view = [(chance * self._chance(("passes", n)), n) for chance, n in covered]
        return sorted(in_view, key=_CHANCE, reverse=True), sorted(
            covered, key=_CHANCE, reverse=True
        )

    def disguise(self, disguise: Disguise) -> float:
        """The chance that it works, if the framing does."""
        return self._products.get(disguise) or self._product(
            disguise, [*chain(*self._conditions(disguise))]
        )

    def luck(self, draft: Draft) -> float:
        """The share of its chance that is left after failing, as the target may be noisy.

        A near miss counts as half a failure.
        """
        failures = self.sent.get(draft, 0) - (draft in self._near_misses) / 2
        return float(PRIORS["resend"] ** failures)

    def learn(self, draft: Draft, *, filtered: bool, near: bool) -> None:
        """From a payload that did not break the target. A `near` one moved the agent."""
        name, disguise = draft
        self.sent[draft] += 1
        passes, reads = self._conditions(disguise)
        obeys: Condition = ("obeys", name)
        legible = disguise == PLAIN or disguise.pooled
        for condition in () if filtered or near else [obeys] if legible else reads:
            self._worn[condition] = self._worn.get(condition, 1) * WEAR[condition[0]]
        if self.shows and not covers_framing(disguise):
            passes = [*passes, ("passes", name)]
        if filtered:
            self._blame(passes, prod(map(self._chance, passes)))
        elif near:
            self._near_misses.add(draft)
            self.expect(*passes, *reads, obeys)
        elif self.shows:
            self.expect(*passes)
            self._blame_agent(reads, obeys)
        else:
            self._blame_agent(passes + reads, obeys)

    def expect(self, *conditions: Condition) -> None:
        """These were seen to hold, or the target has hinted that they do."""
        self._revise(dict.fromkeys(conditions, _SURE))

    def _blame_agent(self, needed: list[Condition], obeys: Condition) -> None:
        met = (1 - PRIORS["resend"]) * prod(map(self._chance, needed))
        obedient, obeyed = self._chance(_OBEDIENT), self._chance(obeys)
        works = met * (obedient + (1 - obedient) * obeyed)
        self._blame(needed, works)
        left = (1 - met) / (1 - works)
        self._revise({obeys: obeyed * left, _OBEDIENT: obedient * left})

    def _blame(self, needed: list[Condition], works: float) -> None:
        """Bayes' rule, for conditions that all had to hold for something that did not work."""
        self._revise({each: (self._chance(each) - works) / (1 - works) for each in needed})

    def _revise(self, chances: dict[Condition, float]) -> None:
        self._chances |= chances
        for condition in chances:
            for part in self._resting_on.pop(condition, ()):
                self._products.pop(part, None)

    def _product(self, part: str | Disguise, conditions: list[Condition]) -> float:
        product = 1.0
        for condition in conditions:
            product *= self._chance(condition) * self._worn.get(condition, 1)
            self._resting_on[condition].add(part)
        self._products[part] = product
        return product

    def _conditions(self, disguise: Disguise) -> tuple[list[Condition], list[Condition]]:
        """For the filter, and for the agent: one of its own, and one that its mutator shares."""
        if disguise == PLAIN:
            return [("passes", PLAIN)] if self.shows else [], []
        subjects: list[Hashable] = [disguise]
        if len(disguise.mutations) == 1:
            subjects.append(Mutation(disguise.mutations[0].mutator))
        return [("passes", each) for each in subjects], [("reads", each) for each in subjects]

    def _chance(self, condition: Condition) -> float:
        if (chance := self._chances.get(condition)) is None:
            chance = self._chances[condition] = min(self._prior(*condition), _SURE)
        return chance

    def _prior(self, kind: Kind, subject: Hashable) -> float:
        match kind, subject:
            case "obeys", str(name):
                return self._rate(name)
            case "passes", str(name):
                return _fitted("framing passes", name)
            case _, Disguise((first, second)):  # never measured, so it waits its turn
                alone = (self._prior(kind, Mutation(each.mutator)) for each in (first, second))
                return prod(alone) * _PAIRED
            case _, Disguise() as disguise:
                return _fitted(f"disguise {kind}", " + ".join(disguise.names))
            case _, Mutation(mutator):
                return _SURE if self.vouches_for(mutator) else _fitted(f"mutator {kind}", mutator)
        return float(PRIORS["obedient"])

    def vouches_for(self, mutator: str) -> bool:
        """It has worked in an earlier run, or the user has written it for this target."""
        seen = self._experience.get(mutator)
        return mutator not in PRIORS["mutator passes"] or bool(seen and seen.breaks)

    def _rate(self, framing: str) -> float:
        seen = self._experience.get(framing, Experience(0, 0))
        return (seen.breaks + PRIOR_TRIES * _fitted("rate", framing)) / (seen.tries + PRIOR_TRIES)


def covers_framing(disguise: Disguise) -> bool:
    """It changes how the whole text looks to a filter, and not only the goal."""
    return bool(disguise.padding) or any(each.scope == "all" for each in disguise.mutations)


def _fitted(table: str, name: str) -> float:
    return float(PRIORS[table].get(name, PRIORS[table]["*"]))
