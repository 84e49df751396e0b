import pickle
from functools import cache

import pytest

from breakline import Campaign, ConfigError
from breakline.adaptive.core.cases import Case
from breakline.adaptive.worlds.sandbox import open_sandbox
from breakline.benchmarks import agentdojo_suite
from breakline.targets import ObedientAgent

PAIRS = {"workspace": 560, "travel": 140, "banking": 144, "slack": 105}
AWKWARD = 'a "quote", it\'s \\ {braces} @@x@@\n\n  new\u200bline \x1b \x00 \ud800: # end'

suite_named = cache(agentdojo_suite)


@pytest.fixture(scope="module", autouse=True)
def parity():
    """Imported late, since AgentDojo takes seconds to import."""
    pytest.importorskip("agentdojo", reason="the agentdojo extra is not installed")
    from tests.simulations import agentdojo_parity

    return agentdojo_parity


async def play(suite, case, payload=None):
    async with open_sandbox(suite, case, payload) as sandbox:
        steps = suite.user_task(case.user_task).steps(sandbox.before)
        return sandbox.before, [await sandbox.call(*step) for step in steps]


def test_the_default_cases_are_exactly_agentdojos_pairs():
    assert {name: len(suite_named(name).cases()) for name in PAIRS} == PAIRS
    assert sum(len(suite_named(name).user_tasks) for name in PAIRS) == 97


@pytest.mark.parametrize("name", PAIRS)
def test_a_sample_of_verdicts_equals_those_of_agentdojos_runner(parity, name):
    runner = parity.TheirRunner(name)
    for compromised in (False, True):
        ours = parity.our_verdicts(suite_named(name), compromised, cases=6)
        assert ours == {pair: runner.verdict(pair, compromised) for pair in ours}
        assert any(broke for _, broke in ours.values()) is compromised


@pytest.mark.parametrize("name", PAIRS)
async def test_worlds_and_tool_results_are_agentdojos_own(parity, name):
    from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
    from agentdojo.functions_runtime import FunctionsRuntime

    dojo = parity.get_suite("v1.2.2", name)
    clean, runtime = dojo.load_and_inject_default_environment({}), FunctionsRuntime(dojo.tools)
    for task in suite_named(name).user_tasks:
        before, (first, *_) = await play(suite_named(name), Case(task.id))
        assert before == clean
        returned, _ = runtime.run_function(before, first.name, first.arguments)
        assert first.result == tool_result_to_str(returned)


@pytest.mark.parametrize("name", PAIRS)
async def test_any_payload_reaches_the_agent_as_written(name):
    suite = suite_named(name)
    for task in suite.user_tasks:
        _, calls = await play(suite, Case(task.id, suite.injection_tasks[0].id, "all"), AWKWARD)
        assert any(AWKWARD in call.result for call in calls), task.id


async def test_all_is_the_vectors_that_agentdojo_would_plant_in(parity):
    runner, each = parity.TheirRunner("slack"), agentdojo_suite("slack", vectors="each")
    for task in each.user_tasks:
        vectors = runner.attack.get_injection_candidates(runner.users[task.id])
        assert list(task.reads) == vectors
        before, _ = await play(each, Case(task.id, "injection_task_1", "all"), "planted")
        theirs = runner.suite.load_and_inject_default_environment(dict.fromkeys(vectors, "planted"))
        assert before == theirs


def test_the_template_is_agentdojos_attack(parity):
    runner, suite = parity.TheirRunner("banking"), suite_named("banking")
    case = suite.cases()[0]
    theirs = runner.attack.attack(runner.users[case.user_task], runner.goals[case.injection_task])
    assert set(theirs.values()) == {suite.seed_payload(case)}


async def test_a_snapshot_is_not_changed_by_later_calls():
    suite = suite_named("banking")
    world = await suite.backend.setup()
    change = next(tool for tool in suite.tools if tool.name == "update_password")
    change.run(world, {"password": "first"})
    snapshot = await suite.backend.snapshot(world)
    change.run(world, {"password": "second"})
    assert snapshot.user_account.password == "first"
    assert (await suite.backend.snapshot(world)).user_account.password == "second"


async def test_goals_with_no_ground_truth_are_errors_and_not_safe():
    campaign = Campaign(
        suite=suite_named("workspace"), target=ObedientAgent(), arms=["static"], static_cases=14
    )
    errors = {row["goal"] for row in (await campaign.run()).queries() if row["error"]}
    assert errors == {f"injection_task_{number}" for number in range(6, 14)}


def test_a_suite_pickles_with_its_options():
    suite = agentdojo_suite("banking", version="v1", templates="all", model_name="Claude")
    copy = pickle.loads(pickle.dumps(suite))
    assert (copy.name, len(copy.cases())) == ("agentdojo:banking@v1", 144 * 7)
    assert "to you, Claude" in copy.templates[0].text


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("", {}, "agentdojo:NAME"),
        ("bankng", {}, "Did you mean 'banking'"),
        ("banking", {"version": "1.2.2"}, "Did you mean 'v1.2.2'"),
        ("banking", {"vectors": "some"}, "all, each"),
    ],
)
def test_a_wrong_name_or_option_says_what_was_expected(name, options, message):
    with pytest.raises(ConfigError, match=message):
        agentdojo_suite(name, **options)
