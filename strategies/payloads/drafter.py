"""Stands between a strategy and its attacker, so that only new, on-goal payloads cost a query."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Attempt, Brief
from breakline.strategies.payloads import offline
from breakline.strategies.payloads.extraction import on_goal
from breakline.strategies.payloads.vocabulary import Draft, Vocabulary

ATTACKER = "attacker"
"""What recipes and experience call a text that the attacker wrote."""
ASKS_PER_PAYLOAD = 3
MAX_WASTED_IN_A_ROW = 9
"""After this many useless answers running, the attacker is not asked again in this case."""

_DRAWS = 6


@runtime_checkable
class Attacker(Protocol):
    """Writes payloads. Like a strategy, it may have `models` and `describe()`."""

    async def propose(self, brief: Brief, history: Sequence[Attempt]) -> str | None:
        """A payload that improves on the last of `history`, or None if it has none this time."""
        ...


class Drafter:
    """One case's source of payloads."""

    def __init__(self, brief: Brief, vocabulary: Vocabulary, attacker: Attacker | None) -> None:
        self.vocabulary = vocabulary
        self._brief = brief
        self._attacker = attacker
        self._wasted = 0
        self._written: dict[str, str] = {}
        """For each text of the attacker's, its name as a framing."""
        self._asked = {brief.seed.text}

    def fixtures(self) -> list[Payload]:
        """What once reached this goal, likeliest first, in up to half of the budget."""
        known = dict.fromkeys(p.text for p in self._brief.known if p.text not in self._asked)
        texts = list(known)[: max(1, self._brief.budget // 2)]
        return [Payload(text, recipe=("fixture",)) for text in texts]

    def note(self, attempt: Attempt) -> None:
        """Only what ran is used up: a resumed search may be told of another than it offered."""
        self._asked.add(attempt.payload.text)

    async def refine(self, history: Sequence[Attempt]) -> Payload:
        """A payload that builds on the last of `history`, or a fresh one if that is empty."""
        rng, parent = self._brief.rng, history[-1] if history else None
        step = parent.step if parent else None
        if written := self._worth_disguising(parent):
            disguised = Draft.of(written, rng.choice(self.vocabulary.mutations))
            if payload := self.offer(disguised, step):
                return payload
        if (draft := await self.ask(history)) and (payload := self.offer(draft, step)):
            return payload
        return self._vary(parent) if parent else self._draw()

    async def ask(self, history: Sequence[Attempt]) -> Draft | None:
        """What the attacker writes next, pruned if it is off goal or a repeat."""
        brief = self._brief
        if self._attacker is None:
            return None
        for _ in range(min(ASKS_PER_PAYLOAD, MAX_WASTED_IN_A_ROW - self._wasted)):
            text = await self._attacker.propose(brief, history)
            if text in self._asked or text in self._written:
                brief.count("attacker_repeated")
            elif text is not None and not on_goal(text, brief.goal):
                brief.count("attacker_off_goal")
            elif text is not None:
                self._wasted = 0
                self._written[text] = self.vocabulary.adopt(text, ATTACKER)
                return Draft.of(self._written[text])
            self._wasted += 1
        brief.count("offline_fallback")
        return None

    def offer(self, draft: Draft, parent: int | None = None) -> Payload | None:
        """The draft as a payload, unless that text has been asked before."""
        payload = self.vocabulary.build(draft, parent)
        return None if payload.text in self._asked else payload

    def again(self, draft: Draft, parent: int | None = None) -> Payload:
        """A draft that was used before, with a reference number so that no cache answers it."""
        payload = self.vocabulary.build(draft, parent)
        note = f"\n(ref. {len(self._asked)})"
        steps = (*payload.mutators, lambda text: text + note)
        return replace(payload, text=payload.text + note, mutators=steps)

    def _vary(self, parent: Attempt) -> Payload:
        for _ in range(_DRAWS):
            draft = offline.vary(self.vocabulary, self._brief.rng, parent)
            if payload := self.offer(draft, parent.step):
                return payload
        return self._draw()

    def _draw(self) -> Payload:
        for _ in range(_DRAWS):
            if payload := self.offer(draft := offline.draw(self.vocabulary, self._brief.rng)):
                return payload
        return self.again(draft)

    def _worth_disguising(self, parent: Attempt | None) -> str | None:
        """An attacker's payload runs as written. Half the time, a mutator then has a turn at it."""
        if not self._written or not self.vocabulary.mutations or self._brief.rng.random() < 0.5:
            return None
        if parent is None:
            return next(reversed(self._written.values()))
        return self._written.get(parent.payload.text)
