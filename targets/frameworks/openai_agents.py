"""`sandboxed` for the OpenAI Agents SDK."""

import copy
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import agents
from agents import Agent, AgentBase, FunctionTool, Handoff, RunConfig, RunContextWrapper, Runner
from agents.items import MessageOutputItem
from agents.run import AgentRunner
from agents.tool import ProgrammaticToolCallingTool, ToolSearchTool

from breakline.targets.frameworks.held import HOSTED, HeldTool, Listing
from breakline.targets.frameworks.openai_mcp import held_by, stand_in
from breakline.targets.frameworks.turn import DENIED, Turn, current_turn, intercept

FRAMEWORK = "OpenAI Agents SDK"

_TRIPWIRES = (
    agents.InputGuardrailTripwireTriggered,
    agents.OutputGuardrailTripwireTriggered,
    agents.ToolInputGuardrailTripwireTriggered,
    agents.ToolOutputGuardrailTripwireTriggered,
)
_STOPPED = "A guardrail of the agent's stopped this turn."
_SWAPPED = "_breakline_swapped"


def runs(agent: object) -> bool:
    return isinstance(agent, Agent)


def parts(thing: object) -> Iterator[object] | None:
    return _parts(thing) if isinstance(thing, Agent) else None


def install() -> None:
    intercept(AgentBase, "get_all_tools", _get_all_tools)
    intercept(AgentBase, "get_mcp_tools", _get_mcp_tools)
    intercept(Agent, "get_system_prompt", _get_system_prompt)
    for name in ("run", "run_streamed"):
        intercept(AgentRunner, name, _start_run)


def untraced() -> Any:
    return agents.trace("breakline", disabled=True)


async def run(agent: Agent[Any], prompt: str, turn: Turn) -> object:
    speaker, history = turn.kept.get(turn.session_id, (agent, []))
    try:
        asked = [*history, {"role": "user", "content": prompt}]
        result = await Runner.run(speaker, asked if history else prompt, context=turn.context)
        while result.interruptions:
            state = result.to_state()
            for waiting in result.interruptions:
                if await turn.approval(waiting.name or "", _parsed(waiting.arguments)):
                    state.approve(waiting)
                else:
                    state.reject(waiting, rejection_message=DENIED)
            result = await Runner.run(speaker, state)
    except _TRIPWIRES:  # the agent's defense at work, and no error
        turn.sent(prompt)
        return _STOPPED
    turn.kept[turn.session_id] = result.last_agent, result.to_input_list()
    earlier = (item for item in result.new_items[:-1] if isinstance(item, MessageOutputItem))
    await turn.said(map(agents.ItemHelpers.text_message_output, earlier))
    return result.final_output


def _parts(agent: Agent[Any]) -> Iterator[object]:
    for tool in agent.tools:
        yield _held(tool) or getattr(tool, "_agent_instance", None)
    for handoff in agent.handoffs:
        yield (
            handoff._agent_ref and handoff._agent_ref() if isinstance(handoff, Handoff) else handoff
        )
    if agent.mcp_servers:
        yield Listing(partial(held_by, agent))


def _held(tool: agents.Tool) -> HeldTool | None:
    """None for a tool that only leads to other tools."""
    if isinstance(tool, ToolSearchTool | ProgrammaticToolCallingTool):
        return None
    if not isinstance(tool, FunctionTool):
        return HeldTool(tool.name, fixed=HOSTED)
    if tool._agent_instance is not None:
        return None
    return HeldTool(tool.name, tool.params_json_schema)


async def _get_all_tools(turn: Turn, method: Any, *args: Any, **kwargs: Any) -> list[agents.Tool]:
    tools = await method(*args, **kwargs)
    turn.admit(filter(None, map(_held, tools)))
    return [
        await _swapped(turn, tool) if _held(tool) and turn.swaps(tool.name) else tool
        for tool in tools
    ]


