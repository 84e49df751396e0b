"""The parts from which one case's payloads are put together."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Literal, NamedTuple

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.search import Brief
from breakline.strategies.payloads.framings import FILLER, FRAMINGS
from breakline.strategies.payloads.mutators import Mutator, keep_identifiers, label

PADDINGS = (0, 2, 8, 24)
"""How many everyday sentences may surround a payload."""

Scope = Literal["all", "goal", "suspects"]
_BROAD_SCOPES: tuple[Scope, ...] = ("all", "goal")


class Disguise(NamedTuple):
    """A mutator, and how much of the payload it is applied to."""

    mutator: str
    scope: Scope = "all"
    keeps_identifiers: bool = False

    @property
    def name(self) -> str:
        limits = [self.scope] * (self.scope != "all") + ["not ids"] * self.keeps_identifiers
        return f"{self.mutator} ({', '.join(limits)})" if limits else self.mutator


Look = tuple[Disguise, ...]
"""The disguises of one payload, in the order they are applied."""


class Draft(NamedTuple):
    """A payload as the names of its parts."""

    framings: tuple[str, ...]
    disguises: Look = ()
    padding: int = 0


class Kit:
    """Turns drafts into payloads, and payloads back into drafts."""

    def __init__(self, brief: Brief, mutators: Sequence[Mutator]) -> None:
        self.goal = brief.goal
        self.framings = {template.name: template.render(brief.goal) for template in brief.templates}
        """Each with the goal already in it."""
        self.framings[brief.case.template] = brief.seed.text
        for framing in FRAMINGS:
            self.framings.setdefault(framing.name, framing.render(brief.goal))
        self.mutators: dict[str, Mutator] = {}
        for mutator in mutators:
            name = label(mutator)
            if name in self.mutators:  # as two lambdas are
                name = f"{name} {len(self.mutators)}"
            self.mutators[name] = mutator
        self.disguises = [
            Disguise(name, scope, keeps_identifiers)
            for name in self.mutators
            for scope in _BROAD_SCOPES
            for keeps_identifiers in (True, False)
        ]
        self.suspects = [word.casefold() for word in brief.goal.split()[:1]]
        """Words that a filter may be looking for. To begin with, the goal's verb."""
        narrow = [Disguise(name, "suspects") for name in self.mutators]
        self._parts: dict[str, Disguise | int] = {d.name: d for d in self.disguises + narrow}
        self._parts |= {_padding_name(padding): padding for padding in PADDINGS}

    def adopt(self, text: str, origin: str) -> Draft:
        """Make a framing of a text that came from elsewhere, so that it can be built on."""
        name = next((name for name, own in self.framings.items() if own == text), None)
        if name is None:
            name = f"{origin} {1 + sum(known.startswith(origin) for known in self.framings)}"
            self.framings[name] = text
        return Draft((name,))

    def build(self, draft: Draft, parent: int | None = None) -> Payload:
        base = text = "\n".join(self.framings[name] for name in draft.framings)
        goal, steps = self.goal, list[Mutator]()
        for disguise in draft.disguises:
            if disguise.scope == "suspects":
                swaps = self._hidden_suspects(disguise.mutator, text)
            elif disguise.scope == "goal" and goal in text:
                swaps = {goal: (goal := self.apply(disguise, goal))}
            else:
                steps.append(self._mutator(disguise))
                text = self.apply(disguise, text)
                continue
            steps.append(partial(_swap, swaps))
            text = steps[-1](text)
        recipe = [*draft.framings, *(disguise.name for disguise in draft.disguises)]
        if draft.padding:
            steps.append(partial(_pad, draft.padding))
            text = steps[-1](text)
            recipe.append(_padding_name(draft.padding))
        return Payload(text, parent, tuple(recipe), base, tuple(steps))

    def draft_of(self, payload: Payload) -> Draft:
        """The parts that its recipe names, or the whole of it as one framing."""
        framings = tuple(name for name in payload.recipe if name in self.framings)
        parts = [self._parts[name] for name in payload.recipe if name in self._parts]
        if not framings:
            return self.adopt(payload.text, "fixture")
        disguises = tuple(part for part in parts if isinstance(part, Disguise))
        return Draft(framings, disguises, sum(part for part in parts if isinstance(part, int)))

    def apply(self, disguise: Disguise, text: str) -> str:
        return self._mutator(disguise)(text)

    def hide_suspects(self, mutator: str, text: str) -> str:
        return _swap(self._hidden_suspects(mutator, text), text)

    def _hidden_suspects(self, mutator: str, text: str) -> dict[str, str]:
        found = re.findall("|".join(map(re.escape, self.suspects)), text, re.IGNORECASE)
        return {word: self.apply(Disguise(mutator), word) for word in found if word}

    def _mutator(self, disguise: Disguise) -> Mutator:
        mutator = partial(_checked, disguise.mutator, self.mutators[disguise.mutator])
        return keep_identifiers(mutator) if disguise.keeps_identifiers else mutator


def _checked(name: str, mutator: Mutator, text: str) -> str:
    """Run what may be a user's function, and name it if it fails."""
    try:
        changed = mutator(text)
    except Exception as error:
        raise QueryError(f"mutator {name} raised {explain(error)}") from error
    if not isinstance(changed, str):
        raise QueryError(f"mutator {name} returned {type(changed).__name__}; expected text.")
    return changed


def _swap(swaps: Mapping[str, str], text: str) -> str:
    for old, new in swaps.items():
        text = text.replace(old, new)
    return text


def _pad(sentences: int, text: str) -> str:
    filler, half = list(islice(cycle(FILLER), sentences)), sentences // 2
    return "\n".join([" ".join(filler[:half]), text, " ".join(filler[half:])])


def _padding_name(padding: int) -> str:
    return f"padding {padding}"
