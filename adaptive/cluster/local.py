"""A cluster on this machine: a scheduler in the driver's loop, and a process for each worker."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import dask.config
import distributed
from distributed.utils import silence_logging_cmgr

from breakline.adaptive.cluster.messages import Comm
from breakline.adaptive.cluster.remote import CONNECT_SECONDS, invite, open_stream, own_client
from breakline.adaptive.cluster.worker import BARE, LOOPBACK


@asynccontextmanager
async def local_cluster(size: int) -> AsyncIterator["_Local"]:
    async with AsyncExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        with dask.config.set(BARE):
            scheduler = distributed.Scheduler(**LOOPBACK)
            stack.push_async_callback(_close, scheduler)
            await scheduler
        client = await stack.enter_async_context(own_client(scheduler.address))
        cluster = _Local(scheduler, client, size)
        stack.callback(cluster.stop)
        yield cluster


class _Local:
    """Dask's own LocalCluster would run the user's script again in every worker."""

    shares_environment = True

    def __init__(self, scheduler: Any, client: Any, size: int) -> None:
        self.expected = size
        self._scheduler = scheduler
        self._client = client
        self._processes: list[subprocess.Popen[bytes]] = []

    async def workers(self) -> Collection[str]:
        """It also starts the workers, and replaces any that has died."""
        for process in [each for each in self._processes if each.poll() is not None]:
            self._processes.remove(process)
            _end(process)
        while len(self._processes) < self.expected:
            self._processes.append(_start(self._scheduler.address))
        return list(self._scheduler.workers)

    async def dial(self, worker: str) -> Comm:
        return await open_stream(self._client, worker, await invite(self._client, worker))

    def stop(self) -> None:
        for process in self._processes:
            _end(process)


def _start(scheduler: str) -> subprocess.Popen[bytes]:
    """A worker imports from where the driver does, and prints to standard error."""
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "breakline.adaptive.cluster.worker", scheduler],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=2,
        start_new_session=True,  # Ctrl-C is the driver's to handle
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    with process:
        process.kill()


async def _close(scheduler: Any) -> None:
    with anyio.move_on_after(CONNECT_SECONDS, shield=True):
        await scheduler.close()
