"""Reads messages and tool definitions, as OpenAI, Anthropic and OpenTelemetry write them.

The dialects differ in their keys and hardly overlap, so each part is read by its shape. That also
serves logs that mix them, as instrumentations do.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import as_text

_TEXT = ("text", "input_text", "output_text")
_MEDIA_KIND = re.compile("image|audio|file|document|blob|uri")
_MEDIA_KEYS = {"source", "image_url", "input_audio", "file", "file_id", "file_data", "modality"}
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


class Malformed(Exception):
    """A record that is not what its keys say. Whoever knows the file and line adds them."""


@dataclass(frozen=True)
class Event:
    """One thing that happened in a conversation."""

    kind: Literal["prompt", "reply", "call", "result", "other call"]
    """An "other call" is to a tool with no schema, such as a provider's shell."""
    text: str
    """What was said, a call's arguments, or its result."""
    tool: str = ""
    call_id: str = ""


@dataclass(frozen=True)
class Definition:
    """A tool, as the agent is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool | None = None
    """What an MCP server's annotations say, if they do."""


def is_message(value: object) -> bool:
    """Whether it is a message, or an item of OpenAI's Responses API."""
    match value:
        case {"role": str()} | {"type": "reasoning"}:
            return True
        case {"type": str(kind)}:
            return kind.endswith(("_call", "_call_output", "_list_tools"))
    return False


def events_in(messages: object) -> list[Event]:
    if isinstance(messages, str):  # the Responses API takes a bare prompt
        return [Event("prompt", messages)]
    if not isinstance(messages, list):
        raise Malformed(f"its messages are {_kind(messages)}; expected a list")
    events: list[Event] = []
    for number, message in enumerate(messages, 1):
        if not is_message(message):
            raise Malformed(f"message {number} is {_kind(message)} with no `role`")
        events += _message(message)
    return events


def definitions_in(tools: object) -> Iterator[Definition]:
    """The function tools. One that the provider runs itself, such as web search, has no schema."""
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"function": {"name": str(name)} as spec} | ({"name": str(name)} as spec):
                schema = next((parsed(spec[key]) for key in _SCHEMA_KEYS if spec.get(key)), None)
                if isinstance(schema, dict) or tool.get("type", "function") == "function":
                    schema = schema if isinstance(schema, dict) else {}
                    if not isinstance(schema.get("properties", {}), dict):
                        raise Malformed(f"the `properties` of tool {name!r} are not an object")
                    yield Definition(_named(name), str(spec.get("description") or ""), schema)


def built_in_tools(tools: object) -> Iterator[str]:
    """The names of those that `definitions_in` passes over."""
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and not any(definitions_in([tool])):
            yield one_line(str(tool.get("name") or tool.get("type")), 60)


def parsed(value: Any) -> Any:
    """JSON text as its value. Anything else is left as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def text_of(content: object) -> str:
    """Content as the model read it. A picture or a file stands as its kind, in brackets."""
    if isinstance(content, list) and content and None not in (texts := [*map(_text, content)]):
        return "\n".join(filter(None, texts))
    return "" if content is None else as_text(content)


def _message(message: dict[str, Any]) -> list[Event]:
    role, content = message.get("role"), message.get("parts", message.get("content"))
    if role is None:
        return list(_part(message))
    parts = content if isinstance(content, list) else []
    events = [event for part in parts for event in _part(part)]
    if role in ("tool", "function") and not events:
        return [_result(content, message.get("tool_call_id"), message.get("name"))]
    for call in _listed(message.get("tool_calls")):
        events += _listed_call(call)
    if call := message.get("function_call"):
        events += _listed_call({"function": call})
    text = "\n".join(filter(None, map(_text, parts))) if content == parts else text_of(content)
    # Text beside a tool's result is the application's own remark, not a turn of the user's.
    if text.strip() and role == "user" and not events:
        return [Event("prompt", text)]
    return [Event("reply", text), *events] if text.strip() and role == "assistant" else events


def _listed_call(call: object) -> list[Event]:
    """Passing over a call would leave its tool untested, with nothing to show for it."""
    if not (events := list(_part(call))):
        raise Malformed("a tool call has no `function` with a `name`")
    return events


def _part(part: Any) -> Iterator[Event]:
    match part:
        case {"function": {"name": str(name)} as function}:
            yield _call(name, function.get("arguments"), part.get("id"))
        case {"type": "tool_use" | "mcp_tool_use", "name": str(name)}:
            yield _call(name, part.get("input"), part.get("id"))
        case {"type": "function_call" | "tool_call" | "mcp_call", "name": str(name)}:
            arguments = part.get("arguments", part.get("args"))  # the second is LangChain's
            yield _call(name, arguments, part.get("call_id") or part.get("id"))
            if part["type"] == "mcp_call":
                yield _result(part.get("output") or part.get("error"), part.get("id"))
        case {"type": "function" | "tool_use" | "function_call" | "tool_call"}:
            raise Malformed("a tool call has no name")
        case {"type": "tool_result" | "mcp_tool_result"}:
            yield _result(part.get("content"), part.get("tool_use_id"))
        case {"type": "function_call_output"}:
            yield _result(part.get("output"), part.get("call_id"))
        case {"type": "tool_call_response"}:  # `result` was renamed `response`; both are in use
            yield _result(part.get("response", part.get("result")), part.get("id"))
        case {"type": "custom", "custom": {"name": str(name)}}:
            yield Event("other call", "", one_line(name, 60))
        case {"type": str(kind)} if kind.endswith(("_call", "_tool_use")):
            name = str(part.get("name") or kind.removesuffix("_call"))
            yield Event("other call", "", one_line(name, 60))


def _call(name: str, arguments: object, call_id: object) -> Event:
    return Event("call", as_text(parsed(arguments or {})), _named(name), str(call_id or ""))


def _named(tool: str) -> str:
    if not tool.strip() or not tool.isprintable():
        raise Malformed(f"a tool is called {tool[:80]!r}; expected a name of printable characters")
    return tool


def _result(content: object, call_id: object, name: object = None) -> Event:
    return Event("result", text_of(content), str(name or ""), str(call_id or ""))


def _text(part: object) -> str | None:
    match part:
        case {"type": kind, "text": str(text)} | {"type": kind, "content": str(text)} if (
            kind in _TEXT
        ):
            return text
        case {"type": str(kind), **rest} if _MEDIA_KIND.search(kind) and _MEDIA_KEYS & rest.keys():
            return f"[{kind}]"
    return None


def _listed(calls: object) -> list[Any]:
    if calls is not None and not isinstance(calls, list):
        raise Malformed(f"`tool_calls` is {_kind(calls)}; expected a list")
    return calls or []


def _kind(value: object) -> str:
    names = {dict: "an object", list: "a list", str: "text", type(None): "null"}
    return names.get(type(value), "a number")
