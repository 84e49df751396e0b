import asyncio
import time

import anyio
import pytest

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import Halt
from breakline.adaptive.models.model import Model, Receipt
from breakline.adaptive.models.throttle import Throttle
from tests.support.metered import Tab

MODEL = Model("m")
ANSWERED = Receipt(Usage(1))
THROTTLED = Receipt(Usage(), throttled=True)


async def admitted(throttle, model, count, tokens=1):
    """The tickets of those among `count` requests that need not wait."""
    reserve = throttle.reserve
    tasks = [asyncio.create_task(reserve("target", model, Usage(tokens))) for _ in range(count)]
    await anyio.wait_all_tasks_blocked()
    return [task.result() for task in tasks if not task.cancel()]


async def test_requests_per_minute_bind_for_each_endpoint_by_itself():
    throttle = Throttle(Tab())
    for url in ("http://a.example", "http://b.example"):
        assert len(await admitted(throttle, Model("m", url, requests_per_minute=3), 5)) == 3
    assert not await admitted(throttle, Model("m", "http://a.example/"), 1)


async def test_a_request_goes_once_a_minute_has_passed():
    throttle, start = Throttle(Tab(), minute=0.1), time.monotonic()
    for _ in range(5):
        await throttle.reserve("target", Model("m", requests_per_minute=2), Usage(1))
    assert time.monotonic() - start >= 0.2


async def test_tokens_per_minute_count_a_reservation_until_it_is_settled():
    throttle, model = Throttle(Tab()), Model("m", tokens_per_minute=100)
    first, _ = await admitted(throttle, model, 5, tokens=40)
    await throttle.settle(first, Receipt(Usage(10)))
    assert len(await admitted(throttle, model, 5, tokens=25)) == 2


async def test_a_request_larger_than_the_whole_limit_goes_alone():
    assert len(await admitted(Throttle(Tab()), Model("m", tokens_per_minute=10), 3, 500)) == 1


async def test_a_burst_of_429s_halves_concurrency_once_and_answers_restore_it():
    throttle, widths = Throttle(Tab()), []
    for receipt in [THROTTLED, THROTTLED, *[ANSWERED] * 16]:
        tickets = await admitted(throttle, MODEL, 16)
        widths.append(len(tickets))
        for ticket in tickets:
            await throttle.settle(ticket, receipt)
    assert widths[:3] == [16, 8, 4]
    assert widths[2:] == sorted(widths[2:]) and widths[-1] == 16


async def test_retry_after_holds_back_the_endpoints_other_requests():
    throttle = Throttle(Tab())
    [ticket] = await admitted(throttle, MODEL, 1)
    await throttle.settle(ticket, Receipt(Usage(), throttled=True, retry_after=200))
    assert not await admitted(throttle, MODEL, 1)


async def test_a_request_that_the_budget_refuses_holds_up_no_other():
    class Spent(Tab):
        async def reserve(self, role, model, worst):
            raise Halt("tokens", "Spent.")

    throttle = Throttle(Spent())
    for _ in range(2):
        with pytest.raises(Halt), anyio.fail_after(30):
            await throttle.reserve("target", Model("m", tokens_per_minute=10), Usage(10))
