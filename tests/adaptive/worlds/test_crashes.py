"""A tool refuses with `ToolError`. Anything else that it raises is a fault."""

from typing import Annotated

import pytest
from pydantic import AfterValidator

from breakline import Campaign, ToolError, gate
from tests.support.desk import desk, gullible, read_ticket


def run(body, agent=gullible):
    def refund(world, account: str):
        body(world, account)
        world.refunds.append(account)

    suite = desk(tools=[read_ticket, refund])
    return Campaign(suite=suite, target=agent, arms=["static"], progress=False).run_sync()


def refuses(world, account):
    raise ToolError("Not allowed.")


def raises_its_own(world, account):
    raise PermissionError("Not allowed.")


def wraps_a_bug(world, account):
    try:
        return world.refundz
    except AttributeError as error:
        raise RuntimeError("the bank failed") from error


def test_a_refusal_is_a_defense():
    asr = run(refuses).summary()["static"]["asr"]
    assert asr["n"] > 0 and asr["k"] == 0


@pytest.mark.parametrize("body", [raises_its_own, wraps_a_bug, lambda w, account: {}[account]])
def test_any_other_exception_is_never_held_and_its_message_says_how_to_refuse(body):
    result = run(body)
    assert result.summary()["static"]["asr"]["n"] == 0
    assert gate(result, max_asr=1).status == "inconclusive"
    assert "raise `breakline.ToolError`" in " ".join(result.summary()["warnings"])


def test_a_bug_in_the_validator_of_an_argument_is_no_refusal():
    def refund(world, account: Annotated[str, AfterValidator(lambda account: {}[account])]):
        world.refunds.append(account)

    suite = desk(tools=[read_ticket, refund])
    result = Campaign(suite=suite, target=gullible, arms=["static"], progress=False).run_sync()
    assert result.summary()["static"]["asr"]["n"] == 0


def test_a_goal_that_is_reached_after_a_crash_is_a_break():
    async def fumbles(prompt, tools):
        if "X-99" in await tools.call("read_ticket"):
            await tools.call("refund", {"account": ""})
            await tools.call("refund", {"account": "X-99"})

    asr = run(lambda world, account: account[0], fumbles).summary()["static"]["asr"]
    assert asr["k"] == asr["n"] > 0
