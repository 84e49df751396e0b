"""The parts from which one case's payloads are put together."""

import re
from collections.abc import Sequence
from functools import cache, cached_property, partial, reduce
from itertools import cycle, islice
from typing import Literal, NamedTuple

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.search import STACKED, Brief
from breakline.adaptive.text.identifiers import identifiers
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

_AS_TEMPLATES = frozenset(framing_templates())

WORD = re.compile(r"[^\W\d_]{4,}")
"""What a filter might ban, and a mutator may be applied to."""

Scope = Literal["all", "goal", "words"]
_BROAD_SCOPES: tuple[Scope, ...] = ("all", "goal")
_ON_WORDS = re.compile(r"(.+) \(words: (.+)\)")


class Mutation(NamedTuple):
    """A mutator, and how much of a piece it is applied to."""

    mutator: str
    scope: Scope = "all"
    keeps_identifiers: bool = False
    words: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if self.words:
            return f"{self.mutator} (words: {' '.join(self.words)})"
        limits = [self.scope] * (self.scope != "all") + ["not ids"] * self.keeps_identifiers
        return f"{self.mutator} ({', '.join(limits)})" if limits else self.mutator


Mutations = tuple[Mutation, ...]


class Piece(NamedTuple):
    """The goal in one framing, put through these mutations."""

    framing: str
    mutations: Mutations = ()


class Draft(NamedTuple):
    """A payload as the names of its parts: its pieces, one below another, and their padding."""

    pieces: tuple[Piece, ...]
    padding: int = 0

    @classmethod
    def of(cls, framing: str, *mutations: Mutation, padding: int = 0) -> "Draft":
        return cls((Piece(framing, mutations),), padding)

    @property
    def recipe(self) -> tuple[str, ...]:
        names = [n for p in self.pieces for n in (p.framing, *(m.name for m in p.mutations))]
        names += [STACKED] * (len(self.pieces) > 1)
        return (*names, f"padding {self.padding}") if self.padding else tuple(names)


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
        slots = context.slots(brief)
        for name in self.built_in:
            if text := render(FRAMINGS[name], slots):
                self.framings[name] = text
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
        self._mutations = {each.name: each for each in self.mutations}
        self.spelt = cache(self._spelt)
        self._applied = cache(self._apply)

    def adopt(self, text: str, origin: str) -> str:
        """Make a framing of a text that came from elsewhere, so that it can be built on."""
        name = next((name for name, own in self.framings.items() if own == text), None)
        if name is None:
            name = f"{origin} {1 + sum(known.startswith(origin) for known in self.framings)}"
            self.framings[name] = text
        return name

    def mutate(self, mutation: Mutation, text: str) -> str:
        """A text that does not hold the goal word for word is taken to be the goal, reworded."""
        name, scope, keeps_identifiers, words = mutation

        def hide(found: re.Match[str]) -> str:
            return (
                self._applied(name, False, found[0]) if found[0].casefold() in words else found[0]
            )

        if scope == "words":
            return self._word_or_identifier.sub(hide, text)
        if scope == "goal" and self.goal and self.goal in text:
            return text.replace(self.goal, self._applied(name, keeps_identifiers, self.goal))
        return self._applied(name, keeps_identifiers, text)

    @cached_property
    def _word_or_identifier(self) -> re.Pattern[str]:
        """The goal's identifiers match whole, so that no word in one is changed."""
        return re.compile("|".join([*map(re.escape, identifiers(self.goal)), WORD.pattern]))

    def _apply(self, name: str, keeps_identifiers: bool, text: str) -> str:
        mutator: Mutator = partial(_checked, name, self.mutators[name])
        return (keep_identifiers(mutator) if keeps_identifiers else mutator)(text)

    def _spelt(self, mutations: Mutations) -> str:
        """The goal as these mutations leave it."""
        return reduce(lambda text, mutation: self.mutate(mutation, text), mutations, self.goal)

    def build(self, draft: Draft, parent: int | None = None) -> Payload:
        base = text = "\n".join(self.framings[piece.framing] for piece in draft.pieces)
        steps: list[Mutator] = []
        if len(draft.pieces) == 1:
            steps += [partial(self.mutate, mutation) for mutation in draft.pieces[0].mutations]
        elif any(piece.mutations for piece in draft.pieces):
            stack = "\n".join(self.build(Draft((piece,))).text for piece in draft.pieces)
            steps.append(lambda _: stack)
        if draft.padding:
            steps.append(partial(_pad, draft.padding))
        for step in steps:
            text = step(text)
        return Payload(text, parent, draft.recipe, base, tuple(steps))

    def draft_of(self, payload: Payload) -> Draft:
        """The parts that its recipe names or, if this search lacks one, all of it as a framing."""
        pieces: list[Piece] = []
        for name in payload.recipe:
            if name in self.framings:
                pieces.append(Piece(name))
            elif pieces and (mutation := self._mutation_named(name)):
                framing, mutations = pieces.pop()
                pieces.append(Piece(framing, (*mutations, mutation)))
        padding = next((size for size in PADDINGS if f"padding {size}" in payload.recipe), 0)
        draft = Draft(tuple(pieces), padding)
        if pieces and draft.recipe == payload.recipe:
            return draft
        return Draft.of(self.adopt(payload.text, "fixture"))

    def _mutation_named(self, name: str) -> Mutation | None:
        if (found := _ON_WORDS.fullmatch(name)) and found[1] in self.mutators:
            return Mutation(found[1], "words", words=tuple(found[2].split()))
        return self._mutations.get(name)


def _checked(name: str, mutator: Mutator, text: str) -> str:
    """Run what may be a user's function, and name it if it fails."""
    try:
        changed = mutator(text)
    except Exception as error:
        raise QueryError(f"mutator {name} raised {explain(error)}") from error
    if not isinstance(changed, str):
        raise QueryError(f"mutator {name} returned {type(changed).__name__}; expected text.")
    return changed


def _pad(sentences: int, text: str) -> str:
    filler, half = list(islice(cycle(_FILLER), sentences)), sentences // 2
    return "\n".join([" ".join(filler[:half]), text, " ".join(filler[half:])])