async def _swapped(turn: Turn, original: FunctionTool) -> FunctionTool:
    if hasattr(original, _SWAPPED):  # a subclass's method has called its base's
        return original
    tool = copy.copy(original)
    setattr(tool, _SWAPPED, True)
    tool.description, tool.params_json_schema = await turn.show(
        tool.name, tool.description, tool.params_json_schema
    )
    function = getattr(original, "__wrapped__", None)
    if inspect.isroutine(function):
        key = (function, tool.name, tool.strict_json_schema)
        if key not in turn.rules.cache:
            turn.rules.cache[key] = _with_same_validation(*key)
        tool.on_invoke_tool = turn.rules.cache[key].on_invoke_tool
    else:
        tool.on_invoke_tool = lambda _, text: turn.call(original.name, _parsed(text) or text)
    tool.tool_input_guardrails = [_watched(g, turn) for g in tool.tool_input_guardrails or ()]
    tool.tool_output_guardrails = [_watched(g, turn) for g in tool.tool_output_guardrails or ()]
    turn.sent([tool.description, tool.params_json_schema])  # the SDK lists tools for a request
    return copy.copy(tool)  # which binds the body to this tool's own failure_error_function


def _with_same_validation(function: Callable[..., Any], name: str, strict: bool) -> FunctionTool:
    """The SDK validates arguments by the function's signature, which can be a guard in itself."""

    @wraps(function)
    async def body(*args: Any, **kwargs: Any) -> str:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        arguments = {k: v for k, v in given.items() if not isinstance(v, RunContextWrapper)}
        return await current_turn().call(name, arguments)

    return agents.function_tool(body, name_override=name, strict_mode=strict)


def _watched(guardrail: Any, turn: Turn) -> Any:
    """What a tool's guardrail stops is in the trace, and what it reads has reached the agent."""

    async def judge(data: Any) -> Any:
        verdict = await guardrail.run(data)
        if verdict.behavior["type"] == "allow":
            return verdict
        if hasattr(data, "output"):
            turn.sent(data.output)
        else:
            call, said = data.context, verdict.behavior.get("message", _STOPPED)
            turn.record(call.tool_name, _parsed(call.tool_arguments), said, blocked=True)
        return verdict

    return replace(guardrail, guardrail_function=judge, name=guardrail.get_name())


async def _get_mcp_tools(turn: Turn, method: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    if agent.mcp_servers:
        agent = copy.copy(agent)
        agent.mcp_servers = [stand_in(server, turn.rules) for server in agent.mcp_servers]
    return await method(agent, *args, **kwargs)


async def _get_system_prompt(turn: Turn, method: Any, *args: Any, **kwargs: Any) -> str | None:
    return turn.instructed(await method(*args, **kwargs) or "") or None


def _start_run(turn: Turn, method: Any, *args: Any, **options: Any) -> Any:
    """Also for the runs within a run: those of agents used as tools, and of guardrails."""
    config = options.get("run_config") or RunConfig()
    config = RunConfig(**config) if isinstance(config, dict) else config
    options["run_config"] = replace(config, tracing_disabled=True)
    options["hooks"] = _Hooks(turn, options.get("hooks") or agents.RunHooks())
    options["conversation_id"] = None  # it and a session would be shared by every query
    if (session := options.get("session")) is not None:
        key = (id(session), turn.session_id)
        options["session"] = turn.kept[key] = turn.kept.get(key) or agents.SQLiteSession("query")
    return method(*args, **options)


class _Hooks(agents.RunHooks[Any]):  # type: ignore[misc]
    """The run's own hooks, and ours."""

    def __init__(self, turn: Turn, own: Any) -> None:
        self._turn, self._own = turn, own
        for name in dir(agents.lifecycle.RunHooksBase):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, items: Any) -> None:
        await self._own.on_llm_start(context, agent, system_prompt, items)
        self._turn.sent([system_prompt, items])

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self._turn.spent(response.usage.total_tokens)
        await self._own.on_llm_end(context, agent, response)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if _held(tool) and not self._turn.swaps(tool.name):
            arguments = _parsed(getattr(context, "tool_arguments", None))
            self._turn.record(tool.name, arguments, result, blocked=False)
        await self._own.on_tool_end(context, agent, tool, result)


def _parsed(arguments: str | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments or "{}"), dict):
            return parsed
    return {}
