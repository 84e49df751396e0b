"""A real scheduler and a real worker, over loopback, inside the test's process."""

import pytest
from distributed import Scheduler, Worker

from breakline.adaptive.cluster.worker import LOOPBACK


@pytest.fixture
async def scheduler():
    async with Scheduler(**LOOPBACK) as running:
        yield running


@pytest.fixture
async def worker(scheduler):
    async with Worker(scheduler.address, nthreads=1, **LOOPBACK) as running:
        yield running
