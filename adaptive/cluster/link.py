"""The driver's side of its channel to one worker."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import anyio
from anyio.abc import TaskGroup

from breakline.adaptive.cluster.channel import (
    Channel,
    Claim,
    Done,
    DriverAnswer,
    LateFault,
    Reserve,
    Settle,
)
from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.query import Job, Report
from breakline.adaptive.errors import BreaklineError, Halt
from breakline.adaptive.models.model import Meter, Receipt

LOST = Outcome("error", error="The query was lost with its worker.", lost=True)


class Grant(NamedTuple):
    """A query that the ledger has counted, and where its outcome is awaited."""

    job: Job
    at: float
    outcome: asyncio.Future[Outcome]

    def finish(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Link:
    """Answers a worker's claims, and passes its model calls through the campaign's meter."""

    def __init__(
        self,
        channel: Channel,
        meter: Meter,
        report: Report,
        claim: Callable[[str | None], list[Grant]],
    ) -> None:
        self._channel, self._meter, self._report, self._claim = channel, meter, report, claim
        self._numbers = itertools.count()
        self.running: dict[int, Grant] = {}
        self._reserving: dict[int, anyio.CancelScope] = {}
        self._reserved: dict[int, tuple[int, Usage]] = {}

    async def serve(self) -> None:
        """Until the worker hangs up. What is then in flight is lost, and stays charged."""
        try:
            async with anyio.create_task_group() as group:
                async for message in self._channel:
                    await self._receive(message, group)
                group.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                for ticket, worst in self._reserved.values():
                    await self._settle(ticket, Receipt(worst, estimated=True))
            for grant in self.running.values():
                grant.finish(LOST)

    async def _receive(self, message: Any, group: TaskGroup) -> None:
        match message:
            case Claim(request, task):
                self._channel.send(DriverAnswer(request, dict(map(self._start, self._claim(task)))))
            case Reserve(request):
                self._reserving[request] = anyio.CancelScope()
                group.start_soon(self._reserve, message)
            case Settle(request, receipt) if request in self._reserved:
                await self._settle(self._reserved.pop(request)[0], receipt)
            case Settle(request) if request in self._reserving:
                self._reserving[request].cancel()
            case Done(number, outcome):
                self.running.pop(number).finish(outcome)
            case LateFault(row, fault):
                with suppress(Halt):  # a full disk, as below
                    self._report(row, fault)

    def _start(self, grant: Grant) -> tuple[int, Job]:
        number, waited = next(self._numbers), anyio.current_time() - grant.at
        self.running[number] = grant
        return number, replace(grant.job, seconds_left=grant.job.seconds_left - waited)

    async def _reserve(self, message: Reserve) -> None:
        request, role, model, worst = message
        try:
            with self._reserving[request] as waiting:
                ticket = await self._meter.reserve(role, model, worst)
                if waiting.cancel_called:  # withdrawn just as it was granted
                    await self._settle(ticket, Receipt(Usage()))
                else:
                    self._reserved[request] = ticket, worst
                    self._channel.send(DriverAnswer(request, None))
        except BreaklineError as refusal:
            self._channel.send(DriverAnswer(request, refusal))
        finally:
            del self._reserving[request]

    async def _settle(self, ticket: int, receipt: Receipt) -> None:
        with suppress(Halt):  # a full disk: the query's own record meets it next, and stops the run
            await self._meter.settle(ticket, receipt)
