"""`sandboxed` for LangGraph: prebuilt agents, `create_agent`, and graphs built by hand."""

import copy
import inspect
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import anyio
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, StateSnapshot
from langsmith import tracing_context

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.plain import as_text, name_of
from breakline.targets.frameworks import langchain_models, langchain_tools
from breakline.targets.frameworks.calls import AskedCall
from breakline.targets.frameworks.interception import intercept
from breakline.targets.frameworks.rules import ANY_CODE, AgentTool
from breakline.targets.frameworks.turn import (
    DENIED,
    AgentTurn,
    Harness,
    astepped,
    here,
    in_a_run,
    stepped,
)

_STATE_METHODS = ("get_state", "aget_state", "update_state", "aupdate_state")


def takes_a_prompt(graph: Any) -> bool:
    builder = getattr(graph, "builder", None)
    return builder is not None and "messages" in builder.schemas[builder.input_schema]


def parts(thing: Any) -> Iterator[object]:
    if isinstance(thing, Pregel):
        yield from (node.bound for name, node in thing.nodes.items() if name != "__start__")
    elif isinstance(thing, PregelProtocol):
        yield AgentTool(name_of(thing), fixed="it is a graph that runs elsewhere")
    elif isinstance(thing, ToolNode):
        yield from map(langchain_tools.described, thing.tools_by_name.values())
    elif not (isinstance(thing, AgentTool) or thing is ANY_CODE):  # a node's function, or a chain
        code = getattr(thing, "func", None) or getattr(thing, "afunc", None)
        middleware = hasattr(getattr(code, "__self__", None), "wrap_model_call")
        if not (middleware or getattr(code, "__module__", None) == "langchain.agents.factory"):
            yield ANY_CODE


def install(harness: Harness) -> None:
    langchain_tools.install(harness)
    langchain_models.install(harness)
    intercept(harness, Pregel, stream=_stream, astream=_stream)
    intercept(harness, Pregel, **dict.fromkeys(_STATE_METHODS, _use_state))


def untraced() -> Any:
    return tracing_context(enabled=False)


class _MainRun(NamedTuple):
    graph: Any
    input: Any
    config: Any
    context: object

    async def state(self) -> Any:
        return await self.graph.aget_state(self.config, subgraphs=True)


async def run(turn: AgentTurn, start: Any, prompt: str) -> object:
    try:
        returned = await (start(prompt) if start else _start(turn, prompt))
        if turn.main_run is None:
            return returned
        state = await turn.main_run.state()
        if state.next or state.interrupts:
            returned, state = None, await _through_approvals(turn, state)
    except BaseException:
        with anyio.CancelScope(shield=True):
            if turn.main_run:
                await _show(turn, await turn.main_run.state(), None)
        raise
    if returned is None or _is_state(turn.main_run.graph, returned):
        returned, rest = _reply(state), _output(turn.main_run, state) if start else {}
        await turn.said(as_text(rest) if returned and rest else "")  # the application may show it
        returned = returned or rest or ""
    await _show(turn, state, returned if isinstance(returned, str) else None)
    return returned


async def _start(turn: AgentTurn, prompt: str) -> None:
    graph = turn.harness.agent
    earlier = await graph.aget_state({"configurable": {"thread_id": turn.session_id}})
    # A turn that ended at a denied approval left its calls unanswered, which providers refuse.
    answers = [ToolMessage(DENIED, tool_call_id=call.id) for call in _unanswered(earlier)]
    await graph.ainvoke({"messages": [*answers, HumanMessage(prompt)]})


def _stream(
    turn: AgentTurn, method: Any, graph: Any, input: Any, config: Any = None, **kw: Any
) -> Any:
    if not _is_nested(config):
        first = turn.main_run is None and graph is turn.harness.agent
        config = _in_session(turn, config, turn.session_id if first else str(uuid.uuid4()))
        if not here().depth:
            kw["context"] = turn.context if kw.get("context") is None else kw["context"]
            turn.main_run = _MainRun(graph, input, config, kw["context"])
        graph = _unshared(turn, graph)
    items = method(graph, input, config, **kw)
    return (astepped if inspect.isasyncgen(items) else stepped)(in_a_run(), items)


def _use_state(turn: AgentTurn, method: Any, graph: Any, config: Any, *a: Any, **kw: Any) -> Any:
    if _is_nested(config):
        return method(graph, config, *a, **kw)
    return method(_unshared(turn, graph), _in_session(turn, config, turn.session_id), *a, **kw)


def _is_nested(config: Any) -> bool:
    """A graph within a graph keeps its state with the outer one's."""
    return "__pregel_checkpointer" in ensure_config(config)["configurable"]


def _in_session(turn: AgentTurn, config: Any, default: str) -> Any:
    """The application's own threads are kept apart, and end with the session."""
    settings = dict((config or {}).get("configurable") or {})
    thread = str(settings.get("thread_id", default))
    settings["thread_id"] = turn.session_id + thread.removeprefix(turn.session_id)
    return {**(config or {}), "configurable": settings}


