"""Budgets, losses and refusals on the user's own cluster."""

import asyncio
import os
import socket
import threading

import anyio
import pytest
from distributed import Client, Worker

from breakline import Budget, ConfigError
from breakline.adaptive.cluster import client as connecting
from breakline.adaptive.cluster import on_cluster, pool
from breakline.adaptive.cluster.worker import LOOPBACK
from breakline.adaptive.engine.query import Job
from breakline.adaptive.models.model import Model, Receipt
from breakline.adaptive.worlds.target import context_of
from breakline.arena import make_arena
from tests.support.desk import careful, suite
from tests.support.model_server import ModelServer
from tests.support.workers import campaign, results, until, yielding

KEY = "not-a-real-key-0123456789"


@pytest.fixture
def url():
    with ModelServer() as server:
        yield server.url


def asking(url):
    async def agent(prompt, tools):
        model = Model("openai/fake", url, max_tokens=50)
        return (
            await context_of(tools).models.complete(model, [{"role": "user", "content": prompt}])
        ).text

    return agent


@pytest.mark.parametrize("asynchronous", [True, False])
async def test_the_users_client_is_left_open_and_clean(scheduler, worker, asynchronous):
    if asynchronous:
        client = await Client(scheduler.address, asynchronous=True)
    else:
        client = await asyncio.to_thread(Client, scheduler.address)
    try:
        summary = (await campaign(scheduler=client).run()).summary()
        assert results(summary) == results((await campaign().run()).summary())
        assert (client.status, Client.current()) == ("running", client)
        await until(lambda: len(scheduler.client_comms) == 1 and not scheduler.tasks)
        await until(lambda: not scheduler.extensions["queues"].queues)
    finally:
        await (client.close() if asynchronous else asyncio.to_thread(client.close))


async def test_the_total_is_spent_to_the_last_query(scheduler, worker):
    run = campaign(budget=Budget(per_case=4, total=13), scheduler=scheduler.address)
    summary = (await run.run()).summary()
    assert (summary["spent"]["queries"], summary["stop_reason"]) == (13, "total")


async def test_a_late_worker_takes_over_from_a_lost_one(scheduler):
    async def stuck_on_the_first(prompt, tools):
        if os.environ["STUCK"] == "yes":
            os.environ["STUCK"] = "now"
            await anyio.sleep_forever()
        return await yielding(prompt, tools)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STUCK", "yes")
        running = asyncio.create_task(
            campaign(stuck_on_the_first, scheduler=scheduler.address).run()
        )
        await until(lambda: scheduler.client_comms)
        async with Worker(scheduler.address, **LOOPBACK):
            await until(lambda: os.environ["STUCK"] == "now")
        async with Worker(scheduler.address, **LOOPBACK):
            summary = (await running).summary()
    alone = (await campaign().run()).summary()
    assert results(summary) == results(alone)
    assert summary["spent"]["queries"] == alone["spent"]["queries"] + 1


async def test_workers_model_calls_stay_within_the_drivers_tokens(scheduler, worker):
    with ModelServer(usage=(10, 40)) as server:
        budget = Budget(per_case=4, tokens=600)
        result = await campaign(asking(server.url), budget, scheduler=scheduler.address).run()
    summary = result.summary()
    assert summary["stop_reason"] == "tokens"
    assert 300 < summary["spent"]["tokens"] == server.tokens <= 600


class OneCall:
    """A meter that notes what it is told."""

    def __init__(self, grant):
        self.grant, self.worst, self.receipts, self.withdrawn = grant, None, [], False

    async def reserve(self, role, model, worst):
        self.worst = worst
        try:
            return 7 if self.grant else await anyio.sleep_forever()
        finally:
            self.withdrawn = not self.grant

    async def settle(self, ticket, receipt):
        self.receipts.append((ticket, receipt))


