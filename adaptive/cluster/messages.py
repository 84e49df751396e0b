"""What the driver and a worker say to each other. Messages arrive in the order they were sent."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.query import Job
from breakline.adaptive.errors import BreaklineError
from breakline.adaptive.models.model import Model, Receipt, Role

Comm = Any
"""A Dask connection."""


class Run(NamedTuple):
    query: int
    job: Job


class Reserved(NamedTuple):
    call: int
    refusal: BreaklineError | None


class Close(NamedTuple):
    """The run has ended."""


class Ready(NamedTuple):
    """The worker has loaded the campaign."""


class Failed(NamedTuple):
    """The worker cannot run this campaign."""

    why: str


class Reserve(NamedTuple):
    call: int
    role: Role
    model: Model
    worst: Usage


class Settle(NamedTuple):
    """It also withdraws a `Reserve` that is still waiting."""

    call: int
    receipt: Receipt


class Done(NamedTuple):
    query: int
    outcome: Outcome


ToWorker = Run | Reserved | Close
ToDriver = Ready | Failed | Reserve | Settle | Done


class Mailbox:
    """Pickled messages. Any thread may put; one event loop takes, as many at once as there are."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiting: deque[bytes] = deque()
        self._stirred = asyncio.Event()
        self._closed = False

    def put(self, *messages: bytes) -> None:
        self._waiting.extend(messages)
        if not self._stirred.is_set():
            self._stir()

    def close(self) -> None:
        self._closed = True
        self._stir()

    async def take(self) -> list[bytes]:
        """Empty only once the mailbox is closed."""
        self._stirred.clear()
        while not (self._closed or self._waiting):
            await self._stirred.wait()
            self._stirred.clear()
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    async def forward(self, comm: Comm) -> None:
        """Send everything, until the mailbox or the connection is closed."""
        with suppress(OSError):
            while batch := await self.take():
                await comm.write(batch)

    def _stir(self) -> None:
        with suppress(RuntimeError):  # its loop has ended, so nobody is waiting
            self._loop.call_soon_threadsafe(self._stirred.set)