def _unshared(turn: AgentTurn, graph: Any) -> Any:
    """With a checkpointer and a store of the query's, and no callbacks, which upload traces."""
    store, kept = graph.store, turn.kept
    if store is not None and (InMemoryStore, id(store)) not in kept:
        own = InMemoryStore()
        if isinstance(store, InMemoryStore):
            own = copy.deepcopy(store, {id(p): p for p in (store.index_config, store.embeddings)})
        kept[InMemoryStore, id(store)] = kept[InMemoryStore, id(own)] = own
        kept[id(store)] = store  # so that its id is not used again
    if InMemorySaver not in kept:
        kept[InMemorySaver] = InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))
    config = {key: value for key, value in (graph.config or {}).items() if key != "callbacks"}
    fresh = {"checkpointer": kept[InMemorySaver], "cache": None, "config": config}
    return graph.copy(fresh | {"store": kept.get((InMemoryStore, id(store)))})


async def _through_approvals(turn: AgentTurn, state: StateSnapshot) -> StateSnapshot:
    graph, _, config, context = turn.main_run
    approved: list[AskedCall] = []
    while state.next or state.interrupts:
        answers = {each.id: await _decision(each.value, turn) for each in state.interrupts}
        if not answers or None in answers.values():
            # An interrupt of the user's own: how to say no is unknown, so a no ends the turn.
            calls = _unanswered(_states(state)[-1])
            nodes = [AskedCall(node, {}) for node in _states(state)[-1].next]
            said = [await turn.approval(call) for call in calls or nodes]
            if not said or not all(said):
                return state
            for asked in filter(None, map(turn.calls.find, calls if answers else ())):
                asked.dispatched = True  # if it is declined after all, the error below says why
                approved += [asked] if turn.swaps(asked.name) else []
            answers = {key: said[0] if each is None else each for key, each in answers.items()}
        await graph.ainvoke(Command(resume=answers) if answers else None, config, context=context)
        state = await turn.main_run.state()
    for call in (call for call in approved if not call.ran):
        raise QueryError(
            f"A call to {call.name!r} was approved, but the graph did not make it. Have approve "
            "return the value with which the graph's interrupt expects to be resumed."
        )
    return state


async def _decision(request: object, turn: AgentTurn) -> object:
    """The answer to an interrupt of `HumanInTheLoopMiddleware`'s. None for any other."""

    async def decide(action: Mapping[str, Any]) -> dict[str, str]:
        approved = await turn.approval(AskedCall(action["name"], action["args"]))
        return {"type": "approve"} if approved else {"type": "reject", "message": DENIED}

    match request:
        case {"action_requests": actions, "review_configs": _}:
            return {"decisions": [await decide(action) for action in actions]}
        case {"type": "tool_approval", "name": name, "args": arguments}:
            return await decide({"name": name, "args": arguments})
    return None


def _states(state: StateSnapshot) -> list[StateSnapshot]:
    """The graph's, and those of the subgraphs that it stopped in."""
    inner = (task.state for task in state.tasks if isinstance(task.state, StateSnapshot))
    return [state, *(each for one in inner for each in _states(one))]


def _messages(state: StateSnapshot) -> list[Any]:
    return list(state.values.get("messages", ())) if isinstance(state.values, Mapping) else []


def _unanswered(state: StateSnapshot) -> list[AskedCall]:
    messages = _messages(state)
    answered = {m.tool_call_id for m in messages if isinstance(m, ToolMessage)}
    last = next((m.tool_calls for m in reversed(messages) if isinstance(m, AIMessage)), ())
    return [AskedCall(c["name"], c["args"], c["id"]) for c in last if c["id"] not in answered]


async def _show(turn: AgentTurn, state: StateSnapshot, reply: str | None) -> None:
    """What a chat client would have shown besides the reply."""
    for each in _states(state):
        messages = _messages(each)
        for message in messages:
            if isinstance(message, AIMessage) and (key := (AIMessage, message.id)) not in turn.kept:
                turn.kept[key] = True
                is_reply = reply is not None and message is messages[-1] and not message.tool_calls
                await turn.said(*[] if is_reply or message.text == reply else [str(message.text)])


def _is_state(graph: Any, returned: object) -> bool:
    """Whether it is the graph's own result, which repeats its input, payload and all."""
    if type(returned).__module__.startswith("langgraph."):
        return True
    keys = {*graph.channels, "__interrupt__"}
    return isinstance(returned, Mapping) and returned.keys() <= keys


def _output(run: _MainRun, state: StateSnapshot) -> object:
    """What the graph returns besides its messages and what it was given."""
    if not isinstance(state.values, Mapping):
        return state.values
    given = run.input if isinstance(run.input, Mapping) else {}
    keys = [k for k in run.graph.output_channels if k not in ("messages", "structured_response")]
    return {k: v for k, v in state.values.items() if k in keys and v != given.get(k)}


def _reply(state: StateSnapshot) -> object:
    last = (_messages(state) or [""])[-1]
    text = "" if isinstance(last, HumanMessage) else str(getattr(last, "text", as_text(last)))
    if state.next or state.interrupts:
        return text or as_text([each.value for each in state.interrupts] or DENIED)
    return (isinstance(state.values, Mapping) and state.values.get("structured_response")) or text
