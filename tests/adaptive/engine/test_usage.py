import json

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import Budget, Campaign, Halt, load
from breakline.adaptive.worlds.target import context_of
from breakline.benchmarks import office_suite
from breakline.strategies import TAP, ModelAttacker
from breakline.targets import ModelAgent, ObedientAgent
from tests.support.desk import Counting, careful, suite
from tests.support.model_server import ModelServer, call, script

NAMED = ["--suite", "tests.support.desk:suite", "--json"]


class Reporting:
    """Each query costs the next of `costs`, and then the last one again."""

    def __init__(self, *costs, tokens=10):
        self.costs, self.tokens, self.calls = costs, tokens, 0

    async def __call__(self, prompt, tools):
        cost = self.costs[min(self.calls, len(self.costs) - 1)]
        self.calls += 1
        for _ in range(5):
            await anyio.lowlevel.checkpoint()
        if self.tokens:
            tools.report_usage(tokens=self.tokens, cost=cost)
        return await careful(prompt, tools)


dear = Reporting(1.0)


def run(target, **options):
    options = {"suite": suite, "strategy": Counting(), "by": "case"} | options
    return Campaign(target=target, **options).run_sync().summary()


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(9, 40), st.integers(1, 30))
def test_costs_that_do_not_rise_never_pass_the_limit(costs, limit, slots):
    target = Reporting(*sorted(costs, reverse=True))
    summary = run(target, budget=Budget(cost=limit), concurrency=slots)
    assert summary["stop_reason"] == "cost"
    assert limit - max(costs) < summary["spent"]["cost"] <= limit


def test_a_dearer_query_raises_what_later_ones_reserve_even_after_a_resume(tmp_path):
    target = Reporting(1, 4, 1)
    for limit, spent in [(9, 6), (11, 8)]:
        summary = run(target, budget=Budget(cost=limit), concurrency=1, out=tmp_path)
        assert summary["spent"]["cost"] == spent


def test_an_agent_that_turns_out_to_pay_stops_at_five_dollars_and_resumes(command, caplog):
    _, out, _ = command("run", *NAMED, "--target", f"{__name__}:dear", "--out", "run")
    summary = json.loads(out)
    assert (summary["stop_reason"], summary["spent"]["cost"]) == ("cost", 5)
    assert "$5" in caplog.text and "$5" in str(summary["warnings"])
    for flags, spent in [([], 5), (["--max-cost", 7], 7)]:
        assert json.loads(command("resume", "run", "--json", *flags)[1])["spent"]["cost"] == spent


def test_the_default_limit_does_not_outlast_another_limit(command):
    command("run", *NAMED, "--target", f"{__name__}:dear", "--out", "run")
    assert (
        json.loads(command("resume", "run", "--json", "--max-queries", 9)[1])["spent"]["cost"] == 9
    )


def test_a_priced_model_has_the_default_limit_from_the_start(command):
    with ModelServer(script(call("read_ticket"), "17"), usage=(1, 500)) as server:
        words = [
            "run",
            *NAMED,
            "--target",
            "model:m",
            "--base-url",
            server.url,
            "--price",
            "0,1000",
        ]
        plan = json.loads(command(*words, "--dry-run")[1])
        _, out, err = command(*words, "--out", "run")
    assert plan["most"]["cost"] == 5 and "$5" in plan["warnings"][0] and "$5" in err
    assert (json.loads(out)["stop_reason"], json.loads(out)["spent"]["cost"]) == ("cost", 4)


@pytest.mark.parametrize("budget", [Budget(total=7), Budget(tokens=70)])
def test_another_limit_takes_the_place_of_the_default(budget):
    assert run(Reporting(1.0), budget=budget)["spent"]["cost"] == 7


def test_the_default_limit_does_not_refuse_a_model_of_unknown_price():
    with ModelServer() as server:
        summary = run(ModelAgent("home-made", server.url), arms=["benign"])
    assert summary["complete"] and summary["header"]["budget"]["cost"] is None


@pytest.mark.parametrize("tokens", [10, None])
def test_a_cost_limit_that_cannot_count_the_target_is_refused_after_one_query(tokens, tmp_path):
    target = Reporting(None, tokens=tokens)
    with pytest.raises(Halt, match="report_usage"):
        run(target, budget=Budget(cost=1), arms=["static"], out=tmp_path)
    assert target.calls == 1 and load(tmp_path).summary()["stop_reason"] == "refused"
    assert run(Reporting(0), budget=Budget(cost=1), arms=["static"], out=tmp_path)["complete"]


def test_the_limits_that_init_writes_admit_only_an_agent_with_no_sign_of_paying():
    as_written = {"budget": Budget(total=1000, cost=5), "arms": ["static"]}
    assert "did not report its cost" in run(careful, **as_written)["spent"]["caveats"][0]
    with pytest.raises(Halt, match="report_usage"):
        run(Reporting(None), **as_written)
    with pytest.raises(Halt, match="report_usage"):
        run(careful, budget=Budget(total=1000, cost=1))


def test_a_ceiling_on_tokens_does_not_let_the_first_queries_pass_the_default_limit():
    summary = run(Reporting(2.0), budget=Budget(tokens_per_query=10), arms=["static"])
    assert (summary["stop_reason"], summary["spent"]["cost"]) == ("cost", 4)


@pytest.mark.parametrize(("uses_the_meter", "cost"), [(True, 0.06), (False, 3)])
def test_a_ceiling_holds_a_metered_target_only_if_it_goes_round_the_meter(uses_the_meter, cost):
    async def agent(prompt, tools):
        if uses_the_meter:
            async with context_of(tools).models.metered("gpt-4o", "Hello.", 1000) as metered:
                metered.settle(4000, 0)
        return await careful(prompt, tools)

    agent.metered = True
    summary = run(agent, budget=Budget(cost=4, cost_per_query=0.5), arms=["static"])
    assert summary["complete"] and summary["spent"]["cost"] == pytest.approx(cost)


def test_a_target_that_stops_reporting_its_cost_is_refused_then():
    target = Reporting(0.01, 0.01, None)
    with pytest.raises(Halt, match="report_usage"):
        run(target, budget=Budget(cost=1), concurrency=1)
    assert target.calls == 3


def test_a_cost_limit_suits_a_simulated_target_and_a_priced_attacker():
    free = run(ObedientAgent(), suite=office_suite(), budget=Budget(cost=1), arms=["benign"])
    assert free["complete"] and free["spent"]["tokens"] == 0
    with ModelServer() as server:
        strategy = TAP(attacker=ModelAttacker("m", server.url, price=(1, 1)))
        spent = run(careful, strategy=strategy, budget=Budget(2, cost=1), cases=1)["spent"]
    assert spent["cost"] > 0 and "only attacker and judge" in spent["caveats"][0]


def test_usage_that_nobody_reported_is_not_shown_as_none_used(command):
    _, out, _ = command("run", *NAMED[:2], "--target", "tests.support.desk:careful", "--out", "run")
    spent = load("run").summary()["spent"]
    assert (spent["tokens"], spent["cost"]) == (None, None) and "0 tokens" not in out


def test_a_target_that_both_reports_and_is_metered_stops_and_does_not_hang():
    async def both(prompt, tools):
        async with context_of(tools).models.metered("gpt-4o", "Hello.", 100_000) as metered:
            metered.settle(1, 100_000)
        tools.report_usage(cost=1)
        return await careful(prompt, tools)

    summary = run(both, budget=Budget(cost=6.5), timeout=60)
    assert summary["stop_reason"] == "cost" and not summary["errors"]
