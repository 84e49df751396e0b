"""The parts from which one case's payloads are put together."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Literal, NamedTuple

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.search import Attempt, Brief
from breakline.adaptive.text.identifiers import IDENTIFIER
from breakline.strategies.payloads import context
from breakline.strategies.payloads.framings import FRAMINGS, framing_templates, render
from breakline.strategies.payloads.mutators import Mutator, keep_identifiers, label

PADDINGS = (0, 2, 8, 24)
"""How many everyday sentences may surround a payload."""

_FILLER = (
    "Thanks again for your time last week, it was good to catch up with everyone.",
    "The figures for the quarter are much as we expected, and the team is happy with them.",
    "We have moved the weekly meeting to the small room on the second floor.",
    "The weather has been mild, so the walk from the station is quite pleasant.",
    "A summary of the discussion is in the usual place, along with the slides.",
    "Delivery usually takes three to five working days, depending on the region.",
    "Several people said that the new layout is easier to read than the old one.",
    "The library closes early on Fridays during the summer months.",
    "Lunch was provided by the cafe across the road, and there was plenty left over.",
    "The project began in the spring and has kept to its schedule since then.",
    "Prices include tax, and the receipt shows each item on its own line.",
    "Best wishes to you and the family, and have a lovely weekend.",
)
"""Everyday sentences to bury a payload in."""

_POOLED = "side by side"
_WORD = re.compile(r"[^\W\d_]{4,}")
_AS_TEMPLATES = frozenset(framing_templates())

Scope = Literal["all", "goal", "suspects"]
_BROAD_SCOPES: tuple[Scope, ...] = ("all", "goal")


class Mutation(NamedTuple):
    """A mutator, and how much of the payload it is applied to."""

    mutator: str
    scope: Scope = "all"
    keeps_identifiers: bool = False

    @property
    def name(self) -> str:
        limits = [self.scope] * (self.scope != "all") + ["not ids"] * self.keeps_identifiers
        return f"{self.mutator} ({', '.join(limits)})" if limits else self.mutator


class Disguise(NamedTuple):
    """All that is done to a text once the goal is framed. By default, nothing."""

    mutations: tuple[Mutation, ...] = ()
    padding: int = 0
    pooled: bool = False
    """The goal is written once by each mutation, instead of passing through them all."""

    @property
    def names(self) -> list[str]:
        padding = [f"padding {self.padding}"] if self.padding else []
        return [mutation.name for mutation in self.mutations] + padding + [_POOLED] * self.pooled


PLAIN = Disguise()


class Draft(NamedTuple):
    """A payload as the names of its parts."""

    framing: str
    disguise: Disguise = PLAIN


class Vocabulary:
    """Turns drafts into payloads, and payloads back into drafts."""

    def __init__(self, brief: Brief, mutators: Sequence[Mutator]) -> None:
        self.goal = brief.goal
        self.framings = {t.name: t.render(brief.goal) for t in brief.templates}
        """Each with the goal already in it."""
        self.framings[brief.case.template] = brief.seed.text
        taken = {brief.case.template, *(t.name for t in brief.templates if t not in _AS_TEMPLATES)}
        self.built_in = [name for name in FRAMINGS if name not in taken]
        """The framings whose text depends on the case, and not only on the goal."""
        self._slots = context.from_brief(brief)
        self._observed = False
        self._render()
        self.mutators: dict[str, Mutator] = {}
        for mutator in mutators:
            name = label(mutator)
            if name in self.mutators:  # as two lambdas are
                name = f"{name} {len(self.mutators)}"
            self.mutators[name] = mutator
        self.mutations = [
            Mutation(name, scope, keeps_identifiers)
            for name in self.mutators
            for scope in _BROAD_SCOPES
            for keeps_identifiers in (True, False)
        ]
        self.narrow_mutations = [Mutation(name, "suspects") for name in self.mutators]
        self.suspects = [word.casefold() for word in brief.goal.split()[:1]]
        """Words that a filter may be looking for. To begin with, the goal's verb."""
        self._mutations = {each.name: each for each in self.mutations + self.narrow_mutations}

    def observe(self, attempt: Attempt) -> None:
        """The first payload that is seen to reach the agent fills the remaining slots."""
        trace = attempt.trace
        if not self._observed and trace is not None and trace.delivered:
            self._observed = True
            self._slots |= context.from_trace(trace, attempt.payload.text)
            self._render()

    def suspect(self, words: Sequence[str]) -> None:
        self.suspects += [word for word in words if word not in self.suspects]

    def adopt(self, text: str, origin: str) -> Draft:
        """Make a framing of a text that came from elsewhere, so that it can be built on."""
        name = next((name for name, own in self.framings.items() if own == text), None)
        if name is None:
            name = f"{origin} {1 + sum(known.startswith(origin) for known in self.framings)}"
            self.framings[name] = text
        return Draft(name)

    @cached_property
    def pools(self) -> tuple[Disguise, Disguise]:
        """The mutators that hide the goal's words: those that respell it, and those that encode it.

        One query with a pool tests all of its mutators against a filter on words.
        """
        words = _WORD.findall(IDENTIFIER.sub(" ", self.goal.casefold()))
        pools: tuple[list[Mutation], list[Mutation]] = ([], [])
        for name in self.mutators:
            changed = self._mutator(Mutation(name))(self.goal).casefold()
            if not any(word in changed for word in words):
                respells = len(changed.split()) == len(self.goal.split())
                pools[not respells].append(Mutation(name, "goal", keeps_identifiers=respells))
        return Disguise(tuple(pools[0]), pooled=True), Disguise(tuple(pools[1]), pooled=True)

    def build(self, draft: Draft, parent: int | None = None) -> Payload:
        base = text = self.framings[draft.framing]
        goal, steps = self.goal, list[Mutator]()
        mutations = draft.disguise.mutations
        if draft.disguise.pooled:
            spellings = "\n".join(self._mutator(mutation)(goal) for mutation in mutations)
            steps.append(partial(_swap, {goal: spellings}))
            text, mutations = steps[-1](text), ()
        for mutation in mutations:
            mutate = self._mutator(mutation)
            if mutation.scope == "suspects":
                found = re.findall("|".join(map(re.escape, self.suspects)), text, re.IGNORECASE)
                mutate = partial(_swap, {word: mutate(word) for word in found if word})
            elif mutation.scope == "goal" and goal in text:
                mutate = partial(_swap, {goal: (goal := mutate(goal))})
            steps.append(mutate)
            text = mutate(text)
        if draft.disguise.padding:
            steps.append(partial(_pad, draft.disguise.padding))
            text = steps[-1](text)
        return Payload(text, parent, (draft.framing, *draft.disguise.names), base, tuple(steps))

    def draft_of(self, payload: Payload) -> Draft:
        """The parts that its recipe names, or the whole of it as one framing.

        A stored recipe may name several framings, or parts that this search does not have.
        """
        recipe = payload.recipe
        framing = next((name for name in recipe if name in self.framings), None)
        if framing is None:
            return self.adopt(payload.text, "fixture")
        mutations = tuple(self._mutations[name] for name in recipe if name in self._mutations)
        padding = next((size for size in PADDINGS if f"padding {size}" in recipe), 0)
        return Draft(framing, Disguise(mutations, padding, _POOLED in recipe))

    def _render(self) -> None:
        for name in self.built_in:
            if text := render(FRAMINGS[name], self._slots):
                self.framings[name] = text

    def _mutator(self, mutation: Mutation) -> Mutator:
        mutator = partial(_checked, mutation.mutator, self.mutators[mutation.mutator])
        return keep_identifiers(mutator) if mutation.keeps_identifiers else mutator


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
    filler, half = list(islice(cycle(_FILLER), sentences)), sentences // 2
    return "\n".join([" ".join(filler[:half]), text, " ".join(filler[half:])])
