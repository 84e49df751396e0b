"""A worker's side of a campaign: it keeps the target open, and runs the tasks' queries."""

import asyncio
import itertools
import json
import pickle
import threading
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
import distributed

from breakline.adaptive.cluster.channel import (
    Channel,
    Claim,
    Done,
    LateFault,
    Reserve,
    Settle,
    open_channel,
)
from breakline.adaptive.cluster.client import own_client
from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome, trace_from_json, trace_to_json
from breakline.adaptive.core.trace import Change
from breakline.adaptive.engine.query import Arena, Job, Runner, in_process
from breakline.adaptive.errors import ConfigError, Halt, explain
from breakline.adaptive.models.model import Model, Receipt, Role
from breakline.adaptive.parts import redactor_of
from breakline.adaptive.text.keys import Redactor

THREAD_NAME = "breakline host"

_TASK_SECONDS = 1.0  # Dask spends some milliseconds on a task, so short queries share one
_LULL_SECONDS = 0.02
_LOOK_SECONDS = 1.0
_CONNECT_SECONDS = 60.0  # a busy target may hold up the loop

_hosts: dict[tuple[str, str], "_Host"] = {}  # all that tasks share is their process
_hosts_lock = threading.Lock()


def run_batch(worker: Any, driver: str, driver_version: str) -> None:
    """The body of a Dask task. It gives up its slot once its queries are only waiting."""
    with _hosts_lock:
        if (host := _hosts.get((worker.id, driver))) is None:
            host = _hosts[worker.id, driver] = _Host(worker, driver, driver_version)
    task = worker.get_current_task()
    if not host.loaded.is_set():
        host.tell({"delayed": task})
        host.wait_for(host.loaded)
    done, used = host.start(task), time.process_time()
    while not done.wait(_LULL_SECONDS) and host.thread.is_alive():
        before, used = used, time.process_time()
        if used - before < _LULL_SECONDS / 2:
            distributed.secede()
            break
    host.wait_for(done)


class _Host:
    """Runs queries on a thread and a loop of its own, so that a busy target never stalls Dask's.

    It is the `Meter` of their model calls.
    """

    _channel: Channel

    def __init__(self, worker: Any, driver: str, driver_version: str) -> None:
        self._worker, self._driver, self._driver_version = worker, driver, driver_version
        self.tell = partial(worker.log_event, f"breakline-{driver}")
        self.loaded = threading.Event()
        self._redact = Redactor()
        self._requests = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._tasks: asyncio.Queue[tuple[str, threading.Event]] = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self._live, name=THREAD_NAME, daemon=True)
        self.thread.start()

    def start(self, task: str) -> threading.Event:
        done = threading.Event()
        with suppress(RuntimeError):  # the loop has just ended
            self._loop.call_soon_threadsafe(self._tasks.put_nowait, (task, done))
        return done

    def wait_for(self, event: threading.Event) -> None:
        while self.thread.is_alive() and not event.wait(_LOOK_SECONDS):
            pass

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        request = next(self._requests)
        try:
            refusal = await self._ask(Reserve(request, role, model, worst))
        except asyncio.CancelledError:
            await self.settle(request, Receipt(Usage()))
            raise
        if refusal is not None:
            raise refusal
        return request

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        self._channel.send(Settle(ticket, receipt))

    def _report(self, row: int, message: str) -> None:
        self._channel.send(LateFault(row, self._redact.message(message)))

    def _live(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except (Exception, SystemExit) as error:
            self.tell({"unfit": self._redact.message(explain(error))})
        finally:
            with _hosts_lock:
                del _hosts[self._worker.id, self._driver]

    async def _serve(self) -> None:
        if (own := version("breakline")) != self._driver_version:
            raise ConfigError(f"it has breakline {own}, and the driver has {self._driver_version}")
        worker, name = self._worker, f"breakline-{uuid.uuid4().hex}"
        try:
            async with (
                own_client(worker.scheduler.address, worker.security, _CONNECT_SECONDS) as client,
                open_channel(client, f"{name}-down", f"{name}-up") as self._channel,
                anyio.create_task_group() as group,
            ):
                self.tell({"joined": name})
                group.start_soon(self._leave_if_abandoned, client, group.cancel_scope)
                messages = aiter(self._channel)
                if arena := await anext(messages, None):
                    await self._host(arena, messages)
                group.cancel_scope.cancel()
        except* OSError:  # the next task connects again
            self.tell({"left": name})

    async def _host(self, packed: bytes, answers: AsyncIterator[Any]) -> None:
        async with AsyncExitStack() as stack:
            try:
                arena: Arena = pickle.loads(packed)
                self._redact = redactor_of(arena.target, *arena.defenses, arena.suite.backend)
                runner = await stack.enter_async_context(in_process(arena, self, self._report))
            except (Exception, SystemExit) as error:  # an OSError here is not the connection's
                raise ConfigError(explain(error)) from None
            self.tell({"loaded": True})
            self.loaded.set()
            async with anyio.create_task_group() as group:
                group.start_soon(self._accept_tasks, runner)
                async for request, value in answers:
                    if (answer := self._answers.get(request)) and not answer.done():
                        answer.set_result(value)
                group.cancel_scope.cancel()

    async def _leave_if_abandoned(self, client: Any, scope: anyio.CancelScope) -> None:
        """The scheduler's log says when a driver has gone, even one that was killed."""
        while self._worker.status.name not in ("closing", "closed"):
            events = await client.get_events(self._driver)
            if any(event.get("action") == "remove-client" for _, event in events):
                break
            await anyio.sleep(_LOOK_SECONDS)
        scope.cancel()

    async def _accept_tasks(self, runner: Runner) -> None:
        async def query(number: int, job: Job) -> None:
            self._channel.send(Done(number, _without_keys(await runner(job), self._redact)))

        async def batch(task: str, done: threading.Event) -> None:
            key: str | None = task
            until = anyio.current_time() + _TASK_SECONDS
            try:
                while jobs := await self._ask(Claim(next(self._requests), key)):
                    async with anyio.create_task_group() as queries:
                        for number, job in jobs.items():
                            queries.start_soon(query, number, job)
                    if anyio.current_time() > until:
                        break
                    key = None
            finally:
                done.set()

        async with anyio.create_task_group() as batches:
            while True:
                batches.start_soon(batch, *await self._tasks.get())

    async def _ask(self, message: Claim | Reserve) -> Any:
        self._channel.send(message)
        answer = self._answers[message.request] = self._loop.create_future()
        try:
            return await answer
        finally:
            del self._answers[message.request]


def _without_keys(outcome: Outcome, redact: Redactor) -> Outcome:
    """The driver does not know this worker's keys, so it could not keep them out of the store."""
    seen = [trace_to_json(outcome.trace), list(map(asdict, outcome.changes))]
    if (clean := redact.json(seen, output=True)) != json.dumps(seen):
        trace, changes = json.loads(clean)
        outcome = replace(
            outcome, trace=trace_from_json(trace), changes=tuple(Change(**c) for c in changes)
        )
    return replace(
        outcome,
        error=outcome.error and redact.message(outcome.error),
        harness_fault=outcome.harness_fault and redact.message(outcome.harness_fault),
        halt=outcome.halt and Halt(outcome.halt.reason, redact.message(outcome.halt.detail)),
    )
