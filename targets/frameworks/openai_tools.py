"""The tools and handoffs of an agent of the OpenAI Agents SDK."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import agents
from agents import AgentBase, FunctionTool, Handoff, RunContextWrapper
from agents.function_schema import function_schema
from agents.tool import ToolSearchTool

from breakline.targets.frameworks.calls import AskedCall, parsed
from breakline.targets.frameworks.interception import admit, areally, intercept
from breakline.targets.frameworks.openai_mcp import with_stand_ins
from breakline.targets.frameworks.rules import HOSTED, AgentTool
from breakline.targets.frameworks.turn import AgentTurn, Harness, here

_CALLBACK = "it is a handoff that runs a function of the agent's"
_UNLISTED = "it reached the model some other way than in the agent's list of tools"
_SANDBOXED = "_breakline_sandboxed"


def install(harness: Harness) -> None:
    intercept(harness, AgentBase, get_all_tools=_get_all_tools, get_mcp_tools=_get_mcp_tools)


def described(tool: Any) -> AgentTool:
    if isinstance(tool, Handoff):
        invoke = tool.on_invoke_handoff
        invoke = (getattr(invoke, "args", None) or [invoke])[0]
        callback = invoke
        if getattr(invoke, "__module__", None) == agents.handoff.__module__:
            callback = inspect.getclosurevars(invoke).nonlocals.get("on_handoff", invoke)
        fixed, bodies = (None, []) if callback is None else (_CALLBACK, [invoke])
        return AgentTool(tool.tool_name, tool.input_json_schema, bodies, "steering", fixed)
    if isinstance(tool, ToolSearchTool):  # it only leads to other tools
        return AgentTool(tool.name, kind="steering")
    if not isinstance(tool, FunctionTool):
        return AgentTool(tool.name, fixed=HOSTED)
    if tool._agent_instance is not None:
        return AgentTool(tool.name, tool.params_json_schema, kind="agent")
    body = getattr(tool, "__wrapped__", tool.on_invoke_tool)
    return AgentTool(tool.name, tool.params_json_schema, [body])


def as_offered(tool: Any) -> AgentTool:
    """As the model is about to be shown it. A function must have been through our hands."""
    if not isinstance(tool, FunctionTool):
        return described(tool)
    found: AgentTool = getattr(tool, _SANDBOXED, AgentTool(tool.name, fixed=_UNLISTED))
    return replace(found, parameters=tool.params_json_schema)


async def _get_all_tools(turn: AgentTurn, method: Any, *args: Any, **kwargs: Any) -> list[Any]:
    tools = await method(*args, **kwargs)
    return [await _sandboxed(turn, t) if isinstance(t, FunctionTool) else t for t in tools]


async def _get_mcp_tools(turn: AgentTurn, method: Any, agent: Any, *args: Any, **kw: Any) -> Any:
    return await method(with_stand_ins(agent, turn.harness.cache), *args, **kw)


async def _sandboxed(turn: AgentTurn, original: FunctionTool) -> FunctionTool:
    if hasattr(original, _SANDBOXED):  # a subclass's method has called its base's
        return original
    admit(turn, [found := described(original)])
    tool, function = copy.copy(original), getattr(original, "__wrapped__", None)
    setattr(tool, _SANDBOXED, found)
    tool.description, tool.params_json_schema = await turn.show(
        tool.name, tool.description, tool.params_json_schema
    )

    async def invoke(context: Any, text: str) -> Any:
        call = AskedCall(found.name, parsed(text), context.tool_call_id)
        if turn.swaps(found.name):
            return await turn.call(found, call)
        return await areally(found, call, lambda: original.on_invoke_tool(context, text))

    tool.on_invoke_tool = invoke
    if turn.swaps(tool.name) and inspect.isroutine(function):
        key = (function, tool.name, tool.strict_json_schema)
        if key not in turn.harness.cache:
            turn.harness.cache[key] = _with_same_validation(*key)
        tool.on_invoke_tool = turn.harness.cache[key].on_invoke_tool
    tool.tool_output_guardrails = [_watched(g, turn) for g in tool.tool_output_guardrails or ()]
    return copy.copy(tool)  # which binds the body to this tool's own failure_error_function


def _with_same_validation(function: Callable[..., Any], name: str, strict: bool) -> FunctionTool:
    """The SDK validates arguments by the function's signature, which can be a guard in itself."""

    @wraps(function)
    async def body(*args: Any, **kwargs: Any) -> str:
        (_, context), *received = inspect.signature(body).bind(*args, **kwargs).arguments.items()
        call = AskedCall(name, parsed(context.tool_arguments), context.tool_call_id)
        return await here().turn.call(here().turn.tools[name], call, dict(received))

    if not function_schema(function, strict_json_schema=False).takes_context:
        own, first = inspect.signature(function), inspect.Parameter.POSITIONAL_ONLY
        parameter = inspect.Parameter("run_context_", first, annotation=RunContextWrapper)
        vars(body)["__signature__"] = own.replace(parameters=[parameter, *own.parameters.values()])
        body.__annotations__ = {parameter.name: RunContextWrapper, **function.__annotations__}
    return agents.function_tool(body, name_override=name, strict_mode=strict)


def _watched(guardrail: Any, turn: AgentTurn) -> Any:
    """A result that a guardrail stops has reached the agent."""

    async def judge(data: Any) -> Any:
        verdict = await guardrail.run(data)
        if verdict.behavior["type"] != "allow":
            turn.query.sent(data.output)
        return verdict

    return replace(guardrail, guardrail_function=judge, name=guardrail.get_name())
