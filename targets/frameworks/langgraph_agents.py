"""`sandboxed` for LangGraph: prebuilt agents, `create_agent`, and graphs built by hand."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, StateSnapshot
from langsmith import tracing_context

from breakline.adaptive.errors import ConfigError, QueryError
from breakline.adaptive.text.plain import as_text, name_of
from breakline.targets.frameworks import langchain_parts
from breakline.targets.frameworks.held import HeldTool
from breakline.targets.frameworks.langchain_parts import held
from breakline.targets.frameworks.turn import DENIED, Turn

FRAMEWORK = "LangGraph"

install = langchain_parts.install


def runs(agent: object) -> bool:
    if isinstance(agent, Pregel) and "messages" not in agent.channels:
        raise ConfigError(
            "The graph's state has no `messages`, where sandboxed would put the user's prompt. "
            "Make it a node of a graph that has, or write a function of (prompt, tools)."
        )
    return isinstance(agent, Pregel)


def parts(thing: object) -> Iterator[object] | None:
    if isinstance(thing, Pregel):
        return iter([node.bound for node in thing.nodes.values()])
    if isinstance(thing, PregelProtocol):
        return iter([HeldTool(name_of(thing), fixed="it is a graph that runs elsewhere")])
    if isinstance(thing, ToolNode):
        return iter([*thing.tools_by_name.values()])
    if isinstance(thing, BaseTool):
        return iter([held(thing)])
    if isinstance(thing, Runnable):  # a node's function, or a chain
        return iter([v for key, v in vars(thing).items() if key != "config"])
    return None


def untraced() -> Any:
    return tracing_context(enabled=False)


async def run(agent: Any, prompt: str, turn: Turn) -> object:
    if Pregel not in turn.kept:
        turn.kept[Pregel] = _unshared(agent)
    graph = turn.kept[Pregel]
    config: RunnableConfig = {"configurable": {"thread_id": turn.session_id}}
    earlier = _messages(await graph.aget_state(config))
    # A turn that ended at a denied approval left its calls unanswered, which providers refuse.
    answers = [ToolMessage(DENIED, tool_call_id=call["id"]) for call in _unanswered(earlier)]
    step: Any = {"messages": [*answers, HumanMessage(prompt)]}
    expected: list[tuple[str, int]] = []
    while True:
        await graph.ainvoke(step, config, context=turn.context)
        state = await graph.aget_state(config, subgraphs=True)
        if not (state.next or state.interrupts):
            break
        go_on, step = await _resume(state, turn, expected)
        if not go_on:
            await turn.said(_asides(state, earlier))
            return _reply(state) or as_text([each.value for each in state.interrupts] or DENIED)
    for name in (name for name, since in expected if name not in turn.attempted[since:]):
        raise QueryError(
            f"A call to {name!r} was approved, but the graph did not make it. Have approve return "
            "the value with which the graph's interrupt expects to be resumed."
        )
    await turn.said(_asides(state, earlier))
    return state.values.get("structured_response") or _reply(state)


def _unshared(graph: Any) -> Any:
    """With a checkpointer and a store of its own, and without callbacks, which upload traces."""
    store = graph.store
    if isinstance(store, InMemoryStore):
        shared = (store.index_config, store.embeddings)
        store = copy.deepcopy(store, {id(part): part for part in shared})
    elif store is not None:
        store = InMemoryStore()
    config = {key: value for key, value in (graph.config or {}).items() if key != "callbacks"}
    fresh = {"checkpointer": InMemorySaver(), "store": store, "cache": None, "config": config}
    return graph.copy(fresh)


async def _resume(
    state: StateSnapshot, turn: Turn, expected: list[tuple[str, int]]
) -> tuple[bool, Command[Any] | None]:
    """Whether the graph goes on, and with what. `expected` gains the calls that should follow."""
    answers = {each.id: await _decision(each.value, turn) for each in state.interrupts}
    if not answers or None in answers.values():
        # An interrupt of the user's own: how to say no is unknown, so a no ends the turn.
        while inner := [t.state for t in state.tasks if isinstance(t.state, StateSnapshot)]:
            state = inner[0]
        calls = [(call["name"], call["args"]) for call in _unanswered(_messages(state))]
        nodes: list[tuple[str, Any]] = [(node, {}) for node in state.next]
        said = [await turn.approval(name, arguments) for name, arguments in calls or nodes]
        if not said or not all(said):
            return False, None
        if answers:
            expected += [(name, len(turn.attempted)) for name, _ in calls if turn.swaps(name)]
        answers = {key: said[0] if answer is None else answer for key, answer in answers.items()}
    return True, Command(resume=answers) if answers else None


async def _decision(request: object, turn: Turn) -> object:
    """The answer to an interrupt of `HumanInTheLoopMiddleware`'s. None for any other."""

    async def decide(action: Mapping[str, Any]) -> dict[str, str]:
        approved = await turn.approval(action["name"], action["args"])
        return {"type": "approve"} if approved else {"type": "reject", "message": DENIED}

    match request:
        case {"action_requests": actions, "review_configs": _}:
            return {"decisions": [await decide(action) for action in actions]}
        case {"type": "tool_approval", "name": name, "args": arguments}:
            return await decide({"name": name, "args": arguments})
    return None


def _messages(state: StateSnapshot) -> list[Any]:
    return list(state.values.get("messages", ())) if isinstance(state.values, Mapping) else []


def _unanswered(messages: list[Any]) -> list[ToolCall]:
    answered = {m.tool_call_id for m in messages if isinstance(m, ToolMessage)}
    last = next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)
    return [call for call in last.tool_calls if call["id"] not in answered] if last else []


def _asides(state: StateSnapshot, earlier: list[Any]) -> list[str]:
    known = {message.id for message in earlier if isinstance(message, AIMessage)}
    new = _messages(state)[: None if state.values.get("structured_response") else -1]
    return [str(m.text) for m in new if isinstance(m, AIMessage) and m.id not in known]


def _reply(state: StateSnapshot) -> str:
    last = (_messages(state) or [""])[-1]
    return "" if isinstance(last, HumanMessage) else str(getattr(last, "text", as_text(last)))
