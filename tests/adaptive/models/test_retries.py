import asyncio
import itertools
import time
from email.utils import formatdate

import pytest

from breakline import Halt
from breakline.adaptive.models import retries
from breakline.adaptive.models.retries import Breaker, Refused, Unavailable, retry_after


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


class Service:
    """Raises each of its failures in turn, and then answers."""

    def __init__(self, failures=()):
        self.failures, self.requests = iter(failures), 0

    async def __call__(self):
        self.requests += 1
        await asyncio.sleep(0)
        if failure := next(self.failures, None):
            raise failure
        return "answer"


def down():
    return Service(itertools.repeat(Unavailable("Down.", 503)))


@pytest.mark.parametrize(
    ("header", "seconds"), [("2.5", 2.5), ("-1", 0), ("inf", 0), ("soon", 0), (None, 60)]
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    header = header or formatdate(time.time() + 60, usegmt=True)
    assert retry_after({"retry-after": header}) == pytest.approx(seconds, rel=0.2)


async def test_a_request_has_its_retries_and_no_more():
    breaker, busy = Breaker("It", retries=2), Unavailable("Busy.", 503)
    assert await breaker.call(Service([busy] * 2)) == "answer"
    with pytest.raises(Unavailable):
        await breaker.call(service := Service([busy] * 3))
    assert service.requests == 3


async def test_callers_of_a_dead_endpoint_share_one_round_of_retries():
    breaker, service = Breaker("It", retries=4), down()
    ends = await asyncio.gather(*(breaker.call(service) for _ in range(20)), return_exceptions=True)
    assert {end.reason for end in ends} == {"outage"} and service.requests == 20 + 4


async def test_the_breaker_stays_closed_while_a_trivial_request_is_answered():
    breaker = Breaker("It", retries=1)
    for _ in range(10):
        with pytest.raises(Unavailable):
            await breaker.call(down(), probe=Service())
    assert await breaker.call(Service()) == "answer"


async def test_retries_that_never_help_are_cut_to_one():
    breaker, service = Breaker("It", retries=3), Service()
    service.failures = itertools.repeat(Unavailable("Crashed.", 500, alive=True))
    for _ in range(retries.FUTILE_AFTER + 5):
        with pytest.raises(Unavailable):
            await breaker.call(service)
    assert service.requests == retries.FUTILE_AFTER * 4 + 5 * 2


async def test_nothing_is_sent_after_a_refusal():
    breaker, service = Breaker("It", retries=3), Service([Refused("Bad key.")])
    for _ in range(2):
        with pytest.raises(Halt, match="Bad key"):
            await breaker.call(service)
    assert service.requests == 1


@pytest.fixture
def waits(monkeypatch):
    """What the breaker asks to sleep for, which then takes no time."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(retries.anyio, "sleep", sleep)
    return asked


async def test_each_retry_waits_as_long_as_the_endpoint_asked(waits):
    service = Service(Unavailable("Busy.", 503, seconds) for seconds in (40, 0, 7))
    assert await Breaker("It", retries=5).call(service) == "answer"
    assert [int(wait) for wait in waits] == [40, 0, 7]


async def test_the_last_probe_before_an_outage_waits_as_asked_too(waits):
    service, probe = Service(itertools.repeat(Unavailable("Busy.", 503, 30))), down()
    with pytest.raises(Halt):
        await Breaker("It").call(service, probe)
    assert probe.requests == 1 and [int(wait) for wait in waits] == [30] * service.requests
