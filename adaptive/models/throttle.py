"""Keeps each endpoint within its rate limits."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

import anyio

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.models.model import Meter, Model, Receipt, Role
from breakline.adaptive.models.retries import LONGEST_RETRY_AFTER


class Throttle:
    """A `Meter` that paces requests before it passes them to the budget."""

    def __init__(self, budget: Meter, *, minute: float = 60.0) -> None:
        self._budget = budget
        self._lanes: defaultdict[str, _Lane] = defaultdict(lambda: _Lane(minute))
        self._open: dict[int, tuple[_Lane, _Sent]] = {}

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        lane = self._lanes[model.endpoint]
        sent = await lane.enter(model, worst.tokens)
        try:
            ticket = await self._budget.reserve(role, model, worst)
        except BaseException:
            lane.leave(sent, Receipt(Usage()))
            raise
        self._open[ticket] = lane, sent
        return ticket

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        lane, sent = self._open.pop(ticket)
        lane.leave(sent, receipt)
        await self._budget.settle(ticket, receipt)


@dataclass(slots=True)
class _Sent:
    at: float
    tokens: int
    counted: bool = False
    """It is still in the last minute's totals."""


class _Lane:
    """One endpoint's queue: first come, first sent.

    Concurrency is free until the first 429. Each one halves it, and it then grows by one for
    each round of answers, as TCP's window does.
    """

    def __init__(self, minute: float) -> None:
        self._minute = minute
        self._recent: deque[_Sent] = deque()
        self._recent_tokens = 0
        self._requests_limit = self._tokens_limit = self._width = math.inf
        self._in_flight = 0
        self._narrowed_at = self._closed_until = -math.inf
        self._queue = anyio.Lock(fast_acquire=True)
        self._left = anyio.Event()

    async def enter(self, model: Model, tokens: int) -> _Sent:
        """Where a target and an attacker share an endpoint, the tighter limits hold for both."""
        self._requests_limit = min(self._requests_limit, model.requests_per_minute or math.inf)
        self._tokens_limit = min(self._tokens_limit, model.tokens_per_minute or math.inf)
        async with self._queue:
            while (delay := self._delay(tokens)) > 0:
                self._left = anyio.Event()
                with anyio.move_on_after(delay):
                    await self._left.wait()
            sent = _Sent(anyio.current_time(), tokens, counted=True)
            self._recent.append(sent)
            self._recent_tokens += tokens
            self._in_flight += 1
            return sent

    def leave(self, sent: _Sent, receipt: Receipt) -> None:
        now = anyio.current_time()
        if not receipt.throttled:
            self._width += 1 / self._width
        elif sent.at >= self._narrowed_at:  # a burst of refusals is one signal, not many
            self._width, self._narrowed_at = max(min(self._width, self._in_flight) / 2, 1), now
        if receipt.retry_after and receipt.retry_after <= LONGEST_RETRY_AFTER:
            self._closed_until = max(self._closed_until, now + receipt.retry_after)
        if sent.counted:
            self._recent_tokens += receipt.used.tokens - sent.tokens
            sent.tokens = receipt.used.tokens
        self._in_flight -= 1
        self._left.set()

    def _delay(self, tokens: int) -> float:
        """How long to wait before looking again. A request over the whole limit goes alone."""
        now, recent = anyio.current_time(), self._recent
        while recent and recent[0].at + self._minute <= now:
            old = recent.popleft()
            old.counted = False
            self._recent_tokens -= old.tokens
        if self._in_flight + 1 > self._width:
            return math.inf
        too_many = len(recent) >= self._requests_limit
        too_long = self._recent_tokens and self._recent_tokens + tokens > self._tokens_limit
        return (recent[0].at + self._minute if too_many or too_long else self._closed_until) - now
