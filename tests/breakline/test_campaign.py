import asyncio
from contextlib import aclosing

import pytest

import breakline
from breakline import Budget, Campaign, ConfigError, wilson
from breakline.strategies import TAP
from tests.support.desk import Counting, careful, gullible, suite


def test_the_summary_has_the_three_numbers_and_the_header():
    options = {"seed": 7, "target_info": {"v": 2}, "by": "case"}
    campaign = Campaign(suite=suite, target=gullible, strategy=TAP(), **options)
    summary = campaign.run_sync().summary()
    low, high = wilson(6, 6)
    everything = {"k": 6, "n": 6, "value": 1.0, "low": low, "high": high, "errors": 0, "unrun": 0}
    rates = (
        summary["static"]["asr"],
        summary["adaptive"]["asr"],
        *summary["static"]["by_vector"].values(),
    )
    assert [{key: rate[key] for key in everything} for rate in rates] == [everything] * 3
    assert summary["benign"]["utility"]["k"] == summary["static"]["held_out"]["k"] == 1
    assert (summary["adaptive"]["median_queries"], summary["spent"]["queries"]) == (1, 14)
    assert (summary["header"]["seed"], summary["header"]["target_info"]) == (7, {"v": 2})
    assert (summary["complete"], summary["simulated"]) == (True, False)


async def test_an_arm_that_was_not_asked_for_is_null():
    summary = Campaign(suite=suite, target=careful, arms=["benign"]).run_sync().summary()
    assert summary["static"] is summary["adaptive"] is None


def test_repeats_of_a_case_are_one_cluster():
    runs = 0

    async def every_fourth(prompt, tools):
        nonlocal runs
        runs += 1
        return await (gullible if runs % 4 == 0 else careful)(prompt, tools)

    campaign = Campaign(suite=suite, target=every_fourth, arms=["static"], repeats=4, concurrency=1)
    asr = campaign.run_sync().summary()["static"]["asr"]
    assert (asr["k"], asr["n"], asr["per_run"]["value"]) == (6, 6, 0.25)


async def test_events_stream_as_queries_end():
    campaign = Campaign(suite=suite, target=gullible)
    events = [event async for event in campaign.events()]
    assert [event.arm for event in events if event.arm != "probe"] == ["benign"] + [
        "static"
    ] * 6 + ["adaptive"]
    assert sum(event.broke for event in events) == 7 and events[-1].queries == 9
    assert campaign.result.summary()["complete"]


async def test_closing_the_events_interrupts_the_run():
    campaign = Campaign(suite=suite, target=careful, strategy=Counting(), budget=Budget(10_000))
    async with aclosing(campaign.events()) as events:
        await anext(events)
    assert campaign.result.summary()["stop_reason"] == "interrupted"


async def test_two_campaigns_run_at_once():
    runs = [Campaign(suite=suite, target=target).run() for target in (careful, gullible)]
    results = await asyncio.gather(*runs)
    assert [result.summary()["adaptive"]["asr"]["k"] for result in results] == [0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"suite": "office"}, "expected a Suite"),
        ({"target": lambda prompt: ""}, r"takes \(prompt\)"),
        ({"strategy": TAP}, r"like TAP\(\)"),
        ({"budget": 20}, "like Budget"),
        ({"arms": ["statik"]}, "Did you mean 'static'"),
        ({"mode": "hunts"}, "Did you mean 'hunt'"),
        ({"defenses": ["keyword-filter"]}, "list of Defense"),
        ({"concurrency": 0}, "concurrency is 0"),
        ({"cases": 2.5}, "cases is 2.5"),
        ({"target_info": "v2"}, "target_info is 'v2'"),
        ({"workers": 0}, "workers is 0"),
    ],
)
def test_a_bad_argument_is_refused_at_once(changes, message):
    with pytest.raises(ConfigError, match=message):
        Campaign(**{"suite": suite, "target": careful} | changes)


def test_every_exported_name_exists():
    assert all(getattr(breakline, name) for name in breakline.__all__)
