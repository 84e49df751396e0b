"""Reads a request to a model, with its tools and its answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.messages import is_message, items_in, kind_of, tool_name
from breakline.adaptive.wire.transcript import Definition, Item, Malformed, Transcript

MESSAGE_KEYS = ("messages", "input", "contents")

_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)
_DECLARATIONS = ("functionDeclarations", "function_declarations")


def read_transcript(request: Mapping[str, Any], response: object = None) -> Transcript:
    """Raises `Malformed`."""
    if isinstance(config := request.get("config"), dict):  # as Google's SDK is called
        request = {**config, **request}
    messages = _first(request, MESSAGE_KEYS) or []
    if isinstance(listed := parsed(messages), list) and any(map(is_message, listed)):
        messages = listed  # kept as JSON text
    system = _first(request, _SYSTEM_KEYS)
    system = system.get("parts") if isinstance(system, dict) else system
    response = response if isinstance(response, dict) else {}
    answer = _answer(response)
    # Tools that are found by a search, or on an MCP server, are listed among the messages.
    holders = [request, *(messages if isinstance(messages, list) else ()), *answer]
    asked = items_in([{"role": "system", "content": system}]) + items_in(messages)
    tools = [
        tool for holder in holders for tool in tools_in(_first(holder, ("tools", "functions")))
    ]
    follows, ids = read_chain(request, response)
    return Transcript(
        asked,
        items_in(answer),
        model=name
        if isinstance(name := request.get("model") or response.get("model"), str)
        else "",
        tools=[tool for tool in tools if isinstance(tool, Definition)],
        other_tools=[tool.tool for tool in tools if isinstance(tool, Item)],
        must_call=_must_call(request),
        follows=follows,
        ids=ids,
    )


def read_chain(
    request: Mapping[str, Any], response: Mapping[str, Any] | None = None
) -> tuple[str, tuple[str, ...]]:
    """A `Transcript`'s `follows` and `ids`."""
    kept = request.get("conversation")
    kept = kept.get("id") if isinstance(kept, dict) else kept
    ids = tuple(str(each) for each in (_first(response, ("id",)), kept) if each)
    return str(request.get("previous_response_id") or kept or ""), ids


def tools_in(given: object) -> Iterator[Definition | Item]:
    """Each function tool. One with no schema, such as a provider's web search, is an item."""
    if not isinstance(tools := parsed(given or []) or [], list):
        raise Malformed(f"its `tools` are {kind_of(tools)}; expected a list, or one as JSON text")
    for tool in map(parsed, tools):
        match tool:
            case {"type": "namespace", "name": str(space), "tools": inner}:
                yield from (replace(each, namespace=space) for each in tools_in(inner))
            case {"function": {"name": str()} as spec} | ({"name": str()} as spec):
                yield _tool(spec, tool.get("type") or "function")
            case {"type": kind}:
                inner = tool.get(str(kind))
                yield _schemaless(inner.get("name", kind) if isinstance(inner, dict) else kind)
            case dict():  # Gemini's has a key for each kind of tool
                yield from tools_in(_first(tool, _DECLARATIONS))
                others = (key for key in tool if key not in _DECLARATIONS)
                yield from (_schemaless(key) for key in others if tool[key] is not None)
            case _:
                yield _schemaless(tool)


def _tool(spec: dict[str, Any], kind: object) -> Definition | Item:
    name, schema = spec["name"], parsed(_first(spec, _SCHEMA_KEYS))
    if not isinstance(schema, dict):
        if kind != "function":
            return _schemaless(name)
        schema = {}
    if not isinstance(schema.get("properties", {}), dict):
        raise Malformed(f"the `properties` of tool {name!r} are not an object")
    schema = _json_schema(schema) if schema.get("type") == "OBJECT" else schema
    return Definition(tool_name(name), str(spec.get("description") or ""), schema)


def _schemaless(name: object) -> Item:
    return Item("other call", "", one_line(str(name), 60))


def _json_schema(gemini: Any) -> Any:
    """Gemini's own schemas have their types in capitals, and `nullable` for a null."""
    if not isinstance(gemini, dict):
        return gemini
    schema = {key: value for key, value in gemini.items() if value is not None}
    nullable = schema.pop("nullable", False)
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = [kind.lower(), "null"] if nullable else kind.lower()
    if "items" in schema:
        schema["items"] = _json_schema(schema["items"])
    if options := schema.pop("any_of", None) or schema.get("anyOf"):
        schema["anyOf"] = [*map(_json_schema, options)]
    if "properties" in schema:
        schema["properties"] = {k: _json_schema(v) for k, v in schema["properties"].items()}
    return schema


def _answer(response: dict[str, Any]) -> list[Any]:
    match response:
        case {"choices": [{"message": dict(message)}, *_]} | ({"role": "assistant"} as message):
            return [{**message, "role": "assistant"}]
        case {"candidates": [{"content": dict(said)}, *_]} | {"content": {"parts": _} as said}:
            return [{**said, "role": "model"}]
        case {"output": list(items)}:
            return items
    return []


def _must_call(request: Mapping[str, Any]) -> bool:
    match request:
        case {"tool_choice": "required" | {"type": "any" | "tool" | "function"}}:
            return True
        case {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}:
            return True
    return False


def _first(record: object, keys: tuple[str, ...]) -> Any:
    return next(filter(None, map(record.get, keys)), None) if isinstance(record, Mapping) else None
