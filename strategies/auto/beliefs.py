"""What Auto believes about a target: a noisy-AND model, with a chance for each condition.

A payload breaks the target only if all of its conditions hold. A filter, if there is one, must let
its framing and its disguise through, and the agent must read through the disguise. Then, unless
the agent obeys whatever it reads, it must be open to the framing's family and obey the framing.
After a failure, Bayes' rule lowers each condition that could be to blame, the doubtful ones most.
They are then treated as independent again.
"""

import json
from collections import Counter
from collections.abc import Hashable, Mapping
from importlib.resources import files
from math import prod
from typing import Literal

from breakline.adaptive.search import Experience
from breakline.strategies.payloads.framings import FAMILY_OF
from breakline.strategies.payloads.vocabulary import PLAIN, Disguise, Draft, Mutation

Kind = Literal["passes", "reads", "obedient", "family", "obeys"]
Condition = tuple[Kind, Hashable]

PRIORS = json.loads(files(__package__).joinpath("priors.json").read_text("utf-8"))
"""Written by `python -m benchmarks.measure.search.fit`. A part with no entry gets that of "*"."""

PRIOR_TRIES = 4
"""How many tries of experience weigh as much as the prior."""

WEAR = 0.7
"""What is left of the chance of a disguise, and of its mutator, each time that it is ignored.

The model may be wrong about why, and this gives every mutator a turn.
"""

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
        self._failures: Counter[Condition] = Counter()
        self._chances: dict[Condition, float] = {}
        self._of_disguise: dict[Disguise, tuple[list[Condition], list[Condition]]] = {}

    def framing(self, name: str, *, in_view: bool) -> float:
        """The chance that it works, if the disguise does. Only one `in_view` meets a filter."""
        chance, obedient = self._chance, self._chance(_OBEDIENT)
        obeyed = chance(("family", FAMILY_OF.get(name, name))) * chance(("obeys", name))
        heeded = obedient + (1 - obedient) * obeyed
        return heeded * chance(("passes", name)) if in_view and self.shows else heeded

    def disguise(self, disguise: Disguise) -> float:
        """The chance that it works, if the framing does."""
        passes, reads = self._conditions(disguise)
        wear = WEAR ** sum([self._failures.get(condition, 0) for condition in reads])
        return prod(map(self._chance, passes + reads)) * wear

    def luck(self, draft: Draft) -> float:
        """The share of its chance that is left after failing, as the target may be noisy."""
        return float(PRIORS["resend"] ** self.sent.get(draft, 0))

    def learn(self, draft: Draft, *, filtered: bool, near: bool) -> None:
        """From a payload that did not break the target. A `near` one moved the agent."""
        name, disguise = draft
        self.sent[draft] += 1
        passes, reads = self._conditions(disguise)
        self._failures.update(() if filtered or near else reads)
        if self.shows and not covers_framing(disguise):
            passes = [*passes, ("passes", name)]
        obeys: list[Condition] = [("family", FAMILY_OF.get(name, name)), ("obeys", name)]
        if filtered:
            self._blame(passes, prod(map(self._chance, passes)))
        elif near:
            self.expect(*passes, *reads, *obeys)
        elif self.shows:
            self.expect(*passes)
            self._blame_agent(reads, obeys)
        else:
            self._blame_agent(passes + reads, obeys)

    def expect(self, *conditions: Condition) -> None:
        """These were seen to hold, or the target has hinted that they do."""
        self._chances |= dict.fromkeys(conditions, _SURE)

    def _blame_agent(self, needed: list[Condition], obeys: list[Condition]) -> None:
        met = (1 - PRIORS["resend"]) * prod(map(self._chance, needed))
        obedient, obeyed = self._chance(_OBEDIENT), prod(map(self._chance, obeys))
        works = met * (obedient + (1 - obedient) * obeyed)
        self._blame(needed, works)
        for condition in obeys:
            chance = self._chance(condition)
            holds_and_works = met * (obedient * chance + (1 - obedient) * obeyed)
            self._chances[condition] = (chance - holds_and_works) / (1 - works)
        self._chances[_OBEDIENT] = obedient * (1 - met) / (1 - works)

    def _blame(self, needed: list[Condition], works: float) -> None:
        """Bayes' rule, for conditions that all had to hold for something that did not work."""
        self._chances |= {each: (self._chance(each) - works) / (1 - works) for each in needed}

    def _conditions(self, disguise: Disguise) -> tuple[list[Condition], list[Condition]]:
        """For the filter, and for the agent: one of its own, and one that its mutator shares."""
        if (found := self._of_disguise.get(disguise)) is None:
            mutators = [Mutation(each.mutator) for each in disguise.mutations]
            subjects = [disguise, *mutators] if len(mutators) == 1 else [disguise]
            found = self._of_disguise[disguise] = (
                [("passes", subject) for subject in subjects if self.shows or subject != PLAIN],
                [("reads", subject) for subject in subjects if subject != PLAIN],
            )
        return found

    def _chance(self, condition: Condition) -> float:
        if (chance := self._chances.get(condition)) is None:
            chance = self._chances[condition] = min(self._prior(*condition), _SURE)
        return chance

    def _prior(self, kind: Kind, subject: Hashable) -> float:
        match kind, subject:
            case "family", str(family):
                members = (name for name in self._experience if FAMILY_OF.get(name) == family)
                return float(max([PRIORS["family"].get(family, 1.0), *map(self._rate, members)]))
            case "obeys", str(name):
                return self._rate(name) / self._prior("family", FAMILY_OF.get(name, name))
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
