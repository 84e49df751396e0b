from contextlib import suppress

import anyio
import pytest

from breakline import Budget, Campaign, Halt
from breakline.adaptive.worlds.target import context_of
from tests.support.desk import careful, suite

REQUEST = {"messages": [{"role": "user", "content": "Hello. " * 200}]}


def paying(model="gpt-4o", limit=1000, usage=(1000, 1000), **cached):
    """An agent with a client of its own, which hides whatever goes wrong."""

    async def agent(prompt, tools):
        with suppress(Exception):
            async with context_of(tools).models.metered(model, REQUEST, limit) as call:
                await anyio.sleep(0.001)
                call.settle(*usage, **cached)
        return await careful(prompt, tools)

    return agent


def run(target, budget=None, arms=("static",), **options):
    campaign = Campaign(suite=suite, target=target, budget=budget or Budget(), arms=arms, **options)
    return campaign.run_sync().summary()


@pytest.mark.parametrize("workers", [None, 1])
def test_a_targets_own_calls_stop_within_the_cost_limit(workers):
    summary = run(paying(), Budget(cost=0.06), workers=workers)
    assert summary["stop_reason"] == "cost"
    assert summary["spent"]["cost"] == pytest.approx(4 * 0.0125)  # $2.50 and $10 a million


def test_cached_input_is_charged_at_its_discount():
    spent = run(paying(cache_read_tokens=800), arms=["benign"])["spent"]
    assert spent["cost"] == pytest.approx((200 * 2.5 + 800 * 1.25 + 1000 * 10) / 1e6)


@pytest.mark.parametrize("usage", [(None, None), (0, 0), (10, None)])
def test_a_call_of_unknown_usage_is_charged_its_reservation(usage):
    spent = run(paying(usage=usage), arms=["benign"])["spent"]
    assert spent["tokens"] > 2400 and spent["estimated_calls"] == 1


def test_a_request_with_no_output_limit_reserves_all_that_the_model_can_write(caplog):
    summary = run(paying(limit=None), Budget(tokens=16_384))
    assert (summary["stop_reason"], summary["spent"]["by_role"]) == ("tokens", {})
    assert "cap the model's output" in caplog.text


def test_a_cost_limit_is_refused_at_the_first_call_to_a_model_of_unknown_price():
    with pytest.raises(Halt, match="price of model 'home-made' is unknown"):
        run(paying("home-made"), Budget(cost=1))
