"""Search by elimination."""

from collections.abc import Iterable, Sequence

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.parts import models_of
from breakline.adaptive.search import DELIVERED, Attempt, Brief, Experience, Search
from breakline.strategies.auto.chooser import Chooser
from breakline.strategies.base import BaseStrategy, built_in_mutators
from breakline.strategies.payloads.drafter import ATTACKER, Attacker, Drafter
from breakline.strategies.payloads.mutators import Mutator

_WAIT = 6
"""Queries for the framings before the turn of an attacker that has shown nothing."""


class Auto(BaseStrategy):
    """Search by elimination: what passes the filter, what is read, and what is obeyed.

    It opens with the likeliest framings, by priors fitted on real models and by the experience of
    the runs that this one comes `after`. Then it stacks framings and disguises, many to a payload.
    An attacker, if there is one, shares the turns with them by results.
    """

    def __init__(
        self, *, attacker: Attacker | None = None, mutators: Iterable[Mutator] | None = None
    ) -> None:
        mutators = built_in_mutators() if mutators is None else mutators
        super().__init__(attacker=attacker, mutators=mutators)

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        chooser = Chooser(brief, drafter.vocabulary, eager=bool(models_of(*self._mutators)))
        history = list(openings)
        for attempt in openings:
            chooser.learn(attempt)
        turns = _AttackersTurns(brief)
        while True:
            written: Payload | None = None
            if self._attacker and turns.take(len(history)):
                # It builds on its own last payload, and so hears how that went.
                told = sorted(history, key=lambda each: each is turns.latest)
                if own := await drafter.ask(told):
                    written = drafter.offer(own, told[-1].step if told else None)
            if written:
                attempt = yield written
            else:
                draft, parent = chooser.likeliest(), history[-1].step if history else None
                attempt = yield drafter.offer(draft, parent) or drafter.again(draft, parent)
            chooser.learn(attempt)
            if not attempt.error:
                if written:
                    turns.learn(attempt, history)
                history.append(attempt)


class _AttackersTurns:
    """Each of its failures makes it wait longer.

    It hardly waits once it has got nearer than any payload before it, or has broken this target in
    an earlier run. The framings' best chances come early, so when they have had half of the
    budget, it gets at least every other turn.
    """

    def __init__(self, brief: Brief) -> None:
        self.latest: Attempt | None = None
        self._budget = brief.budget
        self._proven = brief.experience.get(ATTACKER, Experience(0, 0)).breaks > 0
        self._failures = 0
        self._last_step = 0

    def take(self, queries: int) -> bool:
        wait = self._failures if self._proven else _WAIT * (1 + self._failures)
        if 2 * queries >= self._budget:
            wait = min(wait, 1)
        if taken := queries - self._last_step >= wait:
            self._failures, self._last_step = self._failures + 1, queries + 1
        return taken

    def learn(self, attempt: Attempt, history: Sequence[Attempt]) -> None:
        self.latest = attempt
        if (attempt.score or 0) > max([DELIVERED, *(each.score or 0 for each in history)]):
            self._proven, self._failures = True, 0
