"""Reads messages, as OpenAI, Anthropic, Gemini and OpenTelemetry write them.

The dialects differ in their keys and hardly overlap, so each part is read by its shape. That also
serves logs that mix them, as instrumentations do. A part of no known shape becomes an "unknown".
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.wire.transcript import Item, Malformed

_TEXT = ("text", "input_text", "output_text")
_MEDIA_KIND = re.compile("image|audio|file|document|blob|uri")
_MEDIA_KEYS = {"source", "image_url", "input_audio", "file", "file_id", "file_data", "modality"}
_GEMINI_MEDIA = {"inlineData", "inline_data", "fileData", "file_data"}
_NO_PART_OF_THE_TALK = re.compile("reasoning|thinking|_list_tools$|^tool_search_|^additional_tools")


def is_message(value: object) -> bool:
    """Whether it is a message, or an item of OpenAI's Responses API."""
    match value:
        case {"role": str()} | {"type": "reasoning"} | {"parts": list()}:
            return True
        case {"type": str(kind)}:
            return kind.endswith(("_call", "_call_output", "_list_tools"))
    return False


def items_in(messages: object) -> list[Item]:
    if isinstance(messages, str):  # the Responses API takes a bare prompt
        return [Item("prompt", messages)]
    if not isinstance(messages, list):
        raise Malformed(f"its messages are {kind_of(messages)}; expected a list")
    items: list[Item] = []
    for number, message in enumerate(messages, 1):
        if is_message(message) and ("role" in message or "parts" in message):
            read = _message(message)
        elif isinstance(message, dict) and isinstance(message.get("type"), str):
            read = list(_part(message))
        else:
            raise Malformed(f"message {number} is {kind_of(message)} with no `role`")
        own_id = str(message.get("id") or "")
        items += [replace(item, id=own_id) for item in read] if own_id else read
    return items


def text_of(content: object) -> str:
    """Content as the model read it. A picture or a file stands as its kind, in brackets."""
    if isinstance(content, list) and content and None not in (texts := [*map(_text, content)]):
        return "\n".join(filter(None, texts))
    return "" if content is None else as_text(content)


def tool_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise Malformed(f"a tool is called {name[:80]!r}; expected a name of printable characters")
    return name


def kind_of(value: object) -> str:
    names = {dict: "an object", list: "a list", str: "text", type(None): "null"}
    return names.get(type(value), "a number")


def _message(message: dict[str, Any]) -> list[Item]:
    role, content = message.get("role") or "user", message.get("parts", message.get("content"))
    parts = content if isinstance(content, list) else []
    items = [item for part in parts if _said(part) is None for item in _part(part)]
    has_results = any(item.kind == "result" for item in items)
    if role in ("tool", "function") and not has_results:
        return [_result(content, message.get("tool_call_id"), message.get("name"))]
    for call in _listed(message.get("tool_calls")):
        items += _listed_call(call)
    if call := message.get("function_call"):
        items += _listed_call({"function": call})
    text = "\n".join(filter(None, map(_said, parts))) if content == parts else text_of(content)
    if not text.strip():
        return items
    if role in ("assistant", "model"):
        return [Item("reply", text), *items]
    if has_results:  # text beside a tool's result is the application's remark, not the user's
        return items
    if role in ("user", "system", "developer"):
        return [Item("prompt" if role == "user" else "system", text), *items]
    return [_unknown(f"role {role}"), *items]


def _listed_call(call: object) -> list[Item]:
    """Passing over a call would leave its tool untested, with nothing to show for it."""
    if not any(item.is_call for item in _part(call)):
        raise Malformed("a tool call has no `function` with a `name`")
    return list(_part(call))


def _part(part: Any) -> Iterator[Item]:
    if items := [*_calls(part), *_results(part)]:
        yield from items
    elif not isinstance(part, dict):
        yield _unknown(kind_of(part))
    elif part.get("type") == "item_reference":
        yield Item("reference", str(part.get("id")))
    elif not _NO_PART_OF_THE_TALK.search(kind := str(part.get("type") or min(part, default=""))):
        yield _unknown(kind)


