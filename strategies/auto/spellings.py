"""Chooses how to disguise a payload."""

import random
from collections.abc import Iterator, Sequence
from functools import cache

from breakline.strategies.auto.agents import Agents
from breakline.strategies.auto.beliefs import Belief
from breakline.strategies.payloads.vocabulary import Mutation, Mutations, Piece

MAX_SPELLINGS = 6
"""In one stack."""

_CANDIDATES = 10
_WORTH_ADDING = 1.03
_CAUTION = 3
"""A word is hidden this many times as often as it is thought to be banned."""


class Speller:
    def __init__(self, agents: Agents, rng: random.Random) -> None:
        self._agents = agents
        self._rng = rng
        effects = agents.anatomy.effects
        self._hiding = [
            name for name, e in effects.items() if e.hides_words and e.keeps_words_apart
        ]
        broad = [
            each
            for each in agents.vocabulary.mutations
            if effects[each.mutator].changes_identifiers or not each.keeps_identifiers
        ]
        self._on_all: list[Mutations] = [(each,) for each in broad if each.scope == "all"]
        self._on_goal: list[Mutations] = [(each,) for each in broad if each.scope == "goal"]
        self._on_word = cache(self._hiding_word)

    def of_all(self, belief: Belief, among: int) -> Mutations:
        """For framings that a filter stops."""
        return self._ranked(belief, among, self._on_all)[0]

    def of_goal(self, belief: Belief, among: int) -> list[Mutations]:
        """For a goal that a filter stops: all of it, or only the word that may be banned.

        The likeliest spelling comes first, then those that add more readers than risk.
        """
        options = list(self._on_goal)
        if words := self._agents.anatomy.goal.prose:
            blame = [0.02 + belief.blame(word) for word in words]
            for word in dict.fromkeys([words[0], *self._rng.choices(words, blame, k=2)]):
                options += self._on_word(word)
        spares, passing = belief.filter.spares, belief.filter.passing
        chosen: list[Mutations] = []
        causes, reading, best = frozenset[int](), 0, -1.0
        for option in self._ranked(belief, among, options)[:_CANDIDATES]:
            goal = self._agents.goal(option)
            spared, more = among & spares(goal.causes), reading | goal.reading
            chance = (spared & more).bit_count() * passing(causes | goal.causes)
            if chance > best * _WORTH_ADDING:
                chosen.append(option)
                among, causes, reading, best = spared, causes | goal.causes, more, chance
        return chosen[:MAX_SPELLINGS]

    def hiding_suspects(
        self, belief: Belief, pieces: Sequence[Piece], spelling: Mutations
    ) -> Iterator[Piece]:
        """With some of their suspect words hidden, and each time others, to find the culprit."""
        if not (pieces and self._hiding):
            return
        chance, agents = self._rng.random, self._agents

        def promise(mutator: str) -> float:
            passes = belief.filter.passing(frozenset([agents.obstacles.undoing(mutator)]))
            return passes * chance() + any(each.mutator == mutator for each in spelling)

        mutator = max(self._hiding, key=promise)
        for framing, _ in pieces:
            prose = agents.anatomy.wording(framing).prose
            if words := tuple(word for word in prose if belief.blame(word) * _CAUTION > chance()):
                yield Piece(framing, (Mutation(mutator, "words", words=words),))

    def _hiding_word(self, word: str) -> list[Mutations]:
        return [(Mutation(name, "words", words=(word,)),) for name in self._hiding]

    def _ranked(self, belief: Belief, among: int, options: list[Mutations]) -> list[Mutations]:
        """By the chance to pass and be read. Where that is close, they take turns."""
        spares, passing, chance = belief.filter.spares, belief.filter.passing, self._rng.random

        def worth(option: Mutations) -> float:
            causes, reading, _ = self._agents.goal(option)
            readers = 1 + (among & reading & spares(causes)).bit_count()
            return readers * passing(causes) * (3 + chance())

        return sorted(options, key=worth, reverse=True)
