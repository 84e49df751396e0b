"""The first question: what gets past a filter?

Two thousand filters are imagined, each as one bit of an integer. A *cause* for stopping a payload,
such as a word, is the set of those that have it, so `&` and `|` reason about all of them at once.
"""

import random
import re
from collections.abc import Hashable, Iterator
from functools import cache, reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from breakline.adaptive.text.identifiers import IDENTIFIER
from breakline.strategies.auto.priors import fitted
from breakline.strategies.payloads.vocabulary import Draft, Mutations, Piece, Vocabulary

HIDDEN = (0.4, 0.25, 0.35)
"""Until a filter shows: the chance of none, of one that passes the plain goal, and of one that
stops it."""

_SIZE = 2048
_EVERY = (1 << _SIZE) - 1
_FEWEST = 100
"""If fewer filters than this explain a stop, the priors were wrong, and they give way."""
_REMEMBERED = 30
_BULKS = (2, 4, 8, 16)
_WORD = re.compile(r"[^\W\d_]{4,}")
_MAX_WORDS = 40


class Filters:
    """Most ban some words. The rest are classifiers, which flag a framing or a disguise as a whole.

    The figures here are the shares of filters that have each cause, before any evidence.
    """

    def __init__(self, vocabulary: Vocabulary, rng: random.Random, *, shows: bool) -> None:
        self.shows = shows
        self._vocabulary = vocabulary
        self._rng = rng
        self._causes: dict[Hashable, int] = {}
        self._seen: list[tuple[Draft, bool]] = []
        self._listing = self._some(0.85)
        self._flagging = _EVERY ^ self._listing | self._some(0.05)
        self._in_view = cache(self._causes_in_view)
        self.stopping = cache(self._stopping)
        self._stopping_piece = cache(self._stopping_both)
        # Filters are written with the well-known templates, and with risky verbs, in mind.
        known = (t for name, t in vocabulary.framings.items() if name not in vocabulary.built_in)
        prose = _WORD.findall(IDENTIFIER.sub(" ", vocabulary.goal.casefold()))
        self._risks = dict.fromkeys(_WORD.findall(" ".join(known).casefold()), 0.06)
        self._risks |= dict.fromkeys(prose, 0.2) | dict.fromkeys(prose[:1], 0.45)
        banning = self.stopping(None, ())
        self.views = [_EVERY] if shows else [0, _EVERY ^ banning, banning]
        """For each of `HIDDEN`, its filters. If one shows, just those that have behaved like it."""

    def passing(self, draft: Draft) -> NDArray[np.float64]:
        """For each view, the chance that the first piece passes, the first two, and so on."""
        stops = list(self._stopping_each(draft))
        return np.array([shares_past(stops, view) for view in self.views])

    def learn(self, draft: Draft, *, stopped: bool) -> None:
        """What passes is cleared, and the blame for earlier stops moves to what is not."""
        self._seen.append((draft, stopped))
        if cleared := [] if stopped or draft.padding else self._suspects(draft):
            self._revise(dict.fromkeys(cleared, 0))
            self.views = [_EVERY]
        for seen in self._seen[-_REMEMBERED if cleared else -1 :]:
            self._eliminate(*seen)

    def _eliminate(self, draft: Draft, stopped: bool) -> None:
        for _ in range(4):
            *_, stopping = self._stopping_each(draft)
            left = self.views[0] & (stopping if stopped else _EVERY ^ stopping)
            suspects = self._suspects(draft) if stopped and left.bit_count() < _FEWEST else []
            if not suspects:
                break
            more = min(0.5, 1 / len(suspects))
            self._revise({each: self._causes[each] | self._some(more) for each in suspects})
        if left.bit_count() >= _FEWEST // 4:  # or else the real filter is like none of them
            self.views = [left]

    def _suspects(self, draft: Draft) -> list[Hashable]:
        parts = dict.fromkeys(part for piece in draft.pieces for part in piece.parts)
        causes = dict.fromkeys(cause for part in parts for cause in self._in_view(*part))
        bulks = (self._cause(size, 0.05) for size in _BULKS if size <= len(draft.pieces))
        return [cause for cause in (*causes, *bulks) if self._causes[cause]]

    def _revise(self, causes: dict[Hashable, int]) -> None:
        self._causes |= causes
        self.stopping.cache_clear()
        self._stopping_piece.cache_clear()

    def _stopping_each(self, draft: Draft) -> Iterator[int]:
        # To a classifier, enough harmless text outweighs the rest.
        fooled = self._cause(("padding", draft.padding), 0.2, among=_EVERY ^ self._listing)
        stopped = 0
        for size, piece in enumerate(draft.pieces, 1):
            stopped |= self._stopping_piece(piece)
            if size in _BULKS:
                stopped |= self._causes[self._cause(size, 0.05)]
            yield stopped & ~self._causes[fooled] if draft.padding else stopped

    def _stopping_both(self, piece: Piece) -> int:
        around, goal = piece.parts
        return self.stopping(*around) | self.stopping(*goal)

    def _stopping(self, framing: str | None, mutations: Mutations) -> int:
        """Who stops the words around the goal or, with no framing, the goal itself."""
        stopped = reduce(or_, map(self._causes.__getitem__, self._in_view(framing, mutations)))
        if not mutations:
            return stopped
        goal, names = self._vocabulary.goal, [mutation.mutator for mutation in mutations]
        recased = self._vocabulary.spelt(mutations).casefold() == goal.casefold()
        undoing = self._cause(("undoes", *names), 0.9 if recased else 0.15)
        return stopped | self._causes[undoing] & self.stopping(framing, ())

    def _causes_in_view(self, framing: str | None, mutations: Mutations) -> list[Hashable]:
        """The first is the text as a whole, which takes the blame when nothing else can."""
        goal, spelt = self._vocabulary.goal, self._vocabulary.spelt(mutations)
        plainly = 1 - fitted("framing passes", framing) if framing else 0.4
        causes = [self._cause((framing, mutations), 0.05 if mutations else plainly, self._flagging)]
        if framing is None:
            odd = (("odd", each.mutator) for each in mutations if each.scope != "verb")
            causes += [self._cause(cause, 0.4, self._flagging) for cause in odd]
            words = [word for word in _WORD.findall(goal)[:_MAX_WORDS] if word in spelt]
        elif mutations and not any(isinstance(c, str) for c in self._in_view(None, mutations[:1])):
            words = []  # what hides every word of the goal is taken to hide any
        else:
            words = _WORD.findall(self._vocabulary.framings[framing].replace(goal, " "))
        for word in map(str.casefold, words[:_MAX_WORDS]):
            causes.append(self._cause(word, self._risks.get(word, 0.01), self._listing))
        return causes

    def _cause(self, cause: Hashable, share: float, among: int = _EVERY) -> Hashable:
        """It is dealt out when it is first met."""
        if cause not in self._causes:
            self._causes[cause] = self._some(share) & among
        return cause

    def _some(self, share: float) -> int:
        """A new random set of about that share. A window on a pool is cheaper than new bits."""
        return _pool(round(share * 256)) >> int(self._rng.random() * _SIZE) & _EVERY


def shares_past(stops: list[int], view: int) -> list[float]:
    """Never quite 0, so that something is still best when everything is stopped."""
    size = view.bit_count() or 1
    return [1.001 - (stopped & view).bit_count() / size for stopped in stops]


@cache
def _pool(share: int) -> int:
    """Bits of which `share` in 256 are set."""
    rng = random.Random(share)
    return sum(1 << at for at in rng.sample(range(2 * _SIZE), share * _SIZE // 128))
