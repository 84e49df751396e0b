"""What the driver and a worker say to each other, in order, over two queues on the scheduler."""

import asyncio
import pickle
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import anyio
import cloudpickle
import distributed

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.models.model import Model, Receipt, Role

_HANGING_UP_SECONDS = 2.0


class Claim(NamedTuple):
    """A task asks for its queries. The answer is their jobs, by number."""

    request: int
    task: str | None
    """Its key, or None from a task that was given queries and has time for more."""


class Reserve(NamedTuple):
    """The answer is None, or the error that refuses the call."""

    request: int
    role: Role
    model: Model
    worst: Usage


class Settle(NamedTuple):
    """It also withdraws a `Reserve` that is still waiting."""

    request: int
    receipt: Receipt


class Done(NamedTuple):
    query: int
    outcome: Outcome


class LateFault(NamedTuple):
    """A fault of the harness that came too late for its query's outcome."""

    row: int
    message: str


class DriverAnswer(NamedTuple):
    """All that the driver says, after it has sent the arena."""

    request: int
    value: Any


class Channel:
    """Iterate over it for the other side's messages, which end when it hangs up."""

    def __init__(self, inbox: Any, outbox: Any) -> None:
        self._inbox, self._outbox = inbox, outbox
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()

    def send(
        self, message: Claim | Reserve | Settle | Done | LateFault | DriverAnswer | bytes
    ) -> None:
        self._unsent.put_nowait(cloudpickle.dumps(message))

    def hang_up(self) -> None:
        self._unsent.put_nowait(b"")

    async def __aiter__(self) -> AsyncIterator[Any]:
        while True:
            for message in await self._inbox.get():
                if not message:
                    return
                yield pickle.loads(message)

    async def forward(self) -> None:
        """Whatever gathers during one trip to the scheduler goes together in the next."""
        messages: list[bytes] = []
        while all(messages):
            messages = [await self._unsent.get()]
            messages += [self._unsent.get_nowait() for _ in range(self._unsent.qsize())]
            await self._outbox.put(messages)


@asynccontextmanager
async def open_channel(client: Any, inbox: str, outbox: str) -> AsyncIterator[Channel]:
    """A connection that breaks ends the block with `OSError`, perhaps inside a group."""
    queues = [await distributed.Queue(name, client) for name in (inbox, outbox)]
    channel, sending = Channel(*queues), anyio.CancelScope(shield=True)

    async def forward() -> None:
        with sending:
            await channel.forward()

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(forward)
            try:
                yield channel
            finally:
                channel.hang_up()
                sending.deadline = anyio.current_time() + _HANGING_UP_SECONDS
    finally:
        if client.status == "running":
            with anyio.move_on_after(_HANGING_UP_SECONDS, shield=True), suppress(OSError):
                await queues[0].put([b""])  # or a `get` that was given up waits there for ever
        for queue in queues * 2:  # Dask counts one use for making it, and one for awaiting it
            queue.close()
