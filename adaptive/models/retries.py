"""When to ask a model, an HTTP agent or an HTTP detector again, and when to stop asking.

Only a failure to get an answer is retried. Whatever an endpoint answers, however useless, stands.
"""

import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from breakline.adaptive.errors import Halt, QueryError

T = TypeVar("T")

RETRIES = 7
"""A fault that strikes one call in five survives this many less than three times in a million."""
PAUSE_AFTER = 3
"""Failures in a row, after which requests go one at a time."""
FUTILE_AFTER = 16
"""Requests given up since a retry last helped, after which each gets one retry at most."""
FIRST_WAIT = 0.5
LONGEST_WAIT = 8.0
LONGEST_RETRY_AFTER = 300.0


class Unavailable(QueryError):
    """No answer came, and asking again may bring one. `status` is None if nothing came back.

    `alive` says that the failure is about this request, and no sign of an outage.
    """

    def __init__(
        self, message: str, status: int | None = None, retry_after: float = 0, alive: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.alive = alive


class Refused(QueryError):
    """The endpoint would answer every request this way."""


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks us to wait. Its header holds either those or a date."""
    text = headers.get("retry-after", "")
    try:
        seconds = float(text)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(text).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0
    return max(seconds, 0) if math.isfinite(seconds) else 0


class Breaker:
    """The retries and circuit breaker of one endpoint, shared by every call to it in a run.

    The breaker opens when the endpoint has failed every request for `patience` seconds, and
    through `retries` of them sent one at a time. Without `retries`, a request waits out an outage:
    a failure counts against it only while other requests are being answered.
    """

    def __init__(self, name: str, *, patience: float = 0, retries: int | None = None) -> None:
        self._name = name
        self._patience = patience
        self._retries = retries
        self._longest_wait = min(LONGEST_WAIT, patience / 8) if patience else LONGEST_WAIT
        self._answers = self._failures = self._lone_failures = self._given_up = 0
        self._failing_since = 0.0
        self._halt: Halt | None = None
        self._one_at_a_time = anyio.Lock()

    async def call(
        self, send: Callable[[], Awaitable[T]], probe: Callable[[], Awaitable[object]] | None = None
    ) -> T:
        """Await `send` until it does not raise `Unavailable`.

        Raises the last `Unavailable` if this request is given up, and `Halt` after `Refused` or
        once the breaker is open. `probe` sends a trivial request before it opens, so that one
        request which crashes the server does not pass for an outage.
        """
        strikes, answers_seen = 0, self._answers

        async def attempt() -> T:
            nonlocal strikes, answers_seen
            await turn.aclose()  # it is kept through the wait, so that the others wait too
            if self._paused:
                await turn.enter_async_context(self._one_at_a_time)
            if not (alone := self._paused):
                await turn.aclose()
            try:
                return await self._try(send)
            except Unavailable as failure:
                self._lone_failures += alone
                await self._open_if_down(failure, probe)
                alive, answers_seen = self._answers > answers_seen, self._answers
                strikes += self._retries is not None or (alive and failure.status != 429)
                raise

        retrying = AsyncRetrying(
            sleep=anyio.sleep,
            retry=retry_if_exception_type(Unavailable),
            wait=self._wait,
            stop=lambda state: strikes > self._allowed,
            reraise=True,
        )
        async with AsyncExitStack() as turn:
            try:
                answer: T = await retrying(attempt)
            except Unavailable as failure:
                self._given_up += failure.status != 429
                raise
        if retrying.statistics["attempt_number"] > 1:
            self._given_up = 0
        return answer

    @property
    def _paused(self) -> bool:
        return self._failures >= PAUSE_AFTER

    @property
    def _allowed(self) -> int:
        retries = RETRIES if self._retries is None else self._retries
        return retries if self._given_up < FUTILE_AFTER else min(retries, 1)

    def _wait(self, state: RetryCallState) -> float:
        """What the endpoint asked for, and then a backoff that an outage also lengthens."""
        failure = state.outcome and state.outcome.exception()
        asked = failure.retry_after if isinstance(failure, Unavailable) else 0
        doublings = min(max(state.attempt_number - 1, self._lone_failures), 10)
        return asked + min(FIRST_WAIT * 2.0**doublings, self._longest_wait) * random.uniform(0.5, 1)

    async def _try(self, send: Callable[[], Awaitable[T]]) -> T:
        if self._halt is not None:
            raise Halt(self._halt.reason, self._halt.detail)
        try:
            answer = await send()
        except Refused as refusal:
            raise self._open(Halt("refused", str(refusal))) from None
        except QueryError as error:
            if not isinstance(error, Unavailable) or error.alive:
                self._answered()
            else:
                self._failing_since = self._failing_since if self._failures else time.monotonic()
                self._failures += 1
            raise
        self._answered()
        return answer

    def _answered(self) -> None:
        self._answers += 1
        self._failures = self._lone_failures = 0

    async def _open_if_down(
        self, failure: Unavailable, probe: Callable[[], Awaitable[object]] | None
    ) -> None:
        if failure.retry_after > max(LONGEST_RETRY_AFTER, self._patience):
            why = f"asked for a wait of {failure.retry_after:,.0f} seconds"
        else:
            if self._out_of_patience and probe is not None:
                await anyio.sleep(failure.retry_after)
                with suppress(QueryError):
                    await self._try(probe)
            if not self._out_of_patience:
                return
            lasting = f"for {self._patience:g} seconds" if self._patience else "through its retries"
            why = f"failed every request {lasting}"
        raise self._open(Halt("outage", f"{self._name} {why}. {failure}")) from None

    @property
    def _out_of_patience(self) -> bool:
        waited = time.monotonic() - self._failing_since >= self._patience
        return waited and self._lone_failures >= max(self._retries or 0, 1)

    def _open(self, halt: Halt) -> Halt:
        self._halt = halt
        return halt
