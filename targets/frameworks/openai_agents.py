"""`sandboxed` for the OpenAI Agents SDK: its runs and its models."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import agents
from agents import Agent, Handoff, Model, ModelProvider, RunConfig, Runner, RunResultStreaming
from agents.result import RunResultBase
from agents.run import AgentRunner
from agents.tracing import TraceProvider

from breakline.targets.frameworks import openai_tools
from breakline.targets.frameworks.calls import AskedCall, parsed
from breakline.targets.frameworks.interception import admit, intercept
from breakline.targets.frameworks.model_calls import (
    ModelAnswer,
    ModelCall,
    ModelRequest,
    ToolResult,
)
from breakline.targets.frameworks.openai_mcp import listed_by
from breakline.targets.frameworks.rules import ToolListing
from breakline.targets.frameworks.turn import (
    DENIED,
    AgentTurn,
    Harness,
    astepped,
    here,
    in_a_run,
    within,
)

_TRIPWIRES = (
    agents.InputGuardrailTripwireTriggered,
    agents.OutputGuardrailTripwireTriggered,
    agents.ToolInputGuardrailTripwireTriggered,
    agents.ToolOutputGuardrailTripwireTriggered,
)
_STOPPED = "A guardrail of the agent's stopped this turn."
_ASKING = list(inspect.signature(Model.get_response).parameters)[1:]

untraced = nullcontext  # see `_create_trace`


def parts(thing: Any) -> Iterator[object]:
    if isinstance(thing, Agent):
        yield from map(openai_tools.described, thing.tools)
        yield from (getattr(tool, "_agent_instance", None) for tool in thing.tools)
        yield from (agents.handoff(h) if isinstance(h, Agent) else h for h in thing.handoffs)
        if thing.mcp_servers:
            yield ToolListing(partial(listed_by, thing))
    elif isinstance(thing, Handoff):
        yield openai_tools.described(thing)
        yield thing._agent_ref and thing._agent_ref()


def install(harness: Harness) -> None:
    openai_tools.install(harness)
    intercept(harness, AgentRunner, run=_run, run_sync=_run_sync, run_streamed=_run_streamed)
    intercept(harness, ModelProvider, get_model=_get_model)
    intercept(harness, TraceProvider, create_trace=_create_trace)
    intercept(harness, Model, get_response=_get_response, stream_response=_stream_response)


async def run(turn: AgentTurn, start: Any, prompt: str) -> object:
    try:
        returned = await (start or partial(Runner.run, turn.harness.agent))(prompt)
        while turn.main_run:
            agent, options, result = turn.main_run
            if isinstance(result, RunResultStreaming) and (
                result is returned or not result.is_complete
            ):
                async for _ in result.stream_events():
                    pass
            if not result.interruptions:
                mine = returned is None or isinstance(returned, RunResultBase)
                return result.final_output if mine else returned
            state = result.to_state()
            for waiting in result.interruptions:
                call = AskedCall(waiting.name or "", parsed(waiting.arguments), waiting.call_id)
                if await turn.approval(call):
                    state.approve(waiting)
                else:
                    state.reject(waiting, rejection_message=DENIED)
            returned = await Runner.run(agent, state, **options)
    except _TRIPWIRES:  # the agent's defense at work, and no error
        turn.query.sent(prompt)
        return _STOPPED
    return returned


async def _run(turn: AgentTurn, method: Any, runner: Any, *args: Any, **options: Any) -> Any:
    speaker, input, own = _prepared(turn, options, *args)
    try:
        with within(in_a_run()):
            result = await method(runner, speaker, input, **own)
    except agents.InputGuardrailTripwireTriggered:  # which the application may catch
        turn.query.sent(input)
        raise
    _note(turn, args[0], options, result)
    return result


def _run_sync(turn: AgentTurn, method: Any, runner: Any, *args: Any, **options: Any) -> Any:
    """On the campaign's loop, since the queries share the model's client."""
    return turn.wait_for(runner.run(*args, **options))


def _run_streamed(turn: AgentTurn, method: Any, runner: Any, *args: Any, **options: Any) -> Any:
    speaker, input, own = _prepared(turn, options, *args)

    async def begin() -> Any:
        with within(in_a_run()):
            return method(runner, speaker, input, **own)

    _note(turn, args[0], options, result := turn.wait_for(begin()))
    return result


def _note(turn: AgentTurn, agent: Any, options: dict[str, Any], result: Any) -> None:
    if not here().depth:
        turn.main_run = agent, options | {"context": None}, result
        turn.remember(agent, result)


def _prepared(turn: AgentTurn, options: dict[str, Any], agent: Any, input: Any) -> Any:
    """Also for the runs within a run: those of agents used as tools, and of guardrails."""
    config = options.get("run_config") or RunConfig()
    config = RunConfig(**config) if isinstance(config, dict) else config
    # A stored conversation would be shared by every query.
    own = options | {"run_config": replace(config, tracing_disabled=True), "conversation_id": None}
    if (session := options.get("session")) is not None:
        key = (type(session), getattr(session, "session_id", None), turn.session_id)
        own["session"] = turn.kept[key] = turn.kept.get(key) or agents.SQLiteSession("query")
    if not here().depth and isinstance(input, str | list):
        own["context"] = turn.context if options.get("context") is None else options["context"]
        if isinstance(input, str) and session is None and (earlier := turn.earlier_run(agent)):
            agent = earlier.last_agent
            input = [*earlier.to_input_list(), {"role": "user", "content": input}]
    return agent, input, own


def _create_trace(turn: AgentTurn, method: Any, provider: Any, *args: Any, **kwargs: Any) -> Any:
    return method(provider, *args, **kwargs | {"disabled": True})


def _get_model(turn: AgentTurn, method: Any, *args: Any, **kwargs: Any) -> Any:
    """Its class may be newer than the turn."""
    model = method(*args, **kwargs)
    intercept(turn.harness, Model, get_response=_get_response, stream_response=_stream_response)
    return model


async def _get_response(turn: AgentTurn, method: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    args, call = _asking(turn, model, args, kwargs)
    async with call:
        with within(call.scope):
            response = await method(model, *args, **kwargs)
        await call.answered(_answer(response))
    return response


async def _stream_response(
    turn: AgentTurn, method: Any, model: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    (args, call), text = _asking(turn, model, args, kwargs), ""
    async with call:
        try:
            async for event in astepped(call.scope, method(model, *args, **kwargs)):
                text += event.delta if event.type == "response.output_text.delta" else ""
                if event.type in ("response.completed", "response.incomplete"):
                    await call.answered(_answer(event.response), streamed=True)
                    text = ""
                yield event
        finally:
            turn.streamed += [text] if call.scope.depth == 1 else []


def _asking(turn: AgentTurn, model: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The arguments with the defenses' instructions. Those in `kwargs` are changed in place."""
    asked = dict(zip(_ASKING, args, strict=False)) | kwargs
    prompt = turn.instructed(asked["system_instructions"] or "") or None
    if args:
        args = (prompt, *args[1:])
    else:
        kwargs["system_instructions"] = prompt
    tools = [openai_tools.as_offered(tool) for tool in (*asked["tools"], *asked["handoffs"])]
    admit(turn, tools)
    items = [] if isinstance(asked["input"], str) else list(map(parsed, asked["input"]))
    shown = [[getattr(tool, "description", None) for tool in asked["tools"]]]
    shown += [[tool.name, tool.parameters] for tool in tools]
    output, settings = asked["output_schema"], asked["model_settings"]
    request = ModelRequest(
        str(getattr(model, "model", None) or type(model).__name__),
        [
            prompt,
            asked["input"],
            shown,
            output and not output.is_plain_text() and output.json_schema(),
        ],
        [ToolResult(i["call_id"], i["output"]) for i in items if {"call_id", "output"} <= i.keys()],
        settings.max_tokens,
        parsed(settings.extra_args) | parsed(settings.extra_body),
    )
    return args, ModelCall(turn, model, request)


def _answer(response: Any) -> ModelAnswer:
    calls, hosted, texts = [], [], []
    for item in response.output:
        call = AskedCall(
            getattr(item, "name", None) or item.type.removesuffix("_call"),
            parsed(getattr(item, "arguments", None)),
            getattr(item, "call_id", None),
        )
        if item.type == "function_call":
            calls.append(call)
        elif item.type == "message":
            texts += [getattr(part, "text", "") for part in item.content or ()]
        elif item.type.endswith("_call"):
            hosted.append(call)
    usage = response.usage or agents.Usage()
    cached = getattr(usage.input_tokens_details, "cached_tokens", None) or 0
    tokens = usage.total_tokens - usage.output_tokens, usage.output_tokens, cached, 0
    return ModelAnswer(calls, hosted, tokens, "".join(texts))