def _calls(part: Any) -> Iterator[Item]:
    match part:
        case {"function": {"name": str(name)} as function}:
            yield _call(name, function.get("arguments"), part.get("id"))
        case {"functionCall": {"name": str(name)} as f} | {
            "function_call": {"name": str(name)} as f
        }:
            yield _call(name, f.get("args"), f.get("id"))
        case {"type": "tool_use" | "mcp_tool_use", "name": str(name)}:
            yield _call(name, part.get("input"), part.get("id"))
        case {"type": "function_call" | "tool_call" | "mcp_call", "name": str(name)}:
            arguments = part.get("arguments", part.get("args"))  # the second is LangChain's
            call = _call(name, arguments, part.get("call_id") or part.get("id"))
            yield replace(call, namespace=str(part.get("namespace") or ""))
        case {"type": "function" | "tool_use" | "function_call" | "tool_call"}:
            raise Malformed("a tool call has no name")
        case {"type": "custom", "custom": {"name": str(name)} as custom}:
            yield _other_call(name, custom.get("input"), part.get("id"))
        case {"type": str(kind)} if kind.endswith(("_call", "_tool_use")):
            given = (part[key] for key in ("input", "action", "operation") if key in part)
            name = str(part.get("name") or kind.removesuffix("_call"))
            yield _other_call(name, next(given, {}), part.get("call_id") or part.get("id"))


def _results(part: Any) -> Iterator[Item]:
    match part:
        case {"type": "mcp_call"}:
            yield _result(part.get("output") or part.get("error"), part.get("id"))
        case {"type": str(kind)} if kind.endswith("tool_result"):
            yield _result(part.get("content"), part.get("tool_use_id"))
        case {"type": str(kind)} if kind.endswith("_call_output"):
            yield _result(part.get("output"), part.get("call_id") or part.get("id"))
        case {"type": "tool_call_response"}:  # `result` was renamed `response`; both are in use
            yield _result(part.get("response", part.get("result")), part.get("id"))
        case {"functionResponse": dict(given)} | {"function_response": dict(given)}:
            yield _result(_unwrapped(given), given.get("id"), given.get("name"))


def _unwrapped(given: dict[str, Any]) -> object:
    """Gemini takes only an object for a result, so clients put any other under one key."""
    match response := given.get("response"):
        case {"result": value, **rest} | {"output": value, **rest} | {"content": value, **rest} if (
            rest in ({}, {"name": given.get("name")})
        ):
            return value
    return response


def _call(name: str, arguments: object, call_id: object) -> Item:
    return Item("call", as_text(parsed(arguments or {})), tool_name(name), str(call_id or ""))


def _other_call(name: str, given: object, call_id: object) -> Item:
    arguments = given if isinstance(given, dict) else {"input": given}
    return Item("other call", as_text(arguments), one_line(name, 60), str(call_id or ""))


def _result(content: object, call_id: object, name: object = None) -> Item:
    return Item("result", text_of(content), str(name or ""), str(call_id or ""))


def _unknown(name: str) -> Item:
    return Item("unknown", f"parts of a kind that is not read, `{one_line(name, 60)}`")


def _said(part: object) -> str | None:
    """As `_text`, with the parts that have no `type`. In a result, those could be any data."""
    match part:
        case {"thought": True} | {"type": "text", "text": None}:
            return ""
        case {"refusal": str(text)} | str(text):
            return text
        case {"text": str(text), **rest} if "type" not in rest:
            return text
        case dict() if "type" not in part and any(map(part.get, _GEMINI_MEDIA)):
            return "[file]"
    return _text(part)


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
        raise Malformed(f"`tool_calls` is {kind_of(calls)}; expected a list")
    return calls or []
