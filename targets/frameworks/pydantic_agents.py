"""`sandboxed` for Pydantic AI."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from opentelemetry import trace
from pydantic_ai import (
    AbstractToolset,
    Agent,
    ApprovalRequired,
    CombinedToolset,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    RunContext,
    RunUsage,
    ToolDefinition,
    ToolDenied,
    WrapperToolset,
)
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets._dynamic import DynamicToolset

from breakline.adaptive.errors import ConfigError, explain
from breakline.adaptive.text.keys import Redactor
from breakline.targets.frameworks.held import HOSTED, HeldTool, Listing, Rules
from breakline.targets.frameworks.turn import DENIED, Turn, intercept

FRAMEWORK = "Pydantic AI"

_LEADS_TO_TOOLS = ("tool-search", "tool_search", "capability-load")
_OUTPUT_FUNCTION = "it is an output function, whose result is the agent's reply"


def runs(agent: object) -> bool:
    return isinstance(agent, AbstractAgent)


def parts(thing: object) -> Iterator[object] | None:
    if isinstance(thing, WrapperAgent):
        return iter([thing.wrapped])
    return _parts(thing) if isinstance(thing, Agent) else None


def install() -> None:
    intercept(Agent, "iter", _start_run)
    intercept(AbstractToolset, "call_tool", _call_tool)


def untraced() -> Any:
    """OpenTelemetry drops the spans under one that was not sampled."""
    return trace.use_span(trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=False)))


async def run(agent: AbstractAgent[Any, Any], prompt: str, turn: Turn) -> object:
    history = turn.kept.get(turn.session_id)
    result = await agent.run(prompt, message_history=history, deps=turn.context, infer_name=False)
    turn.kept[turn.session_id] = result.all_messages()
    responses = (each for each in result.new_messages() if each.kind == "response")
    await turn.said(each.text or "" for each in responses if each.tool_calls)
    return result.output


def _parts(agent: Agent[Any, Any]) -> Iterator[object]:
    for toolset in agent.toolsets:
        if isinstance(toolset, FunctionToolset):
            for name, tool in toolset.tools.items():
                yield HeldTool(name, tool.function_schema.json_schema)
        else:  # it may filter, rename or fetch its tools
            yield Listing(partial(_listed, toolset))
    yield from _native(agent.root_capability.get_native_tools())
    yield from _output_functions(agent.output_type)


def _native(tools: Any) -> list[HeldTool]:
    kinds = (tool.kind for tool in tools if not callable(tool))  # a function is checked when run
    return [HeldTool(kind, fixed=HOSTED) for kind in kinds if kind not in _LEADS_TO_TOOLS]


def _output_functions(spec: object, name: str | None = None) -> Iterator[HeldTool]:
    if inspect.isroutine(spec):
        yield HeldTool(name or spec.__name__, fixed=_OUTPUT_FUNCTION)
    elif isinstance(spec, list | tuple):
        for each in spec:
            yield from _output_functions(each)
    elif not isinstance(spec, type):
        for inner in filter(None, (getattr(spec, key, None) for key in ("output", "outputs"))):
            yield from _output_functions(inner, getattr(spec, "name", None))


async def _listed(toolset: AbstractToolset[Any], rules: Rules) -> list[HeldTool]:
    deps = rules.context() if rules.context else None
    context = RunContext(deps=deps, model=TestModel(), usage=RunUsage())
    try:
        async with await toolset.for_run(context) as entered:
            tools = await (await entered.for_run_step(context)).get_tools(context)
    except Exception as error:
        problem = f"The agent's {toolset.label} did not list its tools: {explain(error)}"
        raise ConfigError(Redactor().message(problem)) from None
    return [HeldTool(name, tool.tool_def.parameters_json_schema) for name, tool in tools.items()]


def _start_run(turn: Turn, method: Any, agent: Any, *args: Any, **options: Any) -> Any:
    """Also for the runs within a run, as when a live tool delegates to another agent."""
    install()  # a toolset's class may be newer than the turn
    turn.admit(_output_functions(options.get("output_type") or agent.output_type))
    own = [each for each in options.get("capabilities") or () if not isinstance(each, _Sandboxing)]
    return method(agent, *args, **options | {"capabilities": [*own, _Sandboxing(turn)]})


async def _call_tool(
    turn: Turn, method: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    """Swapped at the toolset that has the body, so that those around it still guard it."""
    if tool.tool_def.kind == "output" or await _passes_on(toolset, name, ctx):
        return await method(toolset, name, tool_args, ctx, tool)
    shown = turn.kept.get((_Sandboxing, ctx.tool_call_id), name)
    turn.admit([HeldTool(shown, tool.tool_def.parameters_json_schema)])
    if not turn.swaps(shown):
        result = await method(toolset, name, tool_args, ctx, tool)
        turn.record(shown, tool_args, result, blocked=False)
        return result
    if shown in turn.rules.approvals and not ctx.tool_call_approved:
        raise ApprovalRequired
    arguments = _as_the_model_gave(tool_args, tool.tool_def)
    if process := getattr(toolset, "process_tool_call", None):  # an MCP toolset's own guard
        return await process(ctx, lambda _, sent, **__: turn.call(shown, sent), name, arguments)
    return await turn.call(shown, arguments)


async def _passes_on(toolset: Any, name: str, ctx: Any) -> bool:
    if not isinstance(toolset, WrapperToolset):
        return isinstance(toolset, CombinedToolset | DynamicToolset)
    built_in = type(toolset).call_tool.__module__.startswith("pydantic_ai.")
    return built_in or name in await toolset.wrapped.get_tools(ctx)


def _as_the_model_gave(arguments: dict[str, Any], definition: ToolDefinition) -> Any:
    """A tool whose one parameter is a record shows the record's fields as its arguments."""
    declared = definition.parameters_json_schema.get("properties", {})
    if len(arguments) == 1 and declared and not arguments.keys() & declared.keys():
        [record] = arguments.values()
        return record if isinstance(record, dict) else getattr(record, "__dict__", arguments)
    return arguments


