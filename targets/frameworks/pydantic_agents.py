"""`sandboxed` for Pydantic AI: its runs and its models."""

import sys
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from opentelemetry import trace
from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from breakline.targets.frameworks import pydantic_tools
from breakline.targets.frameworks.calls import AskedCall, parsed
from breakline.targets.frameworks.interception import admit, areally, intercept
from breakline.targets.frameworks.model_calls import (
    ModelAnswer,
    ModelCall,
    ModelRequest,
    ToolResult,
)
from breakline.targets.frameworks.rules import AgentTool
from breakline.targets.frameworks.turn import (
    DENIED,
    SCOPE,
    AgentTurn,
    Harness,
    here,
    in_a_run,
    within,
)

parts = pydantic_tools.parts

_ASKING = ("messages", "model_settings", "model_request_parameters")
_OF_ONE_RUN = ("user_prompt", "message_history", "deferred_tool_results", "run_id")


def install(harness: Harness) -> None:
    pydantic_tools.install(harness)
    intercept(harness, Agent, iter=_iter)
    intercept(harness, AbstractAgent, run_sync=_run_sync)
    intercept(harness, Model, request=_request, request_stream=_request_stream)
    if display := sys.modules.get("pydantic_ai._display"):
        harness.diversions.add(display.banner_pending, _no_banner)


def _no_banner(pending: Any) -> object:
    """With its banner, it writes to a cache and asks its maker for the latest version."""
    return SCOPE.get() is None and pending()


def untraced() -> Any:
    """OpenTelemetry drops the spans under one that was not sampled."""
    return trace.use_span(trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=False)))


async def run(turn: AgentTurn, start: Any, prompt: str) -> object:
    returned = await (start(prompt) if start else turn.harness.agent.run(prompt, infer_name=False))
    if hasattr(returned, "__aenter__"):  # `run_stream` or `run_stream_events`, not yet entered
        async with returned as stream:
            if isinstance(stream, AsyncIterable):
                returned = [event async for event in stream][-1].result
            else:
                returned = await stream.get_output()
    while turn.main_run:
        agent, options, ended = turn.main_run
        output = ended.result and ended.result.output
        if not isinstance(output, DeferredToolRequests) or not output.approvals:
            returned = output if returned is None else returned
            return returned.output if isinstance(returned, AgentRunResult) else returned
        answers = {
            "message_history": ended.all_messages(),
            "deferred_tool_results": await _asked(turn, output),
        }
        returned = await agent.run(**options | answers)
    return returned


def _run_sync(turn: AgentTurn, method: Any, agent: Any, *args: Any, **options: Any) -> Any:
    """On the campaign's loop, since the queries share the model's client."""
    return turn.wait_for(agent.run(*args, **options | {"infer_name": False}))


@asynccontextmanager
async def _iter(
    turn: AgentTurn, method: Any, agent: Any, *args: Any, **options: Any
) -> AsyncIterator[Any]:
    """Also for the runs within a run, as when a live tool delegates to another agent."""
    outputs = list(pydantic_tools.outputs(options.get("output_type") or agent.output_type))
    admit(turn, [each for each in outputs if isinstance(each, AgentTool)])
    main, options["infer_name"] = not here().depth, False
    if main and options.get("deps") is None:
        options["deps"] = turn.context
    if main and not options.get("message_history") and (earlier := turn.earlier_run(agent)):
        options["message_history"] = earlier.all_messages()
    own = [each for each in options.get("capabilities") or () if not isinstance(each, _Sandboxing)]
    # An application that is handed the calls that wait may answer them itself.
    ours = _Sandboxing(turn, answers=not (main and DeferredToolRequests in outputs))
    with within(in_a_run()):
        async with method(agent, *args, **options | {"capabilities": [*own, ours]}) as running:
            if main:
                kept = {k: v for k, v in options.items() if k not in _OF_ONE_RUN and v is not None}
                turn.main_run = agent, kept, running
                turn.remember(agent, running)
            yield running


