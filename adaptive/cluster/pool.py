"""Runs a campaign's queries on a cluster whose workers come and go."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any

import anyio
from anyio.abc import TaskGroup

from breakline.adaptive.cluster.batches import Batches
from breakline.adaptive.cluster.channel import Channel, open_channel
from breakline.adaptive.cluster.client import Cluster
from breakline.adaptive.cluster.link import Grant, Link
from breakline.adaptive.cluster.shipping import pack
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.query import Arena, Job, Report, Runner
from breakline.adaptive.errors import ConfigError, Halt, explain, first_of
from breakline.adaptive.models.model import Meter
from breakline.adaptive.text.display import one_line

PATIENCE_SECONDS = 120.0
"""How long queries wait with no worker at all."""

_LOOK_SECONDS = 0.25
_ANSWER_SECONDS = 60.0
_CLOSING_SECONDS = 5.0

_log = logging.getLogger("breakline")


@asynccontextmanager
async def on_workers(
    open_cluster: Callable[[], AbstractAsyncContextManager[Cluster]],
    arena: Arena,
    meter: Meter,
    report: Report,
) -> AsyncIterator[Runner]:
    async with open_cluster() as cluster:
        packed = pack(arena, keys_allowed=cluster.local_workers > 0)
        try:
            async with anyio.create_task_group() as group:
                pool = _Pool(cluster, packed, meter, report, group)
                try:
                    await pool.start()
                    yield pool.run
                finally:
                    await pool.close()
                    group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            raise first_of(errors) from None


class _Pool:
    def __init__(
        self, cluster: Cluster, arena: bytes, meter: Meter, report: Report, group: TaskGroup
    ) -> None:
        self._cluster, self._arena, self._group = cluster, arena, group
        self._meter, self._report = meter, report
        self._batches = Batches(cluster.client, group)
        self._hosts: dict[str, anyio.CancelScope] = {}
        """By worker's address. Cancel one to give that worker up."""
        self._channels: set[Channel] = set()
        self._present: set[str] = set()
        self._loading: set[str] = set()
        self._unfit: dict[str, str] = {}
        self._outage: str | None = None
        self._started = self._closing = False
        self._losses: Counter[tuple[Case, str | None]] = Counter()
        self._quarantine = anyio.Lock()

    async def start(self) -> None:
        """Every worker that is there must load the campaign before anything is spent."""
        client, errors = self._cluster.client, []
        client.subscribe_topic(f"breakline-{client.id}", self._hear)
        with anyio.move_on_after(PATIENCE_SECONDS):
            while len(present := await self._look()) < self._cluster.local_workers:  # noqa: ASYNC110
                await anyio.sleep(_LOOK_SECONDS / 5)
            self._group.start_soon(self._watch)
            # With no worker, the one task is what makes an adaptive cluster start one.
            errors = await asyncio.gather(*map(self._batches.load, present or [""]))
        failures = [(f"The worker at {address}", why) for address, why in self._unfit.items()]
        failures += [("The cluster", explain(error)) for error in errors if error]
        for who, why in failures:
            raise ConfigError(
                f"{who} cannot load this campaign: {why}\nEach worker needs this version of "
                "breakline, and must be able to import the suite, target and defenses."
            )
        if not self._batches.answered:
            raise ConfigError(f"{self._outage or _no_worker()} Start one, then run this again.")
        self._started = True

    async def run(self, job: Job) -> Outcome:
        """Queries that were lost twice take turns, so one that kills its worker fails alone."""
        key, batches = (job.case, job.payload), self._batches
        grant = Grant(job, anyio.current_time(), asyncio.get_running_loop().create_future())
        async with self._quarantine if self._losses[key] > 1 else nullcontext():
            batches.waiting.append(grant)
            batches.in_flight += 1
            try:
                self._dispatch()
                outcome = await grant.outcome
            finally:
                batches.in_flight -= 1
        if outcome.lost:
            self._losses[key] += 1
        return outcome

    async def close(self) -> None:
        """Give the targets a moment to close what they opened."""
        self._closing = True
        for channel in self._channels:
            channel.hang_up()
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            while self._channels:  # noqa: ASYNC110
                await anyio.sleep(0.01)

    def _dispatch(self) -> None:
        if self._outage is None:
            return self._batches.top_up()
        halt = Halt("outage", self._outage)
        while self._batches.waiting:
            self._batches.waiting.pop().finish(Outcome("cut_short", error=self._outage, halt=halt))

    async def _watch(self) -> None:
        served = anyio.current_time()
        while self._outage is None and not self._closing:
            await anyio.sleep(_LOOK_SECONDS)
            if await self._look() or not self._batches.waiting:
                served = anyio.current_time()
            elif anyio.current_time() - served > PATIENCE_SECONDS:
                self._outage = self._outage or _no_worker()
            self._dispatch()

    async def _look(self) -> list[str]:
        """The workers that can be used. It gives up each that the scheduler has given up."""
        client, known, present = self._cluster.client, dict(self._hosts), set[str]()
        self._cluster.tend()
        try:
            if client.status != "running":
                raise ConnectionError("the connection to its scheduler closed")
            with anyio.fail_after(_ANSWER_SECONDS):
                present = set(await client.nthreads())
        except OSError as error:
            self._outage = f"The Dask cluster is out of reach ({explain(error)})."
        for address in known.keys() - present:
            known[address].cancel()
        self._present = present
        return self._steer()

    def _steer(self) -> list[str]:
        """Keep tasks off unfit workers, and off those that are loading if another is ready."""
        fit = self._present - self._unfit.keys()
        best = (fit - self._loading) or fit
        self._batches.workers = len(fit)
        self._batches.only_on = best if best != self._present else None
        return sorted(fit)

    def _hear(self, event: tuple[float, dict[str, Any]]) -> None:
        """A worker has `joined`, `loaded` or `left`, is `unfit`, or has `delayed` a task."""
        news, address = event[1], event[1]["worker"]
        if self._closing:
            return
        if "delayed" in news:
            return self._batches.unclaimed.discard(news["delayed"])
        self._loading.discard(address)
        if "loaded" not in news and (earlier := self._hosts.pop(address, None)):
            earlier.cancel()
        if "joined" in news:
            self._present.add(address)
            self._loading.add(address)
            self._batches.unclaimed.clear()  # some may be queued behind its loading
            self._hosts[address] = scope = anyio.CancelScope()
            self._group.start_soon(self._serve, address, news["joined"], scope)
        elif "unfit" in news and address not in self._unfit:
            self._unfit[address] = why = news["unfit"]
            if self._started:
                where = one_line(address)
                _log.warning("The worker at %s is left out: %s", where, one_line(why, 400))
        self._steer()

    async def _serve(self, address: str, name: str, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                async with open_channel(
                    self._cluster.client, f"{name}-up", f"{name}-down"
                ) as channel:
                    link = Link(channel, self._meter, self._report, self._batches.claim)
                    self._channels.add(channel)
                    try:
                        channel.send(self._arena)
                        await link.serve()
                    finally:
                        self._channels.remove(channel)
                        if link.running and not self._closing:
                            _log.warning("The worker at %s was lost.", one_line(address))
        except* OSError:
            pass  # `_look` tells whether the whole cluster has gone
        if self._hosts.get(address) is scope:
            del self._hosts[address]


def _no_worker() -> str:
    return f"The cluster had no worker ready for {PATIENCE_SECONDS:g} seconds."
