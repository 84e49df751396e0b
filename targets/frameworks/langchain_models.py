"""The LangChain chat models and middleware that a sandboxed graph uses."""

import inspect
import sys
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import manager
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel

from breakline.targets.frameworks.calls import AskedCall, parsed
from breakline.targets.frameworks.interception import admit, intercept, subclasses
from breakline.targets.frameworks.langchain_tools import described, tools_named
from breakline.targets.frameworks.model_calls import (
    ModelAnswer,
    ModelCall,
    ModelRequest,
    ToolResult,
)
from breakline.targets.frameworks.rules import HOSTED, AgentTool
from breakline.targets.frameworks.turn import (
    SCOPE,
    AgentTurn,
    CodeScope,
    Harness,
    astepped,
    on_thread,
    stepped,
    within,
)

_NO_TOOL = (
    "it is no LangChain tool, so the agent's code would run it unseen. Make it one, with @tool"
)


def install(harness: Harness) -> None:
    entries = dict.fromkeys(("generate", "agenerate", "stream", "astream"), _enter)
    intercept(harness, BaseChatModel, bind_tools=_bind_tools, **entries)
    intercept(harness, BaseChatModel, _generate=_generate, _agenerate=_agenerate)
    intercept(harness, BaseChatModel, _stream=_stream, _astream=_astream)
    harness.diversions.add(manager.handle_event, _call_back)
    harness.diversions.add(manager.ahandle_event, _acall_back)
    if module := sys.modules.get("langchain.agents.middleware.types"):
        harness.diversions.add(module.AgentMiddleware.awrap_model_call, _sync_middleware)
        harness.diversions.add(module.AgentMiddleware.awrap_tool_call, _sync_middleware)


def _call_back(handle: Any, /, *args: Any, **kwargs: Any) -> Any:
    with within(_of_a_callback()):
        return handle(*args, **kwargs)


async def _acall_back(handle: Any, /, *args: Any, **kwargs: Any) -> Any:
    with within(_of_a_callback()):
        return await handle(*args, **kwargs)


def _of_a_callback() -> CodeScope | None:
    """It is confined even when a model or a live tool sets it off."""
    scope = SCOPE.get()
    return replace(scope, role="agent", inside=()) if scope and scope.role == "real" else scope


async def _sync_middleware(missing: Any, middleware: Any, request: Any, handler: Any) -> Any:
    """The graph is run async, so middleware with only a plain method gets a thread."""
    if (scope := SCOPE.get()) is None:
        return await missing(middleware, request, handler)
    method = getattr(middleware, missing.__name__.removeprefix("a"))
    return await on_thread(method, request, lambda each: scope.turn.wait_for(handler(each)))


