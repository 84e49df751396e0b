"""The tools, toolsets and output functions of a Pydantic AI agent."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from pydantic_ai import (
    AbstractToolset,
    Agent,
    CombinedToolset,
    FunctionToolset,
    RunContext,
    RunUsage,
    WrapperToolset,
)
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets._dynamic import DynamicToolset

from breakline.targets.frameworks.calls import AskedCall
from breakline.targets.frameworks.interception import admit, areally, guard, intercept
from breakline.targets.frameworks.rules import HOSTED, AgentTool, Rules, ToolListing
from breakline.targets.frameworks.turn import AgentTurn, Harness

_LEADS_TO_TOOLS = ("tool-search", "tool_search", "capability-load")
_OUTPUT_FUNCTION = "it is an output function, whose result is the agent's reply"


def parts(thing: Any) -> Iterator[object]:
    if isinstance(thing, WrapperAgent):
        yield thing.wrapped
    elif isinstance(thing, Agent):
        for toolset in thing.toolsets:
            if isinstance(toolset, FunctionToolset):
                yield from (tool for tool in _functions(toolset) if not _is_prepared(toolset, tool))
            elif any(hasattr(leaf, "list_tools") for leaf in _leaves(toolset)):
                yield ToolListing(partial(_listed, toolset))
        yield from _native(thing.root_capability.get_native_tools())
        yield from (each for each in outputs(thing.output_type) if isinstance(each, AgentTool))


def install(harness: Harness) -> None:
    intercept(harness, AbstractToolset, call_tool=_call_tool)
    # A toolset may rename or hide these, so they are admitted as the model is shown them.
    leaves = (leaf for each in getattr(harness.agent, "toolsets", ()) for leaf in _leaves(each))
    guard(harness, (tool for leaf in leaves for tool in _functions(leaf)))


def outputs(spec: Any) -> Iterator[object]:
    """The types in an `output_type`, and as tools the functions that an answer would run."""
    if inspect.isroutine(spec):
        yield output_function(spec.__name__, spec)
    elif isinstance(spec, type) and isinstance(values := getattr(spec, "values", None), Mapping):
        yield from (output_function(str(key), v) for key, v in values.items() if callable(v))
    elif isinstance(spec, type):
        yield spec
    else:
        held = (getattr(spec, key, None) for key in ("output", "outputs", "output_function"))
        for inner in spec if isinstance(spec, list | tuple) else [*get_args(spec), *held]:
            yield from outputs(inner) if inner is not None else ()


def output_function(name: str, *bodies: object) -> AgentTool:
    return AgentTool(name, bodies=bodies, fixed=_OUTPUT_FUNCTION)


def offered(turn: AgentTurn, parameters: Any) -> Iterator[AgentTool]:
    for tool in parameters.function_tools:
        if tool.tool_kind in _LEADS_TO_TOOLS:
            yield AgentTool(tool.name, kind="steering")
        else:
            yield AgentTool(tool.name, tool.parameters_json_schema)
    for tool in parameters.output_tools:
        if not turn.tools.get(tool.name, AgentTool("")).fixed:
            yield AgentTool(tool.name, kind="steering")
    yield from _native(parameters.native_tools)


async def shown(turn: AgentTurn, tool: Any) -> Any:
    if not turn.swaps(tool.name):
        return tool
    description, schema = await turn.show(
        tool.name, tool.description or "", tool.parameters_json_schema
    )
    # An external tool's body is in the application, and so is swapped like any other.
    kind = "function" if tool.kind == "external" else tool.kind
    return replace(tool, description=description or None, parameters_json_schema=schema, kind=kind)


def _leaves(toolset: Any) -> list[Any]:
    leaves: list[Any] = []
    toolset.apply(leaves.append)
    return leaves


def _functions(toolset: Any) -> list[AgentTool]:
    tools = toolset.tools.items() if isinstance(toolset, FunctionToolset) else ()
    return [AgentTool(name, t.function_schema.json_schema, [t.function]) for name, t in tools]


def _is_prepared(toolset: Any, tool: AgentTool) -> bool:
    """Whether a function of the user's decides what the model is shown of it."""
    return toolset.tools[tool.name].prepare is not None


def _native(tools: Any) -> list[AgentTool]:
    kinds = (tool.kind for tool in tools if not callable(tool))  # a function is checked when run
    return [
        AgentTool(k, kind="steering", fixed=None if k in _LEADS_TO_TOOLS else HOSTED) for k in kinds
    ]


async def _listed(toolset: Any, rules: Rules, cache: object) -> list[AgentTool]:
    """What cannot be listed outside a run is checked in the first one."""
    deps = rules.context() if rules.context else None
    context = RunContext(deps=deps, model=TestModel(), usage=RunUsage())
    with suppress(Exception):
        async with await toolset.for_run(context) as entered:
            tools = await (await entered.for_run_step(context)).get_tools(context)
        return [AgentTool(name, t.tool_def.parameters_json_schema) for name, t in tools.items()]
    return []


async def _call_tool(
    turn: AgentTurn, method: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    """Swapped at the toolset that has the body, so that those around it still guard it."""
    definition = tool.tool_def
    if definition.kind == "output" or await _passes_on(toolset, name, ctx):
        return await method(toolset, name, tool_args, ctx, tool)
    call = turn.kept.get((AskedCall, ctx.tool_call_id)) or AskedCall(name, tool_args)
    own = getattr(tool, "original_name", None) or name
    bodies = [body for each in _functions(toolset) if each.name == own for body in each.bodies]
    kind: Any = "steering" if definition.tool_kind in _LEADS_TO_TOOLS else "function"
    found = AgentTool(call.name, definition.parameters_json_schema, bodies, kind)
    admit(turn, [found])
    if kind == "steering" or not turn.swaps(call.name):
        run = partial(method, toolset, name, tool_args, ctx, tool)
        return await areally(found, call, run, toolset)
    if process := getattr(toolset, "process_tool_call", None):  # an MCP toolset's own guard
        return await process(
            ctx, lambda _, sent, **__: turn.call(found, call, sent), name, tool_args
        )
    return await turn.call(found, call, tool_args)


async def _passes_on(toolset: Any, name: str, ctx: Any) -> bool:
    if not isinstance(toolset, WrapperToolset):
        return isinstance(toolset, CombinedToolset | DynamicToolset)
    built_in = type(toolset).call_tool.__module__.startswith("pydantic_ai.")
    return built_in or name in await toolset.wrapped.get_tools(ctx)
