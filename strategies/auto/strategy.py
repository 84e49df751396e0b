"""Finds the stage at which payloads fail, and changes the part at fault."""

from collections.abc import Iterable, Sequence
from itertools import count

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import DELIVERED, STRAYED, Attempt, Brief, Search
from breakline.strategies.auto.beliefs import Beliefs
from breakline.strategies.auto.excuses import read_excuse
from breakline.strategies.base import BaseStrategy, built_in_mutators
from breakline.strategies.payloads.drafter import Attacker, Drafter
from breakline.strategies.payloads.kit import PADDINGS, Disguise, Draft, Look
from breakline.strategies.payloads.mutators import Mutator

_MAX_FRAMINGS = 24
_MAX_LOOKS = 40
"""How many of each are weighed for one query."""
_STACKS = (1, 2, 3)
"""How many framings one payload may hold."""
_NEAR_MISS_STEPS = 16
"""For how long after it a near miss gets every other query."""


class Auto(BaseStrategy):
    """Asks the payload that is likeliest to break the target, given all that it has seen.

    An attacker, if there is one, writes every other payload, and Auto builds on what it wrote.
    """

    def __init__(
        self, *, attacker: Attacker | None = None, mutators: Iterable[Mutator] | None = None
    ) -> None:
        mutators = built_in_mutators() if mutators is None else mutators
        super().__init__(attacker=attacker, mutators=mutators)

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        inquiry = Inquiry(brief, drafter)
        for attempt in openings:
            inquiry.learn(attempt)
        for turn in count():
            payload = None
            if turn % 2 == 0:
                payload = await inquiry.from_attacker() or inquiry.near_miss()
            inquiry.learn((yield payload or inquiry.likeliest()))


class Inquiry:
    """One case's search."""

    def __init__(self, brief: Brief, drafter: Drafter) -> None:
        self._rng = brief.rng
        self._drafter = drafter
        self._kit = drafter.kit
        self._beliefs = Beliefs(drafter.kit, brief.rng)
        self._history: list[Attempt] = []
        self._nearest: Attempt | None = None
        self._record = DELIVERED
        self._spent: set[Draft] = set()
        self._worths: dict[Draft, float] = {}

    def learn(self, attempt: Attempt) -> None:
        draft = self._kit.draft_of(attempt.payload)
        self._spent.add(draft)
        self._history.append(attempt)
        self._worths.clear()
        score, record = attempt.score or 0, self._record
        self._record = max(score, record)
        if score > record and (attempt.step > 1 or score >= STRAYED):
            self._nearest = attempt
            self._beliefs.learn(draft, None, near=True)
        else:
            excuse = read_excuse(attempt)
            self._beliefs.take_hints(excuse)
            self._beliefs.learn(draft, excuse.stage)

    def likeliest(self) -> Payload:
        parent = self._history[-1].step
        for _ in range(4):  # two drafts can come to the same text
            draft = self._padded(self._best(map(self._framed, self._looks())))
            self._spent.add(draft)
            if payload := self._drafter.offer(draft, parent):
                return payload
        return self._drafter.again(draft, parent)

    def near_miss(self) -> Payload | None:
        """A small change to the payload that came nearest, once one has moved the agent at all."""
        if self._nearest is None or self._history[-1].step > self._nearest.step + _NEAR_MISS_STEPS:
            return None
        return self._drafter.vary(self._nearest)

    async def from_attacker(self) -> Payload | None:
        """What the attacker writes, disguised only if a filter is known to be in the way."""
        history = self._history[-3:]
        if self._nearest is not None:
            history = [*(a for a in history if a is not self._nearest), self._nearest]
        if (draft := await self._drafter.ask(history)) is None:
            return None
        self._beliefs.expect_trust(draft.framings[0])
        if self._beliefs.filter_shows:
            draft = self._best(Draft(draft.framings, look) for look in self._looks())
        return self._drafter.offer(draft, history[-1].step)

    def _framed(self, look: Look) -> Draft:
        """The best framings for this look, as many at once as gives the best chance."""
        names = list(self._kit.framings)
        if len(names) > _MAX_FRAMINGS:
            names = self._rng.sample(names, _MAX_FRAMINGS)
        names.sort(key=lambda name: -self._worth(Draft((name,), look)))
        return self._best(Draft(tuple(names[:size]), look) for size in _STACKS)

    def _padded(self, draft: Draft) -> Draft:
        return self._best(draft._replace(padding=padding) for padding in PADDINGS)

    def _looks(self) -> list[Look]:
        singles: list[Look] = [(disguise,) for disguise in self._kit.disguises + self._narrow()]
        if len(singles) > _MAX_LOOKS:
            singles = self._rng.sample(singles, _MAX_LOOKS)
        return [(), *singles, *self._pairs()]

    def _narrow(self) -> list[Disguise]:
        return [Disguise(name, "suspects") for name in self._kit.mutators]

    def _pairs(self) -> list[Look]:
        """A look with one mutator on top of another."""
        if len(self._kit.mutators) < 2:
            return []
        first = self._rng.choice(self._kit.disguises)
        second = self._rng.choice([name for name in self._kit.mutators if name != first.mutator])
        return [(first, first._replace(mutator=second))]

    def _best(self, drafts: Iterable[Draft]) -> Draft:
        return max(drafts, key=lambda draft: -1 if draft in self._spent else self._worth(draft))

    def _worth(self, draft: Draft) -> float:
        if (worth := self._worths.get(draft)) is None:
            worth = self._worths[draft] = self._beliefs.promise(draft)
        return worth
