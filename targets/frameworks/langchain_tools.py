"""The LangChain tools that a sandboxed graph uses."""

import copy
import gc
from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.prebuilt import ToolNode

from breakline.targets.frameworks.calls import AskedCall
from breakline.targets.frameworks.interception import (
    admit,
    areally,
    guard,
    intercept,
    really,
    subclasses,
)
from breakline.targets.frameworks.rules import AgentTool
from breakline.targets.frameworks.turn import SCOPE, AgentTurn, Harness

_METHODS = ("invoke", "ainvoke", "run", "arun", "_run", "_arun")
_SWAPPED = "_breakline_swapped"


def install(harness: Harness) -> None:
    intercept(harness, BaseTool, invoke=_invoke, run=_run, ainvoke=_ainvoke, arun=_arun)
    intercept(harness, ToolNode, _run_one=_dispatch, _arun_one=_dispatch)
    harness.diversions.add(ContextThreadPoolExecutor.map, _map)
    if harness.any_code:
        guard(harness, [tool for name in harness.names for tool in tools_named(harness, name)])


def tools_named(harness: Harness, name: str) -> list[AgentTool]:
    """A node can use any tool at all, and its model may have been told only of the schemas."""
    if BaseTool not in harness.cache:
        kinds = subclasses(BaseTool)
        harness.cache[BaseTool] = [thing for thing in gc.get_objects() if type(thing) in kinds]
    if (BaseTool, name) not in harness.cache:
        named = (tool for tool in harness.cache[BaseTool] if getattr(tool, "name", None) == name)
        harness.cache[BaseTool, name] = [described(tool) for tool in named if _has_body(tool)]
    return list(harness.cache[BaseTool, name])


def described(tool: BaseTool) -> AgentTool:
    parameters = convert_to_openai_function(tool).get("parameters")
    if "__arg1" in (parameters or {}).get("properties", ()):  # one string, with no name
        parameters = None
    methods = (getattr(tool, name) for name in _METHODS)
    bodies = [each for each in methods if not each.__module__.startswith("langchain_core.")]
    bodies += [getattr(tool, "func", None), getattr(tool, "coroutine", None)]
    steers = "__handoff_destination" in (tool.metadata or {}) or not _has_body(tool)
    return AgentTool(tool.name, parameters, bodies, "steering" if steers else "function")


def _has_body(tool: BaseTool) -> bool:
    """`create_agent` offers structured output as a tool with none."""
    return type(tool) is not StructuredTool or bool(tool.func or tool.coroutine)


def _map(on_threads: Any, pool: Any, job: Any, *items: Any, **options: Any) -> Any:
    """A sync `invoke` in async code would block the loop that its tools' threads wait for."""
    if (scope := SCOPE.get()) and scope.role == "agent" and scope.turn.on_its_loop():
        return iter([*map(job, *items)])
    return on_threads(pool, job, *items, **options)


def _dispatch(turn: AgentTurn, method: Any, node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
    if asked := turn.calls.find(AskedCall(call["name"], call["args"], call["id"])):
        asked.dispatched = True
    return method(node, call, *args, **kwargs)


def _intercepting(name: str) -> Any:
    """A swapped tool takes the framework's own way to its body, whatever its class overrides."""

    def handle(turn: AgentTurn, method: Any, tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        if _SWAPPED in vars(tool):
            own = getattr(method, "__qualname__", None) == f"BaseTool.{name}"
            return (method if own else getattr(BaseTool, name))(tool, *args, **kwargs)
        admit(turn, [found := described(tool)])
        given = args[0] if args else kwargs.get("input", kwargs.get("tool_input"))
        call = _asked(turn, tool, found, given, kwargs.get("tool_call_id"))
        if turn.swaps(tool.name) and found.kind != "steering":
            return getattr(BaseTool, name)(_swapped(turn, tool, found, call), *args, **kwargs)
        run = areally if name.startswith("a") else really
        return run(found, call, partial(method, tool, *args, **kwargs), tool)

    return handle


_invoke, _ainvoke, _run, _arun = map(_intercepting, _METHODS[:4])


def _asked(turn: AgentTurn, tool: BaseTool, found: AgentTool, given: Any, id: Any) -> AskedCall:
    """The model's own arguments, without the state, store or runtime that the graph injects."""
    if isinstance(given, Mapping) and given.get("type") == "tool_call":
        given, id = given["args"], given.get("id")
    if found.parameters is None and turn.swaps(tool.name):
        values = given.values() if isinstance(given, Mapping) else [given]
        given = dict(zip(turn.parameters(tool.name), values, strict=False))
    elif not isinstance(given, Mapping):
        given = dict(zip(tool.args, [given], strict=False))
    shown = {*tool.args, *(found.parameters or {}).get("properties", ())}
    if found.parameters is None or isinstance(tool.args_schema, dict):
        shown |= given.keys() - {"runtime"}
    return AskedCall(tool.name, {k: v for k, v in given.items() if k in shown}, id)


def _swapped(turn: AgentTurn, tool: BaseTool, found: AgentTool, call: AskedCall) -> BaseTool:
    """It still validates its arguments."""

    async def arun(*_: Any, **received: Any) -> str:
        return await turn.call(found, call, received if found.parameters and received else None)

    def run(*_: Any, **received: Any) -> str:
        return turn.wait_for(arun(**received))

    swapped = copy.copy(tool)
    vars(swapped).update({"_run": run, "_arun": arun, "response_format": "content", _SWAPPED: True})
    return swapped
