"""A cluster on this machine: a scheduler in the driver's loop, and a process for each worker."""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import dask.config
import distributed
from distributed.utils import silence_logging_cmgr

from breakline.adaptive.cluster.client import CONNECT_SECONDS, Cluster, own_client
from breakline.adaptive.cluster.worker import BARE, LOOPBACK


@asynccontextmanager
async def local_cluster(size: int) -> AsyncIterator[Cluster]:
    """Dask's own LocalCluster would run the user's script again in every worker.

    Whoever can reach a scheduler or a worker can run code on it. So every connection must show a
    certificate that is made for this cluster alone, and that workers get on their standard input.
    """
    security = distributed.Security.temporary()
    processes: list[subprocess.Popen[bytes]] = []

    def tend() -> None:
        for process in [each for each in processes if each.poll() is not None]:
            processes.remove(process)
            _end(process)
        while len(processes) < size:
            processes.append(_start(scheduler.address, security))

    async with AsyncExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        with dask.config.set(BARE):
            scheduler = distributed.Scheduler(protocol="tls", security=security, **LOOPBACK)
            stack.push_async_callback(_close, scheduler)
            await scheduler
        async with own_client(scheduler.address, security, CONNECT_SECONDS) as client:
            try:
                yield Cluster(client, size, tend)
            finally:
                for process in processes:
                    _end(process)


def _start(scheduler: str, security: Any) -> subprocess.Popen[bytes]:
    """A worker imports from where the driver does, and prints to standard error."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "breakline.adaptive.cluster.worker", scheduler],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=2,
        bufsize=0,
        start_new_session=True,  # Ctrl-C is the driver's to handle
    )
    assert process.stdin is not None
    with suppress(OSError):  # it has died already, and will be replaced
        process.stdin.write(pickle.dumps(security))
    return process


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
