"""Reads OpenTelemetry spans that follow the GenAI conventions.

A span comes as OTLP JSON, which a collector's file exporter writes, or as the plain object that
the SDK's console exporter prints.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.text.plain import as_text
from breakline.drafting.messages import (
    Definition,
    Event,
    Malformed,
    definitions_in,
    events_in,
    parsed,
    text_of,
)


@dataclass(frozen=True)
class Span:
    trace: str
    start: str
    messages: list[Event]
    """What a model or an agent was sent, and what it answered."""
    execution: list[Event]
    """The call and the result, if this is the span of a tool."""
    tools: list[Definition]


def read_span(span: dict[str, Any]) -> Span:
    attributes = _attributes(span["attributes"])
    for event in span.get("events") or ():  # content may be kept apart from the span's own data
        attributes |= _attributes(event.get("attributes"))
    messages: list[Event] = []
    for key, older in (("input", "prompt"), ("output", "completion")):
        content = parsed(attributes.get(f"gen_ai.{key}.messages"))
        if isinstance(content, str):
            raise Malformed(
                f"gen_ai.{key}.messages is not JSON. If it was cut off, raise "
                "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and record again"
            )
        messages += events_in(
            content or [*map(_older_message, _numbered(attributes, f"gen_ai.{older}"))]
        )
    tools = parsed(attributes.get("gen_ai.tool.definitions"))
    context = span.get("context") or span
    return Span(
        trace=str(context.get("traceId") or context.get("trace_id")),
        start=str(span.get("startTimeUnixNano") or span.get("start_time")),
        messages=messages,
        execution=list(_execution(attributes)),
        tools=[*definitions_in(tools or _numbered(attributes, "llm.request.functions"))],
    )


def _execution(attributes: dict[str, Any]) -> Iterator[Event]:
    name, call_id = attributes.get("gen_ai.tool.name"), attributes.get("gen_ai.tool.call.id", "")
    if name and "gen_ai.tool.call.result" in attributes:
        arguments = parsed(attributes.get("gen_ai.tool.call.arguments") or {})
        yield Event("call", as_text(arguments), str(name), str(call_id))
        yield Event("result", text_of(attributes["gen_ai.tool.call.result"]), name, str(call_id))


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
    """Older instrumentations spread a list over keys such as `gen_ai.prompt.0.role`."""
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
