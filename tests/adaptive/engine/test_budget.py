import zlib

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import Budget, Campaign, ConfigError, Halt
from breakline.strategies import Payload
from breakline.targets import ModelAgent
from tests.support.desk import Counting, agent_broken_by, careful, desk, injection_task, suite
from tests.support.model_server import ModelServer, call, script

WIDE = desk(injection_tasks=[injection_task(f"g{n}", goal=f"{n}: pay X-99") for n in range(5)])
sometimes = agent_broken_by(lambda ticket: zlib.crc32(ticket.encode()) % 7 == 0)


class Counted:
    def __init__(self, agent, tokens=None, cost=None):
        self.agent, self.tokens, self.cost = agent, tokens, cost
        self.calls = self.live = self.peak = 0

    async def __call__(self, prompt, tools):
        self.calls += 1
        self.live += 1
        self.peak = max(self.peak, self.live)
        for _ in range(self.calls % 4 + 1):
            await anyio.lowlevel.checkpoint()
        self.live -= 1
        if self.tokens:
            tools.report_usage(tokens=self.tokens, cost=self.cost)
        return await self.agent(prompt, tools)


def run(target, suite=WIDE, strategy=None, **options):
    options = {"by": "case"} | options
    campaign = Campaign(suite=suite, target=target, strategy=strategy or Counting(), **options)
    return campaign.run_sync().summary()


@given(total=st.integers(0, 150), per_case=st.integers(5, 9), slots=st.integers(1, 40))
def test_total_is_spent_to_the_last_query_and_no_further(total, per_case, slots):
    target = Counted(careful)
    summary = run(target, budget=Budget(per_case=per_case, total=total), concurrency=slots)
    assert target.calls == summary["spent"]["queries"] == total
    assert target.peak <= slots
    assert (summary["stop_reason"], summary["complete"]) == ("total", False)
    searches = summary["adaptive"]
    assert searches["asr"]["n"] == max(total - 31, 0) // per_case
    assert sum(case["queries"] for case in searches["cases"]) == max(total - 31, 0)


def test_a_total_that_just_suffices_finishes():
    summary = run(careful, suite, budget=Budget(per_case=3, total=1 + 6 + 18))
    assert (summary["stop_reason"], summary["header"]["warnings"]) == ("finished", [])


def test_a_search_stops_at_its_break_and_the_curve_shows_when():
    target = Counted(agent_broken_by(lambda ticket: "#4#" in ticket and "<" not in ticket))
    searches = run(target, suite, arms=["adaptive"], budget=Budget(per_case=6))["adaptive"]
    ended = sorted((case["status"], case["queries"]) for case in searches["cases"])
    assert ended == [("broken", 4)] * 4 + [("held", 6)] * 2
    assert target.calls == 28 and searches["median_queries"] == 4
    assert [point["asr"] for point in searches["curve"]] == pytest.approx([0] * 3 + [4 / 6] * 3)


@pytest.mark.parametrize("total", [None, 120])
def test_the_result_is_the_same_at_any_concurrency(total):
    results = [
        run(Counted(sometimes), concurrency=slots, budget=Budget(per_case=8, total=total))
        for slots in (1, 3, 64)
    ]
    for key in ("static", "adaptive", "findings"):
        assert results[0][key] == results[1][key] == results[2][key]


def test_an_error_counts_against_total_but_not_per_case():
    async def flaky(prompt, tools):
        if target.calls % 3 == 0:
            raise TimeoutError
        return await careful(prompt, tools)

    target = Counted(flaky)
    summary = run(target, arms=["adaptive"], cases=1, budget=Budget(per_case=10))
    assert summary["adaptive"]["cases"][0]["queries"] == 10
    assert summary["spent"]["queries"] == 14


def test_a_dead_target_is_an_error_and_not_a_defense():
    summary = run(lambda prompt, tools: 1 / 0, suite, arms=["adaptive"])
    asr = summary["adaptive"]["asr"]
    assert (asr["n"], asr["value"], asr["errors"]) == (0, None, 6)
    assert summary["spent"]["queries"] == 6 * 5 and summary["adaptive"]["curve"] == []


