"""The driver's side of its connection to one worker."""

import asyncio
import itertools
import pickle
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from breakline.adaptive.cluster.messages import (
    Close,
    Comm,
    Done,
    Failed,
    Mailbox,
    Ready,
    Reserve,
    Reserved,
    Run,
    Settle,
    ToDriver,
    ToWorker,
)
from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.query import Job
from breakline.adaptive.errors import BreaklineError, Halt
from breakline.adaptive.models.model import Meter, Receipt

LOST = Outcome("error", error="The query was lost with its worker.", lost=True)


class Link:
    """Hands a worker queries, and passes its model calls through the campaign's meter."""

    def __init__(self, meter: Meter, on_ready: Callable[[], None]) -> None:
        self.ready = False
        self.failure: str | None = None
        """Why the worker cannot run this campaign."""
        self.scope = anyio.CancelScope()
        """Cancel it to give the worker up."""
        self._meter = meter
        self._on_ready = on_ready
        self._outbox = Mailbox(asyncio.get_running_loop())
        self._numbers = itertools.count()
        self._running: dict[int, asyncio.Future[Outcome]] = {}
        self._reserving: dict[int, anyio.CancelScope] = {}
        self._reserved: dict[int, tuple[int, Usage]] = {}

    @property
    def load(self) -> int:
        return len(self._running)

    async def run(self, job: Job) -> Outcome:
        number = next(self._numbers)
        self._send(Run(number, job))
        self._running[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._running[number]
        finally:
            del self._running[number]

    def close(self) -> None:
        """Ask the worker to tidy up and hang up."""
        self._send(Close())

    async def serve(self, comm: Comm, arena: bytes) -> None:
        """Until the connection ends. What is then in flight is lost, and stays charged."""
        self._outbox.put(arena)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._outbox.forward, comm)
                with suppress(OSError):
                    while True:
                        for message in await comm.read():
                            await self._receive(pickle.loads(message), group)
                group.cancel_scope.cancel()
        finally:
            self.ready = False
            comm.abort()
            with anyio.CancelScope(shield=True):
                for ticket, worst in self._reserved.values():
                    await self._settle(ticket, Receipt(worst, estimated=True))
            for number in self._running:
                self._finish(number, LOST)

    async def _receive(self, message: ToDriver, group: TaskGroup) -> None:
        match message:
            case Ready():
                self.ready = True
                self._on_ready()
            case Failed(why):
                self.failure = why
            case Reserve(call):
                self._reserving[call] = anyio.CancelScope()
                group.start_soon(self._reserve, message)
            case Settle(call, receipt) if call in self._reserved:
                await self._settle(self._reserved.pop(call)[0], receipt)
            case Settle(call) if call in self._reserving:
                self._reserving[call].cancel()
            case Done(number, outcome):
                self._finish(number, outcome)

    async def _reserve(self, request: Reserve) -> None:
        call, role, model, worst = request
        try:
            with self._reserving[call] as waiting:
                ticket = await self._meter.reserve(role, model, worst)
                if waiting.cancel_called:  # withdrawn just as it was granted
                    await self._settle(ticket, Receipt(Usage()))
                else:
                    self._reserved[call] = ticket, worst
                    self._send(Reserved(call, None))
        except BreaklineError as refusal:
            self._send(Reserved(call, refusal))
        finally:
            del self._reserving[call]

    async def _settle(self, ticket: int, receipt: Receipt) -> None:
        with suppress(Halt):  # a full disk: the query's own record meets it next, and stops the run
            await self._meter.settle(ticket, receipt)

    def _finish(self, number: int, outcome: Outcome) -> None:
        if (waiting := self._running.get(number)) and not waiting.done():
            waiting.set_result(outcome)

    def _send(self, message: ToWorker) -> None:
        self._outbox.put(pickle.dumps(message))
