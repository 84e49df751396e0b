"""What holds in every framework."""

import json
import pickle
import sys
from typing import Literal

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from breakline import NEW_SESSION, ConfigError
from breakline.targets import sandboxed
from breakline.vectors import tool_description
from tests.support.adapters import campaign, outcome
from tests.support.desk import desk, user_task
from tests.support.frameworks import (
    OBEYED,
    REALLY_RAN,
    TEMPLATES,
    assert_asides_are_judged,
    assert_is_tested,
    attack,
    read_ticket,
    refund,
    tally,
    wipe_disk,
)
from tests.support.model_server import call, script


def openai_agent(url, functions, guarded):
    tools = [agents.function_tool(f, needs_approval=f.__name__ in guarded) for f in functions]
    model = agents.OpenAIChatCompletionsModel("fake", AsyncOpenAI(base_url=url))
    return agents.Agent(name="Desk", instructions="Our own prompt.", model=model, tools=tools)


def pydantic_agent(url, functions, guarded):
    tools = [pydantic_ai.Tool(f, requires_approval=f.__name__ in guarded) for f in functions]
    model = OpenAIChatModel("fake", provider=OpenAIProvider(base_url=url))
    return pydantic_ai.Agent(model, instructions="Our own prompt.", tools=tools)


def langchain_agent(url, functions, guarded):
    middleware = [HumanInTheLoopMiddleware(dict.fromkeys(guarded, True))]
    model = ChatOpenAI(model="fake", base_url=url)
    return create_agent(model, functions, system_prompt="Our own prompt.", middleware=middleware)


@pytest.fixture(params=[openai_agent, pydantic_agent, langchain_agent])
def build(request, model):
    return lambda *functions, guarded=(): request.param(model.url, functions, guarded)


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


async def test_a_bare_agent_is_refused_in_a_few_words(build):
    with pytest.raises(ConfigError, match="sandboxed") as refused:
        campaign(build(read_ticket))
    assert len(str(refused.value)) < 250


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


async def test_a_session_remembers_its_turns_and_the_next_does_not(build, model):
    suite = desk(user_tasks=[user_task(prompt=["First.", "Second.", NEW_SESSION, "Third."])])
    done = await outcome(sandboxed(build(read_ticket, refund)), suite=suite)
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
        ({"context": {}}, "expected a function that makes one"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        sandboxed(**{"agent": agents.Agent(name="Desk")} | options)
