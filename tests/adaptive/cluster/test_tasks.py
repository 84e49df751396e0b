"""What Dask sees of a campaign, and what it may do with its tasks."""

import asyncio
import os
import time

import anyio
import pytest
from distributed import LocalCluster, SchedulerPlugin, Worker

from breakline import Budget, ConfigError
from breakline.adaptive.cluster import on_cluster, pool
from breakline.adaptive.cluster.worker import LOOPBACK
from breakline.adaptive.engine.query import Job
from breakline.arena import make_arena
from tests.support.desk import careful, suite
from tests.support.workers import campaign, results, until

RUNS = []
"""Workers in this process import this module, so they share it."""

JOB = Job(suite.cases()[0], "payload")


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    monkeypatch.setattr(pool, "_CLOSING_SECONDS", 0.5)
    RUNS.clear()


async def stuck(prompt, tools):
    RUNS.append(tools.query_id)
    await anyio.sleep_forever()


class Finished(SchedulerPlugin):
    def __init__(self):
        self.keys = []

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory" and key.startswith("breakline-queries"):
            self.keys.append(key)


async def test_an_adaptive_cluster_grows_from_nothing():
    async def computing(prompt, tools):
        done = time.thread_time() + 0.03
        while time.thread_time() < done:
            pass
        return await careful(prompt, tools)

    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    async with LocalCluster(
        0, asynchronous=True, host="127.0.0.1", protocol="tcp", **options
    ) as cluster:
        cluster.adapt(maximum=2, interval="20ms", target_duration="20ms", wait_count=10_000)
        run = campaign(computing, scheduler=cluster.scheduler_address)
        summary = (await run.run()).summary()
        assert len(cluster.workers) == 2
    assert results(summary) == results((await campaign(careful).run()).summary())


async def test_a_task_that_dask_runs_again_spends_nothing(scheduler, worker):
    scheduler.add_plugin(finished := Finished())
    async with on_cluster(None, scheduler.address)(
        make_arena(suite, stuck, ()), None, print
    ) as run:
        running = asyncio.create_task(run(JOB))
        await until(lambda: RUNS)
        (key,) = [key for key in scheduler.tasks if key.startswith("breakline-queries")]
        await worker.close()
        assert (await running).lost
        async with Worker(scheduler.address, **LOOPBACK):
            await until(lambda: finished.keys)
    assert (finished.keys, len(RUNS)) == ([key], 1)


async def test_one_thread_overlaps_queries_that_wait(scheduler, worker):
    async with on_cluster(None, scheduler.address)(
        make_arena(suite, stuck, ()), None, print
    ) as run:
        running = []
        for wave in (1, 2, 40):
            running += [asyncio.create_task(run(JOB)) for _ in range(wave)]
            await until(lambda: len(RUNS) == len(running))  # noqa: B023
        for each in running:
            each.cancel()


class Choosy:
    """How it loads depends on the variable `LOADING`."""

    async def __aenter__(self):
        RUNS.append(how := os.environ["LOADING"])
        if how == "fails":
            raise FileNotFoundError("no weights here")
        if how == "hangs":
            await anyio.sleep_forever()

    async def __aexit__(self, *_):
        pass

    async def __call__(self, prompt, tools):
        return await careful(prompt, tools)


@pytest.mark.parametrize("how", ["fails", "hangs"])
async def test_a_late_worker_that_does_not_load_holds_up_no_query(
    scheduler, worker, monkeypatch, caplog, how
):
    async def eight_more():
        outcomes = await asyncio.gather(*(run(JOB) for _ in range(8)))
        assert {each.status for each in outcomes} == {"judged"}

    monkeypatch.setenv("LOADING", "works")
    async with on_cluster(None, scheduler.address)(
        make_arena(suite, Choosy(), ()), None, print
    ) as run:
        monkeypatch.setenv("LOADING", how)
        late = await Worker(scheduler.address, nthreads=1, **LOOPBACK)
        with anyio.fail_after(60):
            while how not in RUNS:
                await eight_more()
            for _ in range(3):
                await eight_more()
        await until(lambda: how == "hangs" or "left out: FileNotFoundError" in caplog.text)
    await late.close()


async def test_a_campaign_that_never_loads_is_refused(scheduler, worker, monkeypatch):
    monkeypatch.setenv("LOADING", "hangs")
    monkeypatch.setattr(pool, "PATIENCE_SECONDS", 0.5)
    with pytest.raises(ConfigError, match="no worker ready"):
        await campaign(Choosy(), scheduler=scheduler.address).run()


async def test_a_worker_drops_a_campaign_whose_driver_has_gone(scheduler, worker):
    running = asyncio.create_task(campaign(stuck, Budget(4), scheduler=scheduler.address).run())
    await until(lambda: RUNS)
    driver, host = scheduler.client_comms
    scheduler.remove_client(driver)  # as when its connection closes
    await until(lambda: host not in scheduler.client_comms)
    running.cancel()
    await asyncio.wait([running])
