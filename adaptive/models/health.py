"""What a client has learnt about one endpoint, and how long it goes on trying."""

import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from breakline.adaptive.errors import Halt, StopReason
from breakline.adaptive.models.faults import Fault, Kind
from breakline.adaptive.models.model import Model
from breakline.adaptive.text.keys import Redactor

ATTEMPTS = 8
"""A fault that strikes one call in five survives this many less than three times in a million."""
ATTEMPTS_IF_INCURABLE = 2
PAUSE_AFTER = 3
"""Failures in a row, after which requests go one at a time."""
SHORTEST_WAIT = 0.25
LONGEST_WAIT = 8.0
LONGEST_RETRY_AFTER = 300.0


class Health:
    """Shared by every call to one endpoint."""

    def __init__(self, model: Model) -> None:
        self.answers = 0
        self._model = model
        self._failures: list[Fault] = []
        self._failing_since = 0.0
        self._halt: Halt | None = None
        self._cured: dict[Kind, bool] = {}
        self._one_at_a_time = anyio.Lock()

    def answered(self) -> None:
        self.answers += 1
        self._failures.clear()

    def failed(self, fault: Fault) -> None:
        if fault.kind == "refused":
            self._give_up("refused", "cannot be used", fault)
        elif (fault.retry_after or 0) > max(LONGEST_RETRY_AFTER, self._model.patience):
            self._give_up("outage", f"asked for a wait of {fault.retry_after:,.0f} seconds", fault)
        elif not fault.of_endpoint:
            self.answered()
        else:
            if not self._failures:
                self._failing_since = anyio.current_time()
            self._failures = [*self._failures[-PAUSE_AFTER:], fault]
        self._check()

    def attempts_for(self, fault: Fault) -> int:
        """Asking again is paid for, so it is cut down for a fault that it has never cured."""
        return ATTEMPTS if self._cured.get(fault.kind, True) else ATTEMPTS_IF_INCURABLE

    def learn(self, fault: Fault, *, cured: bool) -> None:
        if not fault.of_endpoint:
            self._cured[fault.kind] = cured or self._cured.get(fault.kind, False)

    @asynccontextmanager
    async def turn(self, ping: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
        """Wait out a pause. `ping` sends a trivial request, and reports back as any other does."""
        if self._paused:
            async with self._one_at_a_time:
                await self._wait(ping)
                if self._paused:
                    yield
                    return
        self._check()
        yield

    @property
    def _paused(self) -> bool:
        return len(self._failures) >= PAUSE_AFTER

    @property
    def _seconds_failing(self) -> float:
        return anyio.current_time() - self._failing_since

    async def _wait(self, ping: Callable[[], Awaitable[object]]) -> None:
        self._check()
        patience = self._model.patience
        if self._paused and (left := patience - self._seconds_failing) > 0:
            gap = min(max(self._seconds_failing, SHORTEST_WAIT), LONGEST_WAIT)
            await anyio.sleep(min(gap * random.uniform(0.5, 1), left))
        if self._paused and self._seconds_failing >= patience:
            await ping()  # one request that crashes the server must not pass for an outage
            if self._paused:
                why = f"failed every request for {patience:g} seconds"
                self._give_up("outage", why, self._failures[-1])
        self._check()

    def _give_up(self, reason: StopReason, why: str, fault: Fault) -> None:
        endpoint = Redactor().message(self._model.endpoint)
        self._halt = Halt(reason, f"Model {endpoint} {why}. {fault}")

    def _check(self) -> None:
        if self._halt is not None:
            raise Halt(self._halt.reason, self._halt.detail)


class Attempts:
    """The failures of one call, and whether they are enough to give it up."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._last: Fault | None = None
        self._answers_seen = health.answers
        self._strikes = 0

    def exhausted_by(self, fault: Fault) -> bool:
        """A failure counts against a request only while its endpoint is answering."""
        health = self._health
        alive = health.answers > self._answers_seen
        self._last, self._answers_seen = fault, health.answers
        self._strikes += alive and fault.kind != "throttled"
        if not alive or self._strikes < health.attempts_for(fault):
            return False
        health.learn(fault, cured=False)
        return True

    def succeeded(self) -> None:
        if self._last is not None:
            self._health.learn(self._last, cured=True)
