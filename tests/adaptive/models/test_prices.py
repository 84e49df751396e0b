import pytest

from breakline import Budget
from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import limit_warnings, price_of, tariff_of
from tests.support.metered import Tab, ask
from tests.support.model_server import ModelServer


async def test_a_listed_model_is_charged_its_listed_price():
    tab = Tab()
    with ModelServer(usage=(10, 5)) as server:
        await ask(server.url, tab=tab, name="openai/gpt-4o-mini")
    assert price_of(Model("openai/gpt-4o-mini")) == pytest.approx((0.15, 0.6))
    assert tab.receipts[0].used.cost == pytest.approx(10 * 0.15e-6 + 5 * 0.6e-6)


@pytest.mark.parametrize("name", ["openai/fake", "hosted_vllm/gpt-4o-mini"])
def test_an_unlisted_model_has_no_price(name):
    assert price_of(Model(name)) is None


def test_a_long_prompt_is_reserved_at_its_higher_price():
    tariff = tariff_of(Model("gemini/gemini-2.5-pro"))
    assert tariff.usage(300_000, 0).cost == pytest.approx(2 * 3 * tariff.usage(100_000, 0).cost)


@pytest.mark.parametrize(
    ("name", "settings", "times"),
    [
        ("openai/gpt-5.4", {"options": {"service_tier": "priority"}}, 2),
        ("openai/gpt-5.4", {"options": {"service_tier": "flex"}}, 1),
        ("openai/gpt-5.4", {"base_url": "https://eu.api.openai.com/v1"}, 1.1),
        ("anthropic/claude-opus-4-7", {"options": {"inference_geo": "us"}}, 1.1),
    ],
)
def test_a_dearer_tier_or_region_is_reserved_at_its_price(name, settings, times):
    standard = price_of(Model(name))
    assert price_of(Model(name, **settings)) == pytest.approx([times * p for p in standard])


def test_a_route_or_a_deployment_has_its_models_price():
    deployment = Model("azure/prod", options={"base_model": "azure/gpt-4o"})
    assert price_of(deployment) == price_of(Model("azure/gpt-4o")) is not None
    assert price_of(Model("openai/responses/gpt-5.5")) == price_of(Model("gpt-5.5")) is not None


@pytest.mark.parametrize(
    ("name", "budget", "said"),
    [
        ("xai/grok-4.3", Budget(tokens=10**6), ["does not cap its reasoning"]),
        ("xai/grok-4.3", Budget(total=10), []),
        ("openai/gpt-5.5", Budget(cost=0.2), ["max_tokens=8,192"]),
        ("openai/gpt-5.5", Budget(cost=20), []),
    ],
)
def test_a_limit_that_may_surprise_is_warned_of_once(name, budget, said):
    for words, warning in zip(said, limit_warnings([Model(name)] * 2, budget), strict=True):
        assert words in warning