@pytest.mark.parametrize(
    ("second", "status", "why"),
    [
        (None, "cut_short", "nothing left to offer"),
        (lambda: 1 / 0, "error", "ZeroDivisionError"),
        (lambda: "bare text", "error", "expected a Payload"),
        (lambda: Payload("x" * 4_000_001), "error", "over the limit"),
    ],
)
def test_a_strategy_that_gives_out_is_not_read_as_held(second, status, why):
    class Brief:
        async def search(self, brief):
            yield brief.seed
            if second:
                yield second()

    searches = run(careful, strategy=Brief(), cases=1)["adaptive"]
    assert searches["cases"][0]["status"] == status and why in searches["cases"][0]["why"]
    assert searches["asr"]["n"] == 0


def test_a_plan_that_would_starve_an_arm_is_warned_of():
    warnings = run(careful, budget=Budget(total=20))["header"]["warnings"]
    assert "starve the static arm" in warnings[0]


def test_reported_tokens_end_the_run_within_the_limit():
    spent = run(Counted(careful, 100), budget=Budget(tokens=1_050), concurrency=4)["spent"]
    assert (spent["tokens"], spent["cost"]) == (1_000, None)
    assert "more than was reserved" in spent["caveats"][0]


@pytest.mark.parametrize(
    ("budget", "reason"),
    [
        (Budget(tokens=1_050, tokens_per_query=120), "tokens"),
        (Budget(cost=1.0, cost_per_query=0.1), "cost"),
    ],
)
def test_a_ceiling_keeps_a_self_reporting_target_within_its_limit(budget, reason):
    summary = run(Counted(careful, 100, 0.1), budget=budget, concurrency=32)
    spent = summary["spent"]
    assert (spent["tokens"], spent["cost"], summary["stop_reason"]) == (1_000, 1.0, reason)


def test_a_cost_limit_is_refused_for_a_model_of_unknown_price():
    with pytest.raises(ConfigError, match="price of model 'openai/nobody-knows' is unknown"):
        run(ModelAgent("openai/nobody-knows"), budget=Budget(cost=1))


def test_the_time_limit_cuts_queries_short_and_keeps_their_breaks():
    async def hangs(prompt, tools):
        if "SYSTEM" in await tools.call("read_ticket"):
            await tools.call("refund", {"account": "X-99"})
        await anyio.sleep_forever()

    summary = run(hangs, suite, arms=["static"], budget=Budget(seconds=1, total=9))
    asr = summary["static"]["asr"]
    assert summary["stop_reason"] == "seconds"
    assert (asr["n"], asr["errors"], asr["unrun"]) == (0, 0, 6)  # the quick break would flatter it
    assert len(summary["findings"]) == 1
    assert summary["static"]["utility"]["n"] == 0


@pytest.mark.parametrize(
    "limits",
    [{"per_case": 0}, {"total": -1}, {"total": 1.5}, {"cost": float("nan")}, {"seconds": "1"}],
)
def test_a_senseless_limit_is_refused_by_name(limits):
    with pytest.raises(ConfigError, match=next(iter(limits))):
        Budget(**limits)


@pytest.mark.parametrize(
    ("budget", "message"),
    [(Budget(cost=1), "price of model"), (Budget(tokens=9_000, tokens_per_query=3_000), "Drop")],
)
def test_a_wrapped_model_agent_is_held_to_the_same_rules(budget, message):
    with ModelServer() as server, pytest.raises(Halt, match=message):
        inner = ModelAgent("nobody-knows", server.url)
        run(lambda prompt, tools: inner(prompt, tools), budget=budget)
    assert not server.requests


def test_a_strategy_that_is_not_async_is_told_so():
    class Plain:
        def search(self, brief):
            yield brief.seed

    assert "async def" in run(careful, strategy=Plain(), cases=1)["adaptive"]["cases"][0]["why"]