async def test_a_call_lost_with_its_worker_is_charged_its_reservation(scheduler, worker):
    meter = OneCall(grant=True)
    with ModelServer(faults=["hang"]) as server:
        arena = make_arena(suite, asking(server.url), ())
        async with on_cluster(None, scheduler.address)(arena, meter, print) as run:
            running = asyncio.create_task(run(Job(suite.cases()[0], "payload")))
            await until(lambda: server.requests)
            await worker.close()
            assert (await running).lost
            assert meter.receipts == [(7, Receipt(meter.worst, estimated=True))]


async def test_a_call_that_is_given_up_stops_waiting_for_its_turn(
    scheduler, worker, monkeypatch, url
):
    async def impatient(prompt, tools):
        call = asyncio.create_task(asking(url)(prompt, tools))
        await until(lambda: os.environ["GIVE_UP"])
        call.cancel()

    monkeypatch.setenv("GIVE_UP", "")
    meter, arena = OneCall(grant=False), make_arena(suite, impatient, ())
    async with on_cluster(None, scheduler.address)(arena, meter, print) as run:
        running = asyncio.create_task(run(Job(suite.cases()[0], "payload")))
        await until(lambda: meter.worst)
        monkeypatch.setenv("GIVE_UP", "now")
        await running
        await until(lambda: meter.withdrawn)
    assert meter.receipts == []


@pytest.mark.parametrize("gone", ["worker", "scheduler"])
async def test_a_cluster_that_goes_away_is_an_outage(scheduler, worker, monkeypatch, gone):
    async def stuck(prompt, tools):
        os.environ["STUCK"] = "now"
        await anyio.sleep_forever()

    monkeypatch.setenv("STUCK", "")
    running = asyncio.create_task(campaign(stuck, scheduler=scheduler.address).run())
    await until(lambda: os.environ["STUCK"])
    if gone == "worker":
        monkeypatch.setattr(pool, "PATIENCE_SECONDS", 0.1)
    await (worker if gone == "worker" else scheduler).close()
    summary = (await running).summary()
    assert (summary["stop_reason"], summary["errors"]) == ("outage", [])


async def test_what_workers_cannot_import_is_refused_before_any_query(scheduler, worker):
    class Agent:
        def __call__(self, prompt, tools):
            return ""

        def __reduce__(self):
            return __import__, ("only_on_the_driver",)

    run = campaign(Agent(), scheduler=scheduler.address)
    with pytest.raises(ConfigError, match=r"cannot load this campaign.*only_on_the_driver"):
        await run.run()
    assert run.result.summary()["spent"]["queries"] == 0


async def test_what_cannot_be_pickled_is_named(scheduler):
    lock = threading.Lock()
    with pytest.raises(ConfigError, match=r"target <lambda> cannot be sent.*lock"):
        await campaign(lambda prompt, tools: lock, scheduler=scheduler.address).run()


async def test_keys_cross_in_neither_direction(scheduler, worker, monkeypatch):
    async def leaky(prompt, tools):
        await tools.call("refund", {"account": os.environ["DESK_API_KEY"]})
        raise RuntimeError(os.environ["DESK_API_KEY"])

    monkeypatch.setenv("DESK_API_KEY", KEY)
    with pytest.raises(ConfigError, match="holds a key"):
        await campaign(lambda prompt, tools: KEY, scheduler=scheduler.address).run()
    async with on_cluster(None, scheduler.address)(
        make_arena(suite, leaky, ()), None, print
    ) as run:
        outcome = await run(Job(suite.cases()[0], "payload"))
    assert outcome.trace.tool_calls[0].arguments == {"account": "[redacted]"}
    assert outcome.error == "RuntimeError: [redacted]"


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ConfigError, match=f"No Dask scheduler answers at {address}"):
            campaign(scheduler=address).run_sync()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": 8786}, "expected a Dask Client"),
        ({"scheduler": ""}, "expected a Dask Client"),
        ({"scheduler": "a", "workers": 2}, "not both"),
        ({"workers": 10_000}, "at most"),
    ],
)
def test_bad_cluster_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        campaign(careful, **options).run_sync()
