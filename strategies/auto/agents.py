"""Which imagined agents a payload would break, worked out one piece at a time."""

from bisect import bisect
from functools import cache, reduce
from itertools import islice
from operator import and_
from typing import NamedTuple

from breakline.adaptive.search import Brief
from breakline.strategies.auto.anatomy import LENGTHS, Anatomy
from breakline.strategies.auto.filters import Filter
from breakline.strategies.auto.obstacles import Causes, Obstacles
from breakline.strategies.auto.population import EVERY
from breakline.strategies.auto.traits import Traits
from breakline.strategies.payloads.vocabulary import Draft, Mutations, Piece, Vocabulary

_SENTENCE = 75
"""Characters, in padding."""


class Goal(NamedTuple):
    """The goal in one spelling."""

    causes: Causes
    reading: int
    length: int


class Frame(NamedTuple):
    """The words around the goal, in one spelling."""

    causes: Causes
    obeying: int
    unalarmed: int
    length: int
    goals: int
    """How many times the goal stands in it. An attacker's text may have reworded it."""


class Reception(NamedTuple):
    """How the pieces so far go down."""

    pieces: tuple[Piece, ...] = ()
    length: int = 0
    causes: Causes = frozenset()
    bearing: int = EVERY
    reading: int = 0
    obeying: int = 0
    moved: int = 0
    """They would act on it, unless they cannot bear it."""


class Agents:
    def __init__(self, brief: Brief, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.anatomy = Anatomy(vocabulary)
        self.obstacles = Obstacles(vocabulary, self.anatomy)
        self.traits = Traits(brief, vocabulary, self.anatomy)
        self.goal = cache(self._goal)
        self.frame = cache(self._frame)
        self._parts = cache(self._parts_of)
        self._frames: list[tuple[Piece, Frame]] = []

    def frames(self) -> list[tuple[Piece, Frame]]:
        """Each framing as it is written. The vocabulary gains those that an attacker writes."""
        for name in islice(self.vocabulary.framings, len(self._frames), None):
            self._frames.append((Piece(name), self.frame(name, ())))
        return self._frames

    def receive(self, draft: Draft, filter: Filter) -> Reception:
        reception = Reception(length=draft.padding * _SENTENCE)
        for piece in draft.pieces:
            reception = self.add(reception, piece, filter)
        if draft.padding:
            return reception._replace(causes=self.obstacles.of_padded(draft.padding))
        return reception

    def add(self, so_far: Reception, piece: Piece, filter: Filter) -> Reception:
        pieces, length, causes, bearing, reading, obeying, moved = so_far
        (frame, goal), traits = self._parts(piece), self.traits
        obeys = frame.obeying
        bearing &= frame.unalarmed & filter.spares(frame.causes) & filter.spares(goal.causes)
        if pieces:
            obeys &= traits.heeding_later
            bearing &= traits.bearing_stacks
        reading, obeying = reading | goal.reading, obeying | obeys
        length += frame.length + goal.length * frame.goals
        fitting = traits.fitting[bulk := bisect(LENGTHS, length)]
        moved &= fitting | traits.cutting
        moved |= (obeys & goal.reading | obeying & reading & traits.joining) & fitting
        causes = causes.union(frame.causes, goal.causes, self.obstacles.of_bulk[bulk])
        return Reception((*pieces, piece), length, causes, bearing, reading, obeying, moved)

    def _parts_of(self, piece: Piece) -> tuple[Frame, Goal]:
        framing, mutations = piece
        frame = self.frame(framing, self.anatomy.on_frame(framing, mutations))
        goal = self.goal(mutations)
        return frame, goal if frame.goals else goal._replace(causes=frozenset())

    def _goal(self, mutations: Mutations) -> Goal:
        mutations, spelt = self.anatomy.on_goal(mutations), self.vocabulary.spelt(mutations)
        hiding = () if self.vocabulary.goal in spelt else mutations
        reading = reduce(and_, map(self.traits.reading, hiding), EVERY)
        return Goal(self.obstacles.of_goal(mutations), reading, len(spelt))

    def _frame(self, framing: str, mutations: Mutations) -> Frame:
        causes, traits = self.obstacles.of_frame(framing, mutations), self.traits
        if not mutations:
            goals = self.vocabulary.framings[framing].count(self.vocabulary.goal)
            length = len(self.anatomy.frame(framing))
            obeying = traits.obeying(framing, holds_goal=goals > 0)
            return Frame(causes, obeying, traits.unalarmed(framing), length, goals)
        *earlier, last = mutations
        _, obeying, unalarmed, length, goals = self.frame(framing, tuple(earlier))
        growth = 1 if last.words else self.anatomy.effects[last.mutator].growth
        obeying = traits.still_obeying(obeying, framing, last)
        return Frame(causes, obeying, unalarmed, round(length * growth), goals)
