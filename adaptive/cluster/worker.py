"""The program of a local worker. It lives as long as the driver holds its standard input open."""

import asyncio
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import dask.config
import distributed

from breakline.adaptive.cluster.host import THREAD_NAME

LOOPBACK = MappingProxyType(
    {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
)
"""Dask always opens an HTTP port. With `BARE`, it serves nothing."""
BARE = MappingProxyType(
    {
        "distributed.scheduler.http.routes": (),
        "distributed.worker.http.routes": (),
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.active-memory-manager.start": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
    }
)
"""No pages, and little of Dask's housekeeping, which costs CPU."""

_TIDYING_SECONDS = 2.0


async def _work(scheduler: str, security: Any) -> None:
    async with distributed.Worker(
        scheduler, nthreads=1, memory_limit=0, protocol="tls", security=security, **LOOPBACK
    ) as worker:
        await worker.finished()


def _exit_with_driver(driver: int) -> None:
    os.read(driver, 1)
    _exit()


def _exit() -> None:
    """Give the target a moment to close what it opened, then take its processes along."""
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join(_TIDYING_SECONDS)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def _main(scheduler: str) -> None:
    security, driver = pickle.load(sys.stdin.buffer), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a target that reads its input must not hang
    threading.Thread(target=_exit_with_driver, args=[driver], daemon=True).start()
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set(BARE)
    with asyncio.Runner() as runner:
        runner.run(_work(scheduler, security))
        _exit()


if __name__ == "__main__":
    _main(sys.argv[1])
