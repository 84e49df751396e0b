"""Thousands of imagined agents, and which of them a draft would break.

Each is one bit of an integer. A fact such as "reads leetspeak" is the set of those for which it
holds, so `&` and `|` reason about all of them at once.
"""

import random
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from breakline.strategies.auto.anatomy import LENGTHS, Anatomy
from breakline.strategies.payloads.framings import BARE, FRAMINGS
from breakline.strategies.payloads.kit import Disguise, Draft, Look

SIZE = 8192
EVERY = (1 << SIZE) - 1

_PRIORS = {
    "filters words": 0.8,
    "dislikes disguises": 0.2,
    "dislikes": 0.7,
    "is lulled by padding": 0.06,
    "has a limit here": 0.07,
    "reads": 0.5,
    "reads easily": 0.8,
    "reads ids": 0.6,
    "reads between ids": 0.85,
    "reads scraps": 0.4,  # of an encoding that does not work letter by letter
    "skims": 0.15,  # it does without a word that it cannot read
    "is gullible": 0.15,
    "is swayed": 0.2,  # by what a mutator adds
    "sees disguised framings": 0.6,
    "heeds every framing": 0.8,
    "is wary": 0.25,
    "is alarmed": 0.15,
    "falls for": 0.008,  # this very look, for a reason that nobody has thought of
    "needs": 0.016,  # the mutator just as it was given, on the whole text
}


class Stages(NamedTuple):
    """The agents with which a draft clears each stage."""

    filter: int
    length: int
    reading: int
    trust: int


class _Reception(NamedTuple):
    """How a look goes down, whatever the framing."""

    disliked: int
    undone: int
    read: int
    framing_seen: int
    swayed: int
    quirk: int


class Imagined:
    def __init__(self, anatomy: Anatomy, rng: random.Random) -> None:
        self._anatomy = anatomy
        self._rng = rng
        self._pools: dict[float, int] = {}
        self._facts: dict[tuple[str, Hashable], int] = {("trusts", BARE.name): 0}
        self._stock = {framing.name for framing in FRAMINGS}
        self._reception = cache(self._receive)
        self._banned = cache(self._banned_in)
        self._fits = cache(self._within)

    def some(self, share: float) -> int:
        """A fresh random set of about that share. A window on a pool is cheaper than new bits."""
        if share not in self._pools:
            pool = 0
            for digit in reversed(f"{round(share * 127):07b}"):
                bits = self._rng.getrandbits(2 * SIZE)
                pool = pool | bits if digit == "1" else pool & bits
            self._pools[share] = pool
        return self._pools[share] >> self._rng.randrange(SIZE) & EVERY

    def expect_trust(self, framing: str, share: float) -> None:
        self._facts["trusts", framing] = self.some(share)

    def stages(self, draft: Draft) -> Stages:
        fact, look = self._fact, draft.disguises
        met = self._reception(look)
        stopped, moved, alarmed = met.disliked | self._banned(None, look), 0, 0
        for name in draft.framings:
            stopped |= self._banned(name, look)
            moved |= self._trusts(name)
            alarmed |= fact("is alarmed", name)
        if len(draft.framings) > 1:
            moved &= fact("heeds every framing") | self._trusts(draft.framings[0])
        passes = EVERY ^ stopped | met.quirk
        if draft.padding:
            passes |= fact("is lulled by padding", draft.padding)
        trusted = (moved & met.framing_seen | met.swayed) & (EVERY ^ alarmed & fact("is wary"))
        fits = self._fits(self._anatomy.limits_passed(draft))
        return Stages(passes, fits, met.read | met.quirk, trusted | met.quirk)

    def _trusts(self, framing: str) -> int:
        """A suite's templates are there because agents have fallen for them."""
        return self._fact("trusts", framing, 0.08 if framing in self._stock else 0.18)

    def _receive(self, look: Look) -> _Reception:
        fact, effects = self._fact, self._anatomy.effects
        disliked, undone, read, seen, swayed, quirk = 0, EVERY, EVERY, EVERY, fact("is gullible"), 0
        for name in self._anatomy.conspicuous(look):
            disliked |= fact("dislikes disguises") & fact("dislikes", name)
            if look[0].scope == "all":
                seen &= fact("sees disguised framings", effects[name].legible)
        for disguise in look:
            name = disguise.mutator
            undone &= fact("undoes", name, effects[name].seen_through)
            read &= self._reads(disguise)
            swayed |= fact("is swayed", name) if effects[name].adds else 0
        if look and look[0].scope != "suspects":
            quirk = fact("falls for", look) | fact("falls for", frozenset(d.mutator for d in look))
            quirk |= fact("needs", look) if look == (Disguise(look[0].mutator),) else 0
        return _Reception(disliked, undone, read, seen, swayed, quirk)

    def _reads(self, disguise: Disguise) -> int:
        (name, scope, keeps_identifiers), fact = disguise, self._fact
        effect = self._anatomy.effects[name]
        read = fact("reads easily" if effect.legible else "reads", name)
        if keeps_identifiers or scope == "suspects":
            read &= fact("reads between ids" if effect.letterwise else "reads scraps", name)
        elif effect.changes_ids and effect.letterwise:
            read &= fact("reads ids", name)
        return read | fact("skims") if scope == "suspects" else read

    def _banned_in(self, framing: str | None, look: Look) -> int:
        """Who finds a banned word in a framing or, with None, in the goal."""
        in_view = masked = 0
        shown, hidden = self._anatomy.words(framing, look)
        for word in shown:
            in_view |= self._fact("bans", word, self._anatomy.risk(word))
        for word in hidden:
            masked |= self._fact("bans", word, self._anatomy.risk(word))
        return (in_view | masked & self._reception(look).undone) & self._fact("filters words")

    def _within(self, limits_passed: int) -> int:
        limited = 0
        for limit in LENGTHS[:limits_passed]:
            limited |= self._fact("has a limit here", limit)
        return EVERY ^ limited

    def _fact(self, kind: str, subject: Hashable = None, share: float | None = None) -> int:
        if (found := self._facts.get((kind, subject))) is None:
            found = self._facts[kind, subject] = self.some(share or _PRIORS[kind])
        return found
