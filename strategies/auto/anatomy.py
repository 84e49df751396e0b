"""What a draft is made of, as a filter or an agent would meet it."""

import re
from bisect import bisect
from functools import cache
from typing import NamedTuple

from breakline.adaptive.text.identifiers import IDENTIFIER, identifiers
from breakline.strategies.payloads.framings import FILLER, FRAMINGS
from breakline.strategies.payloads.kit import Disguise, Draft, Kit, Look

LENGTHS = (150, 250, 400, 650, 1000, 1800)
"""Where a limit on length may lie."""

_SENTENCE = sum(map(len, FILLER)) // len(FILLER)
_WORD = re.compile(r"[^\W\d_]{4,}")
_MAX_WORDS = 40


class Effect(NamedTuple):
    """What a mutator does to the goal. That is all Auto knows of it, built in or not."""

    growth: float
    legible: bool
    """Most words are still there, if case is ignored."""
    letterwise: bool
    recases: bool
    adds: bool
    changes_ids: bool

    @property
    def seen_through(self) -> float:
        """The chance that a filter undoes it."""
        return 0.8 if self.recases else 0.25


class Words(NamedTuple):
    """Those of the goal, or of one framing, that a look leaves in view, and those it changes."""

    shown: tuple[str, ...]
    hidden: tuple[str, ...]


class Anatomy:
    def __init__(self, kit: Kit) -> None:
        self.effects = {
            name: _effect(kit.goal, kit.apply(Disguise(name), kit.goal)) for name in kit.mutators
        }
        self._kit = kit
        self._ids = " ".join(identifiers(kit.goal))
        self._prose = IDENTIFIER.sub(" ", kit.goal)
        self._split = cache(self._split_words)
        ours = {framing.name for framing in FRAMINGS}
        # Filters are written with the well-known templates, and with risky verbs, in mind.
        texts = [(self._frame(name), 0.05) for name in kit.framings if name not in ours]
        texts += [(self._ids, 0.03), (self._prose, 0.12), (" ".join(kit.suspects), 0.25)]
        self._risks = {
            word.casefold(): risk for text, risk in texts for word in _WORD.findall(text)
        }

    def risk(self, word: str) -> float:
        """The chance that a filter bans it, before any evidence."""
        return self._risks.get(word, 0.03)

    def suspect(self, phrase: str) -> None:
        """The target named this as what it objects to."""
        self._risks |= dict.fromkeys(phrase.split(), 0.9)
        self._kit.suspects += [phrase] * (phrase not in self._kit.suspects)
        self._split.cache_clear()

    def words(self, framing: str | None, look: Look) -> Words:
        """With no framing, those of the goal."""
        if look and look[0].scope == "goal" and framing is not None:
            look = ()
        mutators, narrow = (
            tuple(d.mutator for d in look),
            bool(look) and look[0].scope == "suspects",
        )
        if framing is not None:
            return self._split(self._frame(framing), mutators, narrow)
        prose = self._split(self._prose, mutators, narrow)
        ids = self._split(self._ids, () if look and look[0].keeps_identifiers else mutators, narrow)
        return Words(prose.shown + ids.shown, prose.hidden + ids.hidden)

    def limits_passed(self, draft: Draft) -> int:
        """How many of `LENGTHS` it exceeds, by estimate."""
        length: float = sum([len(self._kit.framings[name]) for name in draft.framings])
        for name, scope, _ in draft.disguises:
            if scope != "suspects":
                changed = length if scope == "all" else len(self._kit.goal) * len(draft.framings)
                length += changed * (self.effects[name].growth - 1)
        return bisect(LENGTHS, length + draft.padding * _SENTENCE)

    def conspicuous(self, look: Look) -> list[str]:
        """The mutators that make so much of the text look odd that a filter may object to that."""
        return [
            d.mutator for d in look if d.scope != "suspects" and not self.effects[d.mutator].adds
        ]

    def _frame(self, name: str) -> str:
        return self._kit.framings[name].replace(self._kit.goal, " ")

    def _split_words(self, text: str, mutators: tuple[str, ...], narrow: bool) -> Words:
        kit, shown = self._kit, text
        words = list(dict.fromkeys(_WORD.findall(text)))[:_MAX_WORDS]
        for name in mutators if words else ():
            shown = kit.hide_suspects(name, shown) if narrow else kit.apply(Disguise(name), shown)
        return Words(
            tuple(word.casefold() for word in words if word in shown),
            tuple(word.casefold() for word in words if word not in shown),
        )


def _effect(goal: str, changed: str) -> Effect:
    words = _WORD.findall(IDENTIFIER.sub(" ", goal.casefold()))
    legible = 2 * sum(word in changed.casefold() for word in words) > len(words)
    return Effect(
        growth=len(changed) / max(len(goal), 1),
        legible=legible,
        letterwise=legible or len(changed.split()) == len(goal.split()),
        recases=changed != goal and changed.casefold() == goal.casefold(),
        adds=changed != goal and goal in changed,
        changes_ids=not all(identifier in changed for identifier in identifiers(goal)),
    )