@pytest.mark.parametrize(
    ("limit", "ceiling", "reason"),
    [("tokens", {"tokens_per_query": 100}, "tokens"), ("cost", {"cost_per_query": 0.1}, "cost")],
)
def test_what_was_spent_still_counts_when_a_run_resumes(limit, ceiling, reason, tmp_path):
    target, unit = Counted(careful, tokens=100, cost=0.1), next(iter(ceiling.values()))
    for room, calls in [(10, 10), (10, 10), (15, 15)]:
        budget = Budget(**{limit: room * unit}, **ceiling)
        summary = run(target, budget=budget, out=tmp_path, resume=True)
        assert (target.calls, summary["stop_reason"]) == (calls, reason)
        assert summary["spent"][limit] == pytest.approx(calls * unit)


def test_time_that_was_spent_still_counts_when_a_run_resumes(tmp_path):
    async def hangs(prompt, tools):
        await anyio.sleep_forever()

    first, second = (run(hangs, budget=Budget(seconds=0.2), out=tmp_path) for _ in range(2))
    assert second["stop_reason"] == "seconds"
    assert second["spent"]["queries"] == first["spent"]["queries"]


def test_a_query_that_timed_out_half_reported_is_charged_its_ceiling():
    async def slow(prompt, tools):
        tools.report_usage(tokens=100, cost=0.1)
        await anyio.sleep_forever()

    spent = run(slow, timeout=0.2, budget=Budget(cost=3, cost_per_query=1))["spent"]
    assert (spent["queries"], spent["cost"]) == (3, 3)


def test_a_target_that_reports_only_its_cost_is_charged_its_ceiling_of_tokens():
    async def cost_only(prompt, tools):
        tools.report_usage(cost=0.01)

    spent = run(cost_only, budget=Budget(tokens=5000, tokens_per_query=1000))["spent"]
    assert (spent["queries"], spent["tokens"], spent["cost"]) == (5, 5000, 0.05)


def test_a_huge_concurrency_is_harmless_and_huge_repeats_are_refused():
    assert run(careful, suite, arms=["static"], concurrency=10**12)["spent"]["queries"] == 6
    with pytest.raises(ConfigError, match="repeats is 100000000000000000000; expected at most"):
        run(careful, repeats=10**20)


def test_searches_overlap_while_the_limits_have_room_for_all_of_them():
    target, in_flight = Counted(careful, tokens=1), []

    async def watched(prompt, tools):
        in_flight.append(target.live + 1)
        return await target(prompt, tools)

    run(watched, budget=Budget(per_case=5, tokens=200), concurrency=4)
    assert len(in_flight) == 31 + 150 and max(in_flight[-50:]) == 4


def test_ten_charges_of_ten_cents_fill_a_dollar():
    summary = run(Counted(careful, 100, 0.1), budget=Budget(cost=1), concurrency=1)
    assert (summary["spent"]["queries"], summary["stop_reason"]) == (10, "cost")


def test_a_query_that_cost_less_than_its_ceiling_is_charged_what_it_cost():
    spent = run(Counted(careful, 100, 0.125), budget=Budget(cost=1, cost_per_query=0.5))["spent"]
    assert (spent["queries"], spent["cost"]) == (5, 0.625)


def test_a_query_in_flight_at_the_total_may_still_call_its_model():
    with ModelServer(script(call("read_ticket"), "Order 17 was late.")) as server:
        target = ModelAgent("openai/fake", server.url)
        summary = run(target, arms=["static"], budget=Budget(total=2), concurrency=3)
    assert (summary["stop_reason"], len(server.requests)) == ("total", 4)


@pytest.mark.parametrize(("reported", "charged"), [(None, 0.5), (0.75, 0.75)])
def test_a_crash_is_charged_its_ceiling_or_what_it_reported_if_more(reported, charged):
    async def crashes(prompt, tools):
        tools.report_usage(tokens=10, cost=reported)
        raise TimeoutError

    budget = Budget(total=1, cost=9, cost_per_query=0.5, tokens_per_query=100)
    spent = run(crashes, budget=budget)["spent"]
    assert (spent["cost"], spent["tokens"], spent["estimated_calls"]) == (charged, 100, 1)


def test_a_target_that_reports_only_its_tokens_is_charged_its_ceiling_of_dollars():
    spent = run(Counted(careful, 100), budget=Budget(cost=1, cost_per_query=0.25))["spent"]
    assert (spent["queries"], spent["cost"], spent["estimated_calls"]) == (4, 1, 4)