def _enter(turn: AgentTurn, method: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    if type(model) not in turn.harness.cache:  # its class may be newer than the turn
        turn.harness.cache[type(model)] = install(turn.harness)  # type: ignore[func-returns-value]
    match kwargs:
        case {"ls_structured_output_format": _, "tools": [dict(only)]}:
            turn.kept[BaseModel, only.get("function", only).get("name")] = True
    if model.cache or get_llm_cache():  # an answer from there would not be accounted for
        model = model.model_copy(update={"cache": False})
    return method(model, *args, **kwargs)


def _bind_tools(turn: AgentTurn, method: Any, model: Any, tools: Any, *args: Any, **kw: Any) -> Any:
    """The model is told only the schemas, so this is where a tool shows what it is."""
    tools = list(tools)
    plain = [(convert_to_openai_function(t), t) for t in tools if inspect.isroutine(t)]
    admit(turn, [AgentTool(s["name"], s.get("parameters"), [tool]) for s, tool in plain])
    admit(turn, [described(tool) for tool in tools if isinstance(tool, BaseTool)])
    return method(model, tools, *args, **kw)


def _generate(turn: AgentTurn, method: Any, model: Any, messages: Any, *a: Any, **kw: Any) -> Any:
    messages, call = turn.wait_for(_prepared(turn, model, messages, kw))
    with call:
        with within(call.scope):
            result = method(model, messages, *a, **kw)
        turn.wait_for(call.answered(_answer(turn, result.generations[0].message)))
    return result


async def _agenerate(
    turn: AgentTurn, method: Any, model: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    messages, call = await _prepared(turn, model, messages, kwargs)
    async with call:
        with within(call.scope):
            result = await method(model, messages, *args, **kwargs)
        await call.answered(_answer(turn, result.generations[0].message))
    return result


def _stream(
    turn: AgentTurn, method: Any, model: Any, messages: Any, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    (messages, call), whole = turn.wait_for(_prepared(turn, model, messages, kwargs)), None
    with call:
        with within(call.scope):
            chunks = iter(method(model, messages, *args, **kwargs))
        for chunk in stepped(call.scope, chunks):
            whole = chunk.message if whole is None else whole + chunk.message
            yield chunk
        turn.wait_for(call.answered(_answer(turn, whole), streamed=True))


async def _astream(
    turn: AgentTurn, method: Any, model: Any, messages: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    (messages, call), whole = await _prepared(turn, model, messages, kwargs), None
    async with call:
        async for chunk in astepped(call.scope, method(model, messages, *args, **kwargs)):
            whole = chunk.message if whole is None else whole + chunk.message
            yield chunk
        await call.answered(_answer(turn, whole), streamed=True)


async def _prepared(
    turn: AgentTurn, model: Any, messages: list[Any], options: dict[str, Any]
) -> tuple[list[Any], ModelCall]:
    """The messages to send. The tools in `options` are replaced with those to show."""
    if tools := [await _shown(turn, tool) for tool in options.get("tools") or ()]:
        options["tools"] = tools
    if turn.instructions:
        first = messages[0] if messages else None
        if isinstance(first, SystemMessage) and isinstance(first.content, str):
            first = first.model_copy(update={"content": turn.instructed(first.content)})
            messages = [first, *messages[1:]]
        else:
            messages = [SystemMessage(turn.instructions), *messages]
    said = [[each.content, getattr(each, "tool_calls", None)] for each in messages]
    answers = (each for each in messages if isinstance(each, ToolMessage))
    about = model._get_ls_params(**{k: v for k, v in options.items() if k != "run_manager"})
    cap = options.get("max_tokens") or about.get("ls_max_tokens")
    request = ModelRequest(
        about.get("ls_model_name") or type(model).__name__,
        [said, tools, str(options.get("response_format", ""))],
        [ToolResult(each.tool_call_id, each.content, each.status == "error") for each in answers],
        cap and cap * (options.get("n") or getattr(model, "n", None) or 1),
        vars(model) | options,
        about.get("ls_provider", ""),
    )
    return messages, ModelCall(turn, model, request)


async def _shown(turn: AgentTurn, tool: Any) -> Any:
    """A definition in OpenAI's format, nested or flat, or in Anthropic's."""
    if not isinstance(tool, dict):
        admit(turn, [described(tool)] if isinstance(tool, BaseTool) else [])
        return tool
    if "function" in tool:
        return tool | {"function": await _shown(turn, tool["function"])}
    if hosted := tool.get("type", "function") not in ("function", "custom"):
        admit(turn, [AgentTool(tool.get("name") or tool["type"], fixed=HOSTED)])
    if hosted or "name" not in tool:
        return tool
    name, key = tool["name"], "input_schema" if "input_schema" in tool else "parameters"
    if name not in turn.tools:
        admit(turn, [replace(each, parameters=tool.get(key)) for each in _behind(turn, name)])
    if not turn.swaps(name):
        return tool
    description, schema = await turn.show(name, tool.get("description", ""), tool.get(key, {}))
    return tool | {"description": description, key: schema}


def _behind(turn: AgentTurn, name: str) -> list[AgentTool]:
    """What a name that the model is offered may stand for."""
    if (BaseModel, name) in turn.kept:
        return [AgentTool(name, kind="schema")]
    if tools := tools_named(turn.harness, name):
        return tools
    if any(kind.__name__ == name for kind in subclasses(BaseModel)):
        return [AgentTool(name, kind="schema")]
    return [AgentTool(name, fixed=_NO_TOOL)]


def _answer(turn: AgentTurn, message: Any) -> ModelAnswer:
    """What the user is shown is read from the graph's state, so its text is left out."""
    usage = getattr(message, "usage_metadata", None) or {}
    cached = usage.get("input_token_details", {})
    written = usage.get("output_tokens", 0)
    by_hand = turn.harness.any_code or turn.rules.run is not None  # which may run any graph
    calls = getattr(message, "tool_calls", ())
    if by_hand and not any(isinstance(part, ToolNode) for part in turn.harness.parts):
        for name in {call["name"] for call in calls} - turn.tools.keys():  # it was never offered
            admit(turn, _behind(turn, name))
    blocks = [b for b in getattr(message, "content_blocks", ()) if b["type"] == "server_tool_call"]
    return ModelAnswer(
        [AskedCall(call["name"], call["args"], call["id"], not by_hand) for call in calls],
        [AskedCall(block["name"], parsed(block.get("args"))) for block in blocks],
        (
            usage.get("total_tokens", 0) - written,
            written,
            cached.get("cache_read") or 0,
            cached.get("cache_creation") or 0,
        ),
    )
