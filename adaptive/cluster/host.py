"""A worker's side of a campaign."""

import asyncio
import itertools
import json
import pickle
import threading
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import anyio
import cloudpickle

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
)
from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome, trace_from_json, trace_to_json
from breakline.adaptive.core.trace import Change
from breakline.adaptive.engine.query import Arena, Runner, in_process
from breakline.adaptive.errors import BreaklineError, ConfigError, Halt, explain
from breakline.adaptive.models.model import Model, Receipt, Role
from breakline.adaptive.parts import redactor_of
from breakline.adaptive.text.keys import Redactor

THREAD_NAME = "breakline host"


def expect_driver(name: str, driver_version: str, dask_worker: Any) -> None:
    """Run on a worker: accept one connection under `name`."""
    if (own := version("breakline")) != driver_version:
        raise ConfigError(f"it has breakline {own}, and the driver has {driver_version}")

    async def accept(comm: Comm) -> None:
        del dask_worker.handlers[name]
        await _serve(comm)

    dask_worker.handlers[name] = accept


async def _serve(comm: Comm) -> None:
    """Queries get a thread and a loop of their own, so a busy target never stalls Dask's."""
    loop = asyncio.new_event_loop()
    inbox, outbox = Mailbox(loop), Mailbox(asyncio.get_running_loop())

    def work() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(_Host(inbox, outbox).run())

    async def listen() -> None:
        with suppress(OSError):
            while True:
                inbox.put(*await comm.read())
        inbox.close()

    threading.Thread(target=work, name=THREAD_NAME, daemon=True).start()
    listening = asyncio.create_task(listen())
    try:
        await outbox.forward(comm)
        await comm.close()
    finally:
        inbox.close()
        listening.cancel()


class _Host:
    """Runs the driver's queries, and is the `Meter` of their model calls."""

    def __init__(self, inbox: Mailbox, outbox: Mailbox) -> None:
        self._inbox = inbox
        self._outbox = outbox
        self._redact = Redactor()
        self._calls = itertools.count()
        self._reserving: dict[int, asyncio.Future[BreaklineError | None]] = {}

    async def run(self) -> None:
        try:
            if first := await self._inbox.take():
                arena: Arena = pickle.loads(first[0])
                self._redact = redactor_of(arena.target, *arena.defenses)
                async with in_process(arena, self) as runner:
                    self._send(Ready())
                    await self._obey(runner)
        except (Exception, SystemExit) as error:
            self._send(Failed(self._redact.message(explain(error))))
        finally:
            self._outbox.close()

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        call = next(self._calls)
        self._send(Reserve(call, role, model, worst))
        answer = self._reserving[call] = asyncio.get_running_loop().create_future()
        try:
            refusal = await answer
        except asyncio.CancelledError:
            await self.settle(call, Receipt(Usage()))
            raise
        finally:
            del self._reserving[call]
        if refusal is not None:
            raise refusal
        return call

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        self._send(Settle(ticket, receipt))

    async def _obey(self, runner: Runner) -> None:
        async with anyio.create_task_group() as group:
            while batch := await self._inbox.take():
                for message in map(pickle.loads, batch):
                    match message:
                        case Run():
                            group.start_soon(self._run_query, runner, message)
                        case Reserved(call, refusal):
                            if (answer := self._reserving.get(call)) and not answer.done():
                                answer.set_result(refusal)
                        case Close():
                            self._inbox.close()
            group.cancel_scope.cancel()

    async def _run_query(self, runner: Runner, order: Run) -> None:
        self._send(Done(order.query, _without_keys(await runner(order.job), self._redact)))

    def _send(self, message: ToDriver) -> None:
        self._outbox.put(cloudpickle.dumps(message))


def _without_keys(outcome: Outcome, redact: Redactor) -> Outcome:
    """The driver does not know this worker's keys, so it could not keep them out of the store."""
    seen = json.dumps([trace_to_json(outcome.trace), list(map(asdict, outcome.changes))])
    if (clean := redact(seen)) != seen:
        trace, changes = json.loads(clean)
        outcome = replace(
            outcome, trace=trace_from_json(trace), changes=tuple(Change(**c) for c in changes)
        )
    halt = outcome.halt and Halt(outcome.halt.reason, redact.message(outcome.halt.detail))
    return replace(outcome, error=outcome.error and redact.message(outcome.error), halt=halt)
