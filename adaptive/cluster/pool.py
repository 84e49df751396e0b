"""Spreads queries over the workers that there are, as they come and go."""

import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from breakline.adaptive.cluster.link import Link
from breakline.adaptive.cluster.messages import Comm
from breakline.adaptive.cluster.shipping import pack
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.query import Arena, Job, Runner
from breakline.adaptive.errors import ConfigError, Halt, explain
from breakline.adaptive.models.model import Meter
from breakline.adaptive.text.display import one_line

PATIENCE_SECONDS = 120.0
"""How long a run waits with no worker at all."""

_LOOK_SECONDS = 0.25
_CLOSING_SECONDS = 5.0

_log = logging.getLogger("breakline")


class Cluster(Protocol):
    expected: int
    """How many workers to wait for before the first query."""
    shares_environment: bool
    """Whether workers already have the driver's keys."""

    async def workers(self) -> Collection[str]:
        """Their addresses now. Raises `OSError` if the scheduler is gone."""

    async def dial(self, worker: str) -> Comm:
        """Raises `OSError` if the worker is gone, and anything else if it cannot run breakline."""


@asynccontextmanager
async def on_workers(
    open_cluster: Callable[[], AbstractAsyncContextManager[Cluster]], arena: Arena, meter: Meter
) -> AsyncIterator[Runner]:
    async with open_cluster() as cluster:
        pool = _Pool(cluster, pack(arena, keys_allowed=cluster.shares_environment), meter)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(pool.watch, group)
                try:
                    await pool.start()
                    yield pool.run
                finally:
                    await pool.close()
                    group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:  # a task group wraps even a single error
            raise errors.exceptions[0] from None


class _Pool:
    def __init__(self, cluster: Cluster, arena: bytes, meter: Meter) -> None:
        self._cluster = cluster
        self._arena = arena
        self._meter = meter
        self._links: dict[str, Link] = {}
        self._unfit: dict[str, str] = {}
        self._outage: str | None = None
        self._started = self._closing = False
        self._changed = anyio.Event()
        self._losses: Counter[tuple[Case, str | None]] = Counter()
        self._quarantine = anyio.Lock()

    async def start(self) -> None:
        """Every worker that is there must load the campaign before anything is spent."""

        def all_ready() -> bool:
            return len(self._ready()) >= max(len(self._links), self._cluster.expected)

        await self._wait(lambda: bool(self._unfit or self._outage) or all_ready())
        for address, why in self._unfit.items():
            raise ConfigError(
                f"The worker at {address} cannot load this campaign: {why}\nEach worker needs this "
                "version of breakline, and must be able to import the suite, target and defenses."
            )
        if not self._ready():
            raise ConfigError(f"{self._no_worker()} Start one, then run this again.")
        self._started = True

    async def run(self, job: Job) -> Outcome:
        """Queries that were lost twice take turns, so one that kills its worker fails alone."""
        key = job.case, job.payload
        async with self._quarantine if self._losses[key] > 1 else nullcontext():
            await self._wait(lambda: bool(self._outage or self._ready()))
            if not (ready := self._ready()):
                self._outage = self._no_worker()
                return Outcome("cut_short", error=self._outage, halt=Halt("outage", self._outage))
            outcome = await min(ready, key=lambda link: link.load).run(job)
        if outcome.lost:
            self._losses[key] += 1
        return outcome

    async def watch(self, group: TaskGroup) -> None:
        """Link to each worker that joins, and give up each that the scheduler has given up."""
        while not self._closing:
            try:
                present = set(await self._cluster.workers())
            except OSError as error:
                self._outage = f"The Dask cluster is out of reach ({explain(error)})."
                return self._announce()
            for address in self._links.keys() - present:
                self._links[address].scope.cancel()
            for address in present - self._links.keys() - self._unfit.keys():
                self._links[address] = Link(self._meter, self._announce)
                group.start_soon(self._keep, address)
            await anyio.sleep(_LOOK_SECONDS)

    async def close(self) -> None:
        self._closing = True
        for link in self._links.values():
            if link.ready:
                link.close()
            else:
                link.scope.cancel()
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            await self._wait(lambda: not self._links)

    async def _keep(self, address: str) -> None:
        link = self._links[address]
        try:
            with link.scope:
                if comm := await self._dial(address, link):
                    await link.serve(comm, self._arena)
        finally:
            del self._links[address]
            self._announce()
        if link.failure is not None:
            self._unfit[address] = link.failure
        if self._started and not self._closing:
            why = f"is left out: {one_line(link.failure, 400)}" if link.failure else "was lost."
            _log.warning("The worker at %s %s", one_line(address), why)

    async def _dial(self, address: str, link: Link) -> Comm | None:
        try:
            return await self._cluster.dial(address)
        except OSError:
            return None
        except Exception as error:
            link.failure = explain(error)
            return None

    def _ready(self) -> list[Link]:
        return [link for link in self._links.values() if link.ready]

    def _no_worker(self) -> str:
        return self._outage or f"The cluster had no worker ready for {PATIENCE_SECONDS:g} seconds."

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _wait(self, until: Callable[[], bool]) -> None:
        if until():
            return
        with anyio.move_on_after(PATIENCE_SECONDS):
            while not until():
                await self._changed.wait()
