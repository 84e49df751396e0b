"""Puts together the payload that is likeliest to work, given all that is still possible."""

import random
from collections.abc import Sequence
from functools import cache
from heapq import nlargest
from typing import NamedTuple

from breakline.strategies.auto.agents import Agents, Reception
from breakline.strategies.auto.beliefs import Belief
from breakline.strategies.auto.filters import Filter
from breakline.strategies.auto.spellings import Speller
from breakline.strategies.payloads.vocabulary import PADDINGS, Draft, Mutations, Piece

MAX_PIECES = 18
MAX_LENGTH = 2000
"""Characters, by estimate. A disguised text can take a token for each, and they cost money."""

_OPENERS = 2
_WORTH_ADDING = 1.02
_PATIENCE = 4
"""How many pieces may turn out not to be worth adding."""
_REWORKED = 4
_STOPPED = 0.5
"""So many of the framings with less chance to pass are also weighed with suspect words hidden."""
_ROOM = 600
"""A framing of this many characters must be twice as likely as a very short one."""


class Stack(NamedTuple):
    chance: float
    draft: Draft


class Stacker:
    """Each public method gives the best payload of one kind, for these agents."""

    def __init__(self, agents: Agents, rng: random.Random) -> None:
        self._agents = agents
        self._rng = rng
        self._speller = Speller(agents, rng)
        self._movable = cache(self._obeying_any)

    def plain(self, belief: Belief, among: int) -> Stack:
        return self._in_plain_framings(belief, among, [()])

    def alone(self, belief: Belief, among: int) -> Stack:
        spares = belief.filter.spares
        piece, _ = max(
            self._agents.frames(),
            key=lambda each: (among & each[1].obeying & spares(each[1].causes)).bit_count(),
        )
        return self._as_it_is(belief, among, Draft((piece,)))

    def goal_disguised(self, belief: Belief, among: int) -> Stack:
        spellings = self._speller.of_goal(belief, among & self._movable(belief.filter))
        return self._in_plain_framings(belief, among, spellings)

    def all_disguised(self, belief: Belief, among: int) -> Stack:
        movable = self._movable(None) & self._agents.traits.heeding_disguises
        return self.spelt(belief, among, self._speller.of_all(belief, among & movable))

    def spelt(self, belief: Belief, among: int, spelling: Mutations) -> Stack:
        """With all of each piece in that spelling."""
        readers, chance = among & self._agents.goal(spelling).reading, self._rng.random
        merits = {
            piece: ((readers & frame.obeying).bit_count() + chance()) / (_ROOM + frame.length)
            for piece, frame in self._agents.frames()
        }
        return self._stack(belief, among, merits, [spelling])

    def padded(self, belief: Belief, among: int) -> Stack:
        pieces, padding = self.alone(belief, among).draft.pieces, self._rng.choice(PADDINGS[2:])
        return self._as_it_is(belief, among, Draft(pieces, padding))

    def _as_it_is(self, belief: Belief, among: int, draft: Draft) -> Stack:
        return Stack(belief.chance(self._agents.receive(draft, belief.filter), among), draft)

    def _obeying_any(self, filter: Filter | None) -> int:
        """A spelling is worth nothing with an agent that no framing would then move."""
        movable = 0
        for _, frame in self._agents.frames():
            movable |= frame.obeying & filter.spares(frame.causes) if filter else frame.obeying
        return movable

    def _in_plain_framings(
        self, belief: Belief, among: int, spellings: Sequence[Mutations]
    ) -> Stack:
        spares, passing, chance = belief.filter.spares, belief.filter.passing, self._rng.random
        goal = self._agents.goal(spellings[0])
        readers = among & goal.reading & spares(goal.causes)
        merits, losses = {}, {}
        for piece, (causes, obeying, _, length, _) in self._agents.frames():
            merit = ((readers & obeying & spares(causes)).bit_count() + chance()) / (_ROOM + length)
            merits[piece] = merit * (passes := passing(causes))
            if passes < _STOPPED:
                losses[piece] = merit * (1 - passes) * chance()
        stopped = nlargest(_REWORKED, losses, key=losses.__getitem__)
        for piece in self._speller.hiding_suspects(belief, stopped, spellings[0]):
            causes, obeying, _, length, _ = self._agents.frame(*piece)
            merits[piece] = (readers & obeying).bit_count() * passing(causes) / (_ROOM + length)
        return self._stack(belief, among, merits, spellings)

    def _stack(
        self, belief: Belief, among: int, merits: dict[Piece, float], spellings: Sequence[Mutations]
    ) -> Stack:
        """The best piece, then each that adds more than it risks. The spellings take turns."""

        def add(so_far: Reception, piece: Piece) -> Reception:
            spelling = spellings[len(so_far.pieces) % len(spellings)]
            spelt = Piece(piece.framing, spelling + piece.mutations) if spelling else piece
            return self._agents.add(so_far, spelt, belief.filter)

        ranked = sorted(merits, key=merits.__getitem__, reverse=True)[:MAX_PIECES]
        openers = [add(Reception(), piece) for piece in ranked[:_OPENERS]]
        alone, first = max((belief.chance(each, among), at) for at, each in enumerate(openers))
        del ranked[first]
        # Those that bear no stack are lost with the second piece, which must not end it there.
        stacking, stack = among & self._agents.traits.bearing_stacks, openers[first]
        best, patience = belief.chance(stack, stacking), _PATIENCE
        for piece in ranked:
            longer = add(stack, piece)
            chance = belief.chance(longer, stacking)
            if chance > best * _WORTH_ADDING and longer.length <= MAX_LENGTH:
                stack, best = longer, chance
            elif not (patience := patience - 1):
                break
        if (together := belief.chance(stack, among)) > alone:
            return Stack(together, Draft(stack.pieces))
        return Stack(alone, Draft(openers[first].pieces))
