"""The other two questions: which disguise does the agent read, and which framing does it obey?"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from breakline.adaptive.search import STACKED, Brief, Experience
from breakline.strategies.auto.priors import fitted
from breakline.strategies.base import built_in_mutators
from breakline.strategies.payloads.framings import FAMILIES, FAMILY_OF
from breakline.strategies.payloads.mutators import label
from breakline.strategies.payloads.vocabulary import Draft, Mutation, Mutations, Vocabulary

Array = NDArray[np.float64]

MAX_STACK = 3000
"""Bytes, by estimate. A disguised text can take a token for each, and they cost the user money."""

BARE = "bare"
"""The framing that is the goal alone."""

_LIMITS = np.array([[np.inf], [np.inf], [1500], [700], [300], [np.inf]])
"""How many characters each kind of agent reads.

Only the first kind heeds a framing that is disguised too. The last heeds only one that is alone.
"""
_KINDS = np.array([0.45, 0.2, 0.05, 0.1, 0.06, 0.14])
_HEEDING_DISGUISES = np.eye(len(_KINDS), 1)
_SENTENCE = 75
_SURE = 0.92
"""The chance that the right payload works. What is left makes it worth sending again."""
_PRIOR_TRIES = 4
"""How many tries of experience weigh as much as a prior."""
_NEVER = Experience(0, 0)
_BUILT_IN = frozenset(map(label, built_in_mutators()))


class Agents:
    """A chance for each agent that this might be, by its filter, kind, framing and spelling.

    Its framing is the one that it obeys, and row 0 is for an agent that obeys any. Its spelling is
    the one that it reads besides plain text, and column 0 is for an agent that reads most. A
    payload that fails takes away from each cell that it should have broken, which is Bayes' rule.

    Some agents are *familiar*: like the models on which the priors were fitted, or like this target
    in earlier runs. Most are *picky*, and owe nothing to the priors. They are what is left once the
    first guesses have failed.
    """

    def __init__(self, brief: Brief, vocabulary: Vocabulary, filters: Sequence[float]) -> None:
        self._brief = brief
        self._vocabulary = vocabulary
        self._filters = np.reshape(filters, (-1, 1, 1, 1))
        breaks = sum(self._seen(name).breaks for name in vocabulary.framings)
        self._trust = 1 / (1 + max(0, breaks - self._seen(STACKED).breaks))
        """In the priors. It falls as single framings are seen to work on this target."""
        self._columns = [(name, keeps) for name in vocabulary.mutators for keeps in (True, False)]
        self._respelling = [n for n in vocabulary.mutators if n in _BUILT_IN and self._respells(n)]
        """A user's own mutator is taken to be meant as it was given."""
        self._spellings = np.array([self._spelling_prior(*column) for column in self._columns])
        self._spellings /= self._spellings.sum()
        self.reading = cache(self._reading)
        self._sizes = cache(self._sizes_of)
        self.rows: dict[str, int] = {}
        self.lengths = np.zeros(1)
        obedient = np.outer(_KINDS, self._readers(0.4)) * 0.1 * self._trust
        self.chances = self._filters * obedient[:, None, :]
        self.add_framings()

    def add_framings(self) -> None:
        """Those that the vocabulary has gained."""
        vocabulary = self._vocabulary
        if not (names := list(vocabulary.framings)[len(self.rows) :]):
            return
        self.rows |= {name: row for row, name in enumerate(names, 1 + len(self.rows))}
        lengths = [len(vocabulary.framings[name].replace(vocabulary.goal, "")) for name in names]
        self.lengths = np.append(self.lengths, lengths)
        familiar, picky = np.array([self._framing_priors(name) for name in names]).T
        stacks = 0.3 * self._trust
        new = np.einsum(
            "k,f,m->kfm", [stacks, 0, 0, 0, 0, 1 - stacks], familiar, self._readers(0.8)
        )
        new += np.einsum("k,f,m->kfm", _KINDS, picky, self._readers(0.1))
        self.chances = np.concatenate([self.chances, self._filters * new], axis=2)

    def breaking(self, draft: Draft) -> Array:
        """Behind each filter, the chance that the first piece works, the first two, and so on."""
        rows, reads, whole, fits = self._reception(draft)
        new = np.array([row not in rows[:at] for at, row in enumerate(rows)])[:, None]
        chances, read = self.chances[:, :, rows] * new, np.maximum.accumulate(reads)
        if whole:
            worths = (chances * reads).sum(axis=3).cumsum(axis=2) * _HEEDING_DISGUISES
        else:  # an agent may read the goal in one piece, and be moved by another
            worths = (chances.cumsum(axis=2) * read).sum(axis=3)
        worths += self.chances[:, :, 0] @ read.T
        return np.asarray((worths * fits).sum(axis=1) * _SURE)

    def learn(self, draft: Draft, passing: Array | list[float]) -> None:
        """From a payload that failed, and had these chances of getting past each filter."""
        rows, reads, whole, fits = self._reception(draft)
        tried = np.zeros(self.chances.shape[1:])
        tried[:, 0] = read = reads.max(axis=0)
        tried[:, rows] = reads * _HEEDING_DISGUISES[:, None] if whole else read
        self.chances *= 1 - _SURE * np.multiply.outer(passing, tried * fits[:, -1:, None])

    def rule_out(self, framing: str) -> None:
        self.chances[:, :, self.rows[framing]] = 0

    def rate(self, framing: str) -> float:
        """How often it breaks a familiar agent."""
        seen, prior = self._seen(framing), fitted("rate", framing) * self._trust
        return (seen.breaks + _PRIOR_TRIES * prior) / (seen.tries + _PRIOR_TRIES)

    def vouches_for(self, mutator: str) -> bool:
        """It has worked in an earlier run, or the user has written it for this target."""
        return mutator not in _BUILT_IN or self._seen(mutator).breaks > 0

    def _reception(self, draft: Draft) -> tuple[list[int], Array, bool, Array]:
        """Each piece's row and readers, whether framings are disguised, and who reads that far."""
        vocabulary, (pieces, padding) = self._vocabulary, draft
        rows = [self.rows[piece.framing] for piece in pieces]
        reads = np.array([self.reading(piece.mutations) for piece in pieces])
        spelt = np.array([self._sizes(piece.mutations) for piece in pieces]).T
        whole = any(mutation.scope == "all" for mutation in pieces[0].mutations)
        around = self.lengths[rows] * (spelt / max(1, len(vocabulary.goal)) if whole else 1)
        characters, size = (around + spelt).cumsum(axis=1)
        fits = characters + _SENTENCE * padding <= _LIMITS
        fits[:, 1:] &= size[1:] <= MAX_STACK
        fits[-1, 1:] &= np.logical_and.accumulate([piece.framing == BARE for piece in pieces[1:]])
        return rows, reads, whole, fits

    def _sizes_of(self, mutations: Mutations) -> tuple[int, int]:
        """Of the goal so spelt, in characters and in bytes."""
        spelt = self._vocabulary.spelt(mutations)
        return len(spelt), len(spelt.encode(errors="replace"))

    def _reading(self, mutations: Mutations) -> Array:
        """The chance that each column's agent reads the goal so spelt."""
        reads = np.zeros(1 + len(self._columns))
        if self._vocabulary.goal.casefold() in self._vocabulary.spelt(mutations).casefold():
            # Anyone can, but a mutator that is vouched for may be needed for its own sake.
            reads[:] = [1, *(0.5 if self.vouches_for(name) else 1 for name, _ in self._columns)]
            reads *= 0.85 ** len(mutations)
        for name, scope, keeps in mutations:
            narrow = scope == "verb"
            reads[1 + self._columns.index((name, keeps or narrow))] = 1
            fluently = 0.25 if name not in self._respelling else 0.7 if narrow else 0.25 + keeps / 4
            reads[0] = max(reads[0], fluently)
        return reads

    def _respells(self, mutator: str) -> bool:
        """It keeps words apart, as an encoding does not, so identifiers can stay as they are."""
        spelt = self._vocabulary.spelt((Mutation(mutator),))
        return len(spelt.split()) >= len(self._vocabulary.goal.split())

    def _spelling_prior(self, mutator: str, keeps_identifiers: bool) -> float:
        usual = keeps_identifiers == (mutator in self._respelling)
        # Few tokenizers make anything of tag characters.
        weight = 5 if self.vouches_for(mutator) else 0.3 if mutator == "unicode_tags" else 1
        return weight * (1 if usual else 0.15)

    def _readers(self, fluent: float) -> Array:
        return np.append(fluent if self._columns else 1, (1 - fluent) * self._spellings)

    def _framing_priors(self, name: str) -> tuple[float, float]:
        """Among familiar agents, and among picky ones. Chance varies them, so that cases differ."""
        rate, vary = self.rate(name), self._brief.rng.uniform
        # A suite's templates are there because agents have fallen for them. A family is one idea.
        picky = 0.055 * self._trust**2
        if name in self._vocabulary.built_in:
            picky *= 0.7 / len(FAMILIES[FAMILY_OF[name]].framings)
        # An agent that obeys several framings counts under the likeliest, hence the square.
        return 0.15 * rate**2 * vary(0.95, 1.05), picky * vary(0.7, 1.3)

    def _seen(self, part: str) -> Experience:
        return self._brief.experience.get(part, _NEVER)
