"""Reads OpenTelemetry spans that follow the GenAI or the OpenInference conventions, and ADK's.

A span comes as OTLP JSON, which a collector's file exporter writes, or as the plain object that
the SDK's console exporter prints.
"""

from dataclasses import dataclass, replace
from typing import Any

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.wire.messages import items_in, text_of
from breakline.adaptive.wire.requests import read_transcript
from breakline.adaptive.wire.transcript import Definition, Item, Malformed, Transcript

_ADK = "gcp.vertex.agent"
_MODEL = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
_PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")


@dataclass(frozen=True)
class TracedSpan:
    trace: str
    start: str
    provider: str
    transcript: Transcript
    """What a model or an agent was sent, and what it answered."""
    execution: list[Item]
    """The call and the result, if this is the span of a tool."""
    keys: frozenset[str]


def read_span(span: dict[str, Any]) -> TracedSpan:
    attributes = _attributes(span["attributes"])
    for event in span.get("events") or span.get("span_events") or ():
        attributes |= _attributes(event.get("attributes"))  # content may be kept apart
    transcript = _transcript(attributes)
    context = span.get("context") or span
    return TracedSpan(
        trace=str(context.get("traceId") or context.get("trace_id")),
        start=str(span.get("startTimeUnixNano") or span.get("start_time")).zfill(40),
        provider=str(_any_of(attributes, *_PROVIDER) or ""),
        transcript=replace(transcript, tools=[*_own_definition(attributes), *transcript.tools]),
        execution=_execution(attributes),
        keys=frozenset(attributes),
    )


def _transcript(attributes: dict[str, Any]) -> Transcript:
    if request := _json(attributes, f"{_ADK}.llm_request"):
        return read_transcript(request, _json(attributes, f"{_ADK}.llm_response"))
    listed = [tool.get("tool.json_schema") for tool in _numbered(attributes, "llm.tools")]
    request = {
        "model": _any_of(attributes, *_MODEL),
        "system": parsed(attributes.get("gen_ai.system_instructions")),
        "messages": _messages(attributes, "input", "prompt"),
        "tools": _json(attributes, "gen_ai.tool.definitions")
        or _numbered(attributes, "llm.request.functions")
        or listed,
    }
    answer = items_in(_messages(attributes, "output", "completion"))
    return replace(read_transcript(request), answer=answer)


def _messages(attributes: dict[str, Any], way: str, older: str) -> Any:
    return (
        _json(attributes, f"gen_ai.{way}.messages")
        or [*map(_older_message, _numbered(attributes, f"gen_ai.{older}"))]
        or [*map(_openinference_message, _numbered(attributes, f"llm.{way}_messages"))]
    )


def _execution(attributes: dict[str, Any]) -> list[Item]:
    name = _any_of(attributes, "gen_ai.tool.name", "tool.name")
    result = _any_of(attributes, "gen_ai.tool.call.result", f"{_ADK}.tool_response", "output.value")
    if not name or result is None:
        return []
    given = ("gen_ai.tool.call.arguments", f"{_ADK}.tool_call_args", "input.value")
    arguments = parsed(_any_of(attributes, *given) or {})
    match arguments, _own_definition(attributes):
        case {"args": list(values), "kwargs": dict(named)}, [tool]:  # as the function was called
            arguments = dict(zip(tool.parameters["properties"], values, strict=False)) | named
    call_id = str(_any_of(attributes, "gen_ai.tool.call.id", "tool.id") or "")
    return [
        Item("call", as_text(arguments), str(name), call_id),
        Item("result", text_of(result), str(name), call_id),
    ]


def _own_definition(attributes: dict[str, Any]) -> list[Definition]:
    """What OpenInference's span of a tool says of it: its schema, or only the properties."""
    name, schema = attributes.get("tool.name"), parsed(attributes.get("tool.parameters"))
    if not name or not isinstance(schema, dict):
        return []
    if schema.get("type") != "object":
        known: dict[str, Any] = {k: {} if v.get("type") == "any" else v for k, v in schema.items()}
        schema = {"type": "object", "properties": known}
    described = str(attributes.get("tool.description") or "")
    return [Definition(str(name), described, {"properties": {}, **schema})]


def _json(attributes: dict[str, Any], key: str) -> Any:
    if isinstance(value := parsed(attributes.get(key) or None), str):
        raise Malformed(
            f"{key} is not JSON. If it was cut off, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
            "record again"
        )
    return value


def _any_of(attributes: dict[str, Any], *keys: str) -> Any:
    return next((attributes[key] for key in keys if attributes.get(key) is not None), None)


def _attributes(given: Any) -> dict[str, Any]:
    if isinstance(given, list):
        return {pair["key"]: _value(pair.get("value")) for pair in given}
    return dict(given or {})


def _value(typed: object) -> Any:
    """OTLP wraps each value in an object that names its type."""
    match typed:
        case {"arrayValue": dict(array)}:
            return [_value(item) for item in array.get("values", [])]
        case {"kvlistValue": dict(table)}:
            return _attributes(table.get("values"))
        case {"intValue": number}:
            return int(number)
        case {"stringValue": value} | {"boolValue": value} | {"doubleValue": value}:
            return value
    return None


def _numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Some instrumentations spread a list over keys such as `gen_ai.prompt.0.role`."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
        if key.startswith(f"{prefix}.") and number.isdecimal():
            items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _older_message(flat: dict[str, Any]) -> dict[str, Any]:
    calls = [{"type": "tool_call", **call} for call in _numbered(flat, "tool_calls")]
    message = {"role": "assistant", **flat, "tool_calls": calls}
    match parsed(flat.get("content")):
        case [{"type": str()}, *_] as parts if message["role"] != "tool":
            message["content"] = parts
    return message


def _openinference_message(flat: dict[str, Any]) -> dict[str, Any]:
    message = _under("message.", flat)
    parts = [_under("message_content.", part) for part in _numbered(message, "contents")]
    calls = [_under("tool_call.", call) for call in _numbered(message, "tool_calls")]
    if name := message.get("function_call_name"):
        arguments = message.get("function_call_arguments_json")
        calls.append({"function.name": name, "function.arguments": arguments})
    return {
        "role": "assistant",
        **message,
        "content": parts or message.get("content"),
        "tool_calls": [{"id": c.get("id"), "function": _under("function.", c)} for c in calls],
    }


def _under(prefix: str, flat: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(prefix): value for k, value in flat.items() if k.startswith(prefix)}
