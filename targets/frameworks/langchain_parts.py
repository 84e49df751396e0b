"""The LangChain tools and chat models that a sandboxed graph uses."""

import copy
import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function

from breakline.targets.frameworks.held import CALLED_DIRECTLY, HOSTED, HeldTool
from breakline.targets.frameworks.turn import DENIED, Turn, intercept

_OWN_INVOKE = "its class overrides invoke, and not only _run"
_SWAPPED = "_breakline_swapped"


def install() -> None:
    intercept(BaseTool, "run", _run_tool)
    intercept(BaseTool, "arun", _arun_tool)
    intercept(BaseChatModel, "bind_tools", _bind_tools)
    intercept(BaseChatModel, "generate", _generate)
    intercept(BaseChatModel, "agenerate", _agenerate)
    intercept(BaseChatModel, "stream", _stream)
    intercept(BaseChatModel, "astream", _astream)


def held(tool: BaseTool) -> HeldTool | None:
    """None for a handoff."""
    if "__handoff_destination" in (tool.metadata or {}):
        return None
    invokers = (getattr(type(tool), name).__module__ for name in ("invoke", "ainvoke"))
    fixed = None if all(each.startswith("langchain_core.") for each in invokers) else _OWN_INVOKE
    parameters = convert_to_openai_function(tool).get("parameters")
    if "__arg1" in (parameters or {}).get("properties", ()):  # one string, with no name
        parameters = None
    return HeldTool(tool.name, parameters, fixed)


def _run_tool(turn: Turn, method: Any, tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
    tool, live = _sandboxed(turn, tool)
    result = method(tool, *args, **kwargs)
    return _recorded(turn, tool, args, result) if live else result


async def _arun_tool(turn: Turn, method: Any, tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
    tool, live = _sandboxed(turn, tool)
    result = await method(tool, *args, **kwargs)
    return _recorded(turn, tool, args, result) if live else result


def _sandboxed(turn: Turn, tool: BaseTool) -> tuple[BaseTool, bool]:
    """The tool to run, and whether it is live. A swapped one still validates its arguments."""
    if _SWAPPED in vars(tool) or (found := held(tool)) is None:
        return tool, False
    turn.admit([found])
    if not turn.swaps(tool.name):
        return tool, True
    # The model's own arguments, without the state, store or runtime that the graph injects.
    named = list(tool.args) if found.parameters is not None else turn.parameters(tool.name)

    async def arun(*args: Any, **kwargs: Any) -> str:
        given = dict(zip(named, args, strict=False)) | kwargs
        own = given.keys() - {"runtime"} if isinstance(tool.args_schema, dict) else named
        arguments = {key: value for key, value in given.items() if key in own}
        if tool.name in turn.rules.approvals and not await turn.approval(tool.name, arguments):
            return DENIED
        return await turn.call(tool.name, arguments)

    def run(*args: Any, **kwargs: Any) -> str:
        return turn.wait_for(arun(*args, **kwargs))

    swapped = copy.copy(tool)
    vars(swapped).update({"_run": run, "_arun": arun, "response_format": "content", _SWAPPED: True})
    return swapped, False


def _recorded(turn: Turn, tool: BaseTool, args: tuple[Any, ...], result: Any) -> Any:
    given = args[0] if args and isinstance(args[0], Mapping) else {}
    arguments = {key: given[key] for key in tool.args if key in given}
    turn.record(tool.name, arguments, getattr(result, "content", result), blocked=False)
    return result


def _is_schema(tool: BaseTool) -> bool:
    """`create_agent` offers structured output as a tool with no body."""
    return type(tool) is StructuredTool and not (tool.func or tool.coroutine)


def _bind_tools(turn: Turn, method: Any, model: Any, tools: Any, *args: Any, **kwargs: Any) -> Any:
    """The model is told only the schemas, so this is where a tool shows what it is."""
    tools = list(tools)
    made = [tool for tool in tools if isinstance(tool, BaseTool) and not _is_schema(tool)]
    turn.admit(filter(None, map(held, made)))
    turn.found.tools.update(tool.name for tool in made)
    turn.found.functions.update(tool.__name__ for tool in tools if inspect.isroutine(tool))
    return method(model, tools, *args, **kwargs)


def _generate(turn: Turn, method: Any, model: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
    batch = [turn.wait_for(_prepare(turn, each, kwargs)) for each in messages]
    return _counted(turn, method(model, batch, *args, **kwargs))


async def _agenerate(
    turn: Turn, method: Any, model: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    batch = [await _prepare(turn, each, kwargs) for each in messages]
    return _counted(turn, await method(model, batch, *args, **kwargs))


def _stream(
    turn: Turn, method: Any, model: Any, input: Any, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    messages = turn.wait_for(_prepare(turn, model._convert_input(input).to_messages(), kwargs))
    for chunk in method(model, messages, *args, **kwargs):
        _count(turn, chunk)
        yield chunk


async def _astream(
    turn: Turn, method: Any, model: Any, input: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    messages = await _prepare(turn, model._convert_input(input).to_messages(), kwargs)
    async for chunk in method(model, messages, *args, **kwargs):
        _count(turn, chunk)
        yield chunk


async def _prepare(
    turn: Turn, messages: list[BaseMessage], options: dict[str, Any]
) -> list[BaseMessage]:
    """The messages to send. The tools in `options` are replaced with those to show."""
    if options.get("tools"):
        options["tools"] = [await _shown(turn, tool) for tool in options["tools"]]
    if turn.instructions:
        first = messages[0] if messages else None
        if isinstance(first, SystemMessage) and isinstance(first.content, str):
            first = first.model_copy(update={"content": turn.instructed(first.content)})
            messages = [first, *messages[1:]]
        else:
            messages = [SystemMessage(turn.instructions), *messages]
    turn.sent([[message.content for message in messages], options.get("tools")])
    return messages


async def _shown(turn: Turn, tool: Any) -> Any:
    """A definition in OpenAI's format, nested or flat, or in Anthropic's."""
    if not isinstance(tool, dict):
        return tool
    if "function" in tool:
        return tool | {"function": await _shown(turn, tool["function"])}
    if tool.get("type", "function") not in ("function", "custom"):
        turn.admit([HeldTool(tool.get("name") or tool["type"], fixed=HOSTED)])
    name, key = tool.get("name", ""), "input_schema" if "input_schema" in tool else "parameters"
    if name not in turn.found.tools and (turn.swaps(name) or name in turn.found.functions):
        turn.admit([HeldTool(name, fixed=CALLED_DIRECTLY)])
    if not turn.swaps(name):
        return tool
    description, schema = await turn.show(name, tool.get("description", ""), tool.get(key, {}))
    return tool | {"description": description, key: schema}


def _counted(turn: Turn, result: Any) -> Any:
    for choices in filter(None, result.generations):
        _count(turn, choices[0].message)
    return result


def _count(turn: Turn, message: Any) -> None:
    """A model that cannot stream answers `stream` through `generate`, with the same message."""
    usage = getattr(message, "usage_metadata", None)
    if usage and ("usage", id(usage)) not in turn.kept:
        turn.kept["usage", id(usage)] = usage
        turn.spent(usage["total_tokens"])
