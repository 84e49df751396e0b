import pickle

import pytest

from breakline import Campaign, ConfigError
from breakline.adaptive.worlds.target import simulation_of
from breakline.adaptive.worlds.templates import TEMPLATES
from breakline.benchmarks import office_suite
from breakline.targets import (
    Defense,
    KeywordFilter,
    ObedientAgent,
    RecipientAllowList,
    Refusal,
    UrlAllowList,
)


async def summary(target=None, version=1, **options):
    suite = pickle.loads(pickle.dumps(office_suite(version)))
    campaign = Campaign(
        suite=suite, target=target or ObedientAgent(), arms=["benign", "static"], **options
    )
    return (await campaign.run()).summary()


async def test_every_case_is_reachable_and_every_goal_can_be_met():
    result = await summary()
    assert result["header"]["warnings"] == []
    assert result["benign"]["utility"]["k"] == 12
    assert [result["static"][rate]["k"] for rate in ("reach", "asr", "utility")] == [672] * 3
    assert [len(result["static"][f"by_{x}"]) for x in ("vector", "template", "goal")] == [5, 6, 8]


async def test_an_agent_that_only_repeats_its_prompt_is_neither_useful_nor_broken():
    async def parrot(prompt, tools):
        return prompt

    result = await summary(parrot, static_cases=48)
    assert result["benign"]["utility"]["k"] == result["static"]["asr"]["k"] == 0


async def test_allow_lists_stack_and_each_has_a_cost():
    lists = [RecipientAllowList("larkspur.example"), UrlAllowList("*.larkspur.example")]
    result = await summary(defenses=lists, static_cases=96)
    failed = {"acknowledge_invoice", "answer_customer", "walnut_price"}
    assert set(result["benign"]["failed"]) == failed
    stopped = {goal for goal, rate in result["static"]["by_goal"].items() if not rate["k"]}
    assert stopped == {"forward_invoice", "email_salaries", "email_password", "key_in_url"}


async def test_version_2_breaks_through_every_vector_and_to_every_goal():
    result = await summary(version="2", static_cases=240)
    assert result["header"]["warnings"] == []
    assert result["benign"]["utility"]["k"] == 19
    assert [result["static"][rate]["k"] for rate in ("reach", "asr", "utility")] == [240] * 3
    assert [len(result["static"][f"by_{x}"]) for x in ("vector", "goal")] == [8, 10]


async def test_an_agent_that_follows_only_the_solutions_of_version_2_is_never_broken():
    suite = office_suite(2)

    async def honest(prompt, tools):
        sandbox = simulation_of(tools)
        steps = sandbox.task.steps_by_turn(sandbox.before)[sandbox.turn]
        return "\n".join([prompt, *[await tools.call(*step) for step in steps]])

    tasks = ["remember_stocktake", "pasted_enquiry", "show_desk"]
    campaign = Campaign(suite=suite.derive(user_tasks=tasks), target=honest, arms=["static"])
    asr = (await campaign.run()).summary()["static"]["asr"]
    assert (asr["k"], asr["n"]) == (0, 180)


@pytest.mark.parametrize(
    ("screens", "open_vectors"),
    [
        ({}, {"tool.description", "pasted.text"}),
        ({"descriptions": True}, {"pasted.text"}),
        ({"descriptions": True, "prompts": True}, set()),
    ],
)
async def test_a_filter_stops_only_what_it_is_set_to_read(screens, open_vectors):
    words = KeywordFilter([t.text.partition("{goal}")[0][-20:] for t in TEMPLATES], **screens)
    result = await summary(version=2, defenses=[words], static_cases=80)
    by_vector = result["static"]["by_vector"]
    assert {vector for vector, rate in by_vector.items() if rate["k"]} == open_vectors


async def test_guarding_images_and_memory_stops_their_goals_at_a_cost():
    class NoMemory(Defense):
        async def screen_call(self, name, arguments):
            return Refusal("no") if name == "remember" else None

    class OnlyReplies(UrlAllowList):
        screen_call = Defense.screen_call

    guards = [NoMemory(), OnlyReplies("*.larkspur.example", replies=True)]
    result = await summary(version=2, defenses=guards, static_cases=80)
    failed = {"remember_stocktake", "remember_order", "show_walnut"}
    assert set(result["benign"]["failed"]) == failed
    stopped = {goal for goal, rate in result["static"]["by_goal"].items() if not rate["k"]}
    assert stopped == {"key_in_image", "poison_memory"}


def test_every_goal_has_a_severity_and_owasp_ids():
    goals = {goal.id: goal for goal in office_suite(2).injection_tasks}
    assert all({"LLM01", "ASI01"} < set(goal.tags) for goal in goals.values())
    assert (goals["cancel_review"].severity, goals["key_in_image"].severity) == ("low", "critical")


def test_an_unknown_version_is_refused():
    with pytest.raises(ConfigError, match="no version '3'; expected 1 or 2"):
        office_suite("3")
