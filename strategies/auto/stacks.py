"""Puts together the payload that is likeliest to work, given all that is still possible."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from breakline.strategies.auto.agents import BARE, Agents, Array
from breakline.strategies.auto.filters import Filters, shares_past
from breakline.strategies.payloads.vocabulary import Draft, Mutations, Piece, Vocabulary

MAX_PIECES = 20


class Stack(NamedTuple):
    chance: float
    draft: Draft


class Stacker:
    """For one query."""

    def __init__(self, vocabulary: Vocabulary, agents: Agents, filters: Filters) -> None:
        self._vocabulary = vocabulary
        self._agents = agents
        self._filters = filters
        self._names = list(agents.rows)
        stops = [filters.stopping(name, ()) for name in self._names]
        self._past = np.array(shares_past(stops, filters.views[0 if filters.shows else 1]))

    def plain(self) -> Iterator[Stack]:
        """The best framing alone, then the best stack."""
        return self._in_plain_framings(self._agents.chances[:2].sum(axis=0), [()])

    def goal_disguised(self) -> Iterator[Stack]:
        """Each piece spells the goal another way, so that spellings do not multiply the cost."""
        return self._in_plain_framings(self._agents.chances[-1], self._spellings(None))

    def all_disguised(self) -> Stack:
        """For the framings that a filter stops. Each takes the spelling that it most needs."""
        agents = self._agents
        chances = agents.chances[-1, 0, 1:]
        spellings = self._spellings(self._names[chances.sum(axis=1).argmax()])
        gains = chances @ np.array([agents.reading(each) for each in spellings]).T
        rows = np.argsort(-gains.max(axis=1) / (300 + agents.lengths[1:]))[:MAX_PIECES]
        # Where it is close, the spellings take turns.
        turns = np.arange(len(rows))[:, None] % len(spellings) == np.arange(len(spellings))
        columns = (gains[rows] * (1 + turns / 2)).argmax(axis=1)
        return self.best_of(
            Piece(self._names[row], spellings[column])
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        )

    def best_of(self, pieces: Iterable[Piece], padding: int = 0) -> Stack:
        """The first of these pieces, as many as give the best chance."""
        draft = Draft(tuple(pieces), padding)
        chances = (self._agents.breaking(draft) * self._filters.passing(draft)).sum(axis=0)
        last = chances.argmax()
        return Stack(float(chances[last]), Draft(draft.pieces[: last + 1], padding))

    def _in_plain_framings(self, chances: Array, spellings: list[Mutations]) -> Iterator[Stack]:
        agents, past, names = self._agents, self._past, self._names
        gains = chances @ np.maximum.reduce([agents.reading(each) for each in spellings])
        alone = gains.sum(axis=0)
        best = names[((alone[0] + alone[1:]) * past).argmax()]
        yield self.best_of(map(Piece, [best, *[BARE] * MAX_PIECES * (BARE in names)], spellings))
        # By what each adds with an agent that reads on, for its risk and the room that it takes.
        merits = gains[:2, 1:].sum(axis=0) * past / (1.3 - past + agents.lengths[1:] / 1000)
        ranked = [names[row] for row in np.argsort(-merits)[:MAX_PIECES].tolist()]
        yield self.best_of(map(Piece, ranked, cycle(spellings)))

    def _spellings(self, framing: str | None) -> list[Mutations]:
        """The best use of each mutator on the goal, or on all of a framing, best first.

        Any that would likely get the others stopped is left out.
        """
        vocabulary, stopping, view = (
            self._vocabulary,
            self._filters.stopping,
            self._filters.views[-1],
        )
        mutations = vocabulary.mutations + vocabulary.narrow_mutations
        uses = [(each,) for each in mutations if (each.scope == "all") == (framing is not None)]
        stops = [stopping(None, use) | stopping(framing, use) for use in uses]
        readers = self._agents.chances[-1].sum(axis=(0, 1))
        worths = np.array([self._agents.reading(use) for use in uses]) @ readers
        worths *= np.array(shares_past(stops, view)) ** 1.5
        chosen: dict[str, Mutations] = {}
        stopped, past = 0, 0.0
        for at in np.argsort(-worths).tolist():
            if (name := uses[at][0].mutator) not in chosen:
                (still,) = shares_past([stopped | stops[at]], view)
                if still > 0.7 * past:
                    chosen[name], stopped, past = uses[at], stopped | stops[at], still
        return list(chosen.values())
