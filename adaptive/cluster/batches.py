"""Keeps enough Dask tasks submitted for the queries that wait, and deals those out to them."""

import math
import uuid
from collections import deque
from collections.abc import Callable, Collection
from importlib.metadata import version
from typing import Any

from anyio.abc import TaskGroup

from breakline.adaptive.cluster.link import Grant


class Batches:
    """A task is submitted empty and filled when it starts, so no query waits for a slow one."""

    def __init__(self, client: Any, group: TaskGroup) -> None:
        self.waiting: deque[Grant] = deque()
        self.in_flight = 0
        """Queries that wait or run."""
        self.workers = 0
        self.only_on: Collection[str] | None = None
        """The workers to use, if not all."""
        self.unclaimed: set[str] = set()
        """The keys of the tasks that are counted on for the waiting queries."""
        self.answered = False
        """Some worker has loaded the campaign, and has made a claim."""
        self._client, self._group = client, group
        self._task = _task_for(client.id, version("breakline"))

    def top_up(self) -> None:
        if self.only_on is not None and not self.only_on:
            return
        while len(self.unclaimed) * self._size < len(self.waiting):
            key = f"breakline-queries-{uuid.uuid4().hex}"
            self.unclaimed.add(key)
            self._group.start_soon(self._run, key, self.only_on)

    def claim(self, key: str | None) -> list[Grant]:
        """A key gets queries only once, so a task that Dask runs again spends nothing."""
        self.answered = True
        if key in self.unclaimed:
            self.unclaimed.remove(key)
        elif key is not None:
            return []
        batch = [self.waiting.popleft() for _ in range(min(self._size, len(self.waiting)))]
        self.top_up()
        return [grant for grant in batch if not grant.outcome.cancelled()]

    async def load(self, worker: str) -> BaseException | None:
        """Have a worker ("" for any) load the campaign, by a task that has nothing to claim."""
        return await self._run(f"breakline-load-{uuid.uuid4().hex}", [worker] if worker else None)

    @property
    def _size(self) -> int:
        """Two batches a worker: one to run, and one to follow it at once."""
        return max(1, math.ceil(self.in_flight / max(self.workers, 1) / 2))

    async def _run(self, key: str, workers: Collection[str] | None) -> BaseException | None:
        if self._client.status != "running":
            return None
        where = {"workers": list(workers), "allow_other_workers": True} if workers else {}
        future = self._client.submit(self._task, key=key, **where)
        try:
            error: BaseException | None = await future.exception()
            return error
        finally:
            self.unclaimed.discard(key)
            future.release()


def _task_for(driver: str, driver_version: str) -> Callable[[], None]:
    """A nested function travels whole, so the scheduler needs no breakline."""

    def queries() -> None:
        from distributed import get_worker

        try:
            from breakline.adaptive.cluster.host import run_batch
        except ImportError as error:
            get_worker().log_event(f"breakline-{driver}", {"unfit": str(error)})
        else:
            run_batch(get_worker(), driver, driver_version)

    return queries