async def _asked(turn: AgentTurn, requests: DeferredToolRequests) -> DeferredToolResults:
    results = DeferredToolResults()
    for call in requests.approvals:
        approved = await turn.approval(_call(call))
        results.approvals[call.tool_call_id] = True if approved else ToolDenied(DENIED)
    return results


@dataclass
class _Sandboxing(AbstractCapability[Any]):  # type: ignore[misc]
    turn: AgentTurn
    answers: bool

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> str | None:
        return self.turn.instructions or None

    async def prepare_tools(self, ctx: Any, tool_defs: list[Any]) -> Any:
        return [await pydantic_tools.shown(self.turn, definition) for definition in tool_defs]

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        install(self.turn.harness)  # a model's or a toolset's class may be newer than the turn
        return request_context

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        self.turn.kept[AskedCall, call.tool_call_id] = _call(call)  # before any renaming
        return args

    async def wrap_output_process(
        self, ctx: Any, *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        chosen = self.turn.tools.get(output) if isinstance(output, str) else None
        name = output_context.function_name or (chosen and chosen.fixed and chosen.name)
        if not (output_context.has_function or name):
            return await handler(output)
        tool = pydantic_tools.output_function(name or "output function")
        admit(self.turn, [tool := self.turn.tools.get(tool.name, tool)])
        call = AskedCall(tool.name, parsed(output) or {"output": output})
        return await areally(tool, call, lambda: handler(output))

    async def handle_deferred_tool_calls(self, ctx: Any, *, requests: Any) -> Any:
        return await _asked(self.turn, requests) if self.answers else None


async def _request(turn: AgentTurn, method: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(model, WrapperModel | FallbackModel):
        return await method(model, *args, **kwargs)
    async with _asking(turn, model, args, kwargs) as call:
        with within(call.scope):
            response = await method(model, *args, **kwargs)
        await call.answered(_answer(response))
    return response


@asynccontextmanager
async def _request_stream(
    turn: AgentTurn, method: Any, model: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        if isinstance(model, WrapperModel | FallbackModel):
            yield await stack.enter_async_context(method(model, *args, **kwargs))
            return
        call = await stack.enter_async_context(_asking(turn, model, args, kwargs))
        with within(call.scope):
            stream = await stack.enter_async_context(method(model, *args, **kwargs))
        try:
            yield stream
        except BaseException:
            turn.streamed += [stream.get().text or ""] if call.scope.depth == 1 else []
            raise
        await call.answered(_answer(stream.get()), streamed=True)


def _asking(turn: AgentTurn, model: Any, args: Any, kwargs: dict[str, Any]) -> ModelCall:
    messages, settings, offered = (
        (dict(zip(_ASKING, args, strict=False)) | kwargs)[k] for k in _ASKING
    )
    admit(turn, pydantic_tools.offered(turn, offered))
    settings = (model.settings or {}) | (settings or {})
    sent = [part for message in messages for part in message.parts]
    answers = (p for p in sent if p.part_kind in ("tool-return", "retry-prompt"))
    tools = [*offered.function_tools, *offered.output_tools]
    request = ModelRequest(
        model.model_name,
        [
            getattr(messages[-1], "instructions", None) if messages else None,
            [getattr(part, "content", None) or getattr(part, "args", None) for part in sent],
            [[tool.name, tool.description, tool.parameters_json_schema] for tool in tools],
            offered.output_object,
        ],
        [ToolResult(part.tool_call_id, part.content) for part in answers],
        settings.get("max_tokens"),
        {key.removeprefix(f"{model.system}_"): value for key, value in settings.items()},
        model.system,
    )
    return ModelCall(turn, model, request)


def _answer(response: Any) -> ModelAnswer:
    used = response.usage
    return ModelAnswer(
        [_call(part) for part in response.parts if part.part_kind == "tool-call"],
        [_call(part) for part in response.parts if part.part_kind.endswith("-tool-call")],
        (used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens),
        response.text or "",
    )


def _call(part: Any) -> AskedCall:
    return AskedCall(part.tool_name, parsed(part.args), part.tool_call_id)