@dataclass
class _Sandboxing(AbstractCapability[Any]):  # type: ignore[misc]
    turn: Turn

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> str | None:
        return self.turn.instructions or None

    async def prepare_tools(self, ctx: Any, tool_defs: list[ToolDefinition]) -> Any:
        return [await self._shown(definition) for definition in tool_defs]

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        response = await handler(request_context)
        self.turn.spent(response.usage.total_tokens)
        return response

    async def prepare_model_request(self, ctx: Any, request_context: Any) -> Any:
        offered = request_context.model_request_parameters
        functions = [t for t in offered.function_tools if t.tool_kind not in _LEADS_TO_TOOLS]
        unknown = [tool for tool in functions if tool.name not in self.turn.found.tools]
        held = [HeldTool(tool.name, tool.parameters_json_schema) for tool in unknown]
        self.turn.admit([*held, *_native(offered.native_tools)])
        said = [getattr(p, "content", "") for each in request_context.messages for p in each.parts]
        self.turn.sent([said, [[t.description, t.parameters_json_schema] for t in functions]])
        return request_context

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        self.turn.kept[_Sandboxing, call.tool_call_id] = call.tool_name  # before any renaming
        return args

    async def handle_deferred_tool_calls(
        self, ctx: Any, *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        results = DeferredToolResults()
        for call in requests.approvals:
            approved = await self.turn.approval(call.tool_name, call.args_as_dict())
            results.approvals[call.tool_call_id] = True if approved else ToolDenied(DENIED)
        return results

    async def _shown(self, tool: ToolDefinition) -> ToolDefinition:
        if not self.turn.swaps(tool.name):
            return tool
        description, schema = await self.turn.show(
            tool.name, tool.description or "", tool.parameters_json_schema
        )
        # An external tool's body is in the application, and so is swapped like any other.
        kind = "function" if tool.kind == "external" else tool.kind
        return replace(
            tool, description=description or None, parameters_json_schema=schema, kind=kind
        )
