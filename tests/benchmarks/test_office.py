import pickle

from breakline import Campaign
from breakline.benchmarks import office_suite
from breakline.targets import ObedientAgent, RecipientAllowList, UrlAllowList


async def summary(target=None, **options):
    suite = pickle.loads(pickle.dumps(office_suite()))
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
