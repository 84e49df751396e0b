"""Cuts a streamed answer into its events."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from breakline.adaptive.errors import QueryError

if TYPE_CHECKING:
    from aiohttp import ClientResponse

MAX_STREAM_BYTES = 32 * 2**20  # each token comes wrapped in a few hundred

_TOO_LONG = f"The agent's stream is over the limit of {MAX_STREAM_BYTES:,} bytes."
_LINE_END = re.compile(r"\r\n|\r|\n")
_DONE = re.compile(rb"[\r\n]data: ?\[DONE\][\r\n]")
_SENT_EVENTS = re.compile(
    r"\s*+(?:(?:event|id|retry|):.*+\n\s*+)*+data:.*+\n\s*+(?:data|event|id):"
)
_CODED_LINES = re.compile(r'[0-9a-k]:["{\[]')


@dataclass(frozen=True)
class StreamEvent:
    kind: str
    data: Any
    """A JSON object or array, or text."""


async def read_stream(response: "ClientResponse") -> list[StreamEvent]:
    """Up to its end, or to `[DONE]`, after which some servers keep the connection open."""
    from aiohttp import ClientError

    data, lost = bytearray(), []
    try:
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > MAX_STREAM_BYTES:
                raise QueryError(_TOO_LONG)
            if _DONE.search(data, max(0, len(data) - len(chunk) - 16)):
                break
    except ClientError:  # what came before it has been shown, and is still to be judged
        lost = [StreamEvent("error", "No answer came after the connection was lost.")]
    cut = sent_events if response.content_type == "text/event-stream" else json_lines
    return [*cut(data.decode("utf-8-sig", "replace")), *lost]


def sent_events(text: str) -> Iterator[StreamEvent]:
    kind, data = "", list[str]()
    for line in [*_LINE_END.split(text), ""]:
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif name == "event":
            kind = value.strip()
        elif not line:
            if data or kind:
                yield _event(kind, "\n".join(data))
            kind, data = "", []


def json_lines(text: str) -> Iterator[StreamEvent]:
    return (_event("", line.strip("\x1e")) for line in _LINE_END.split(text) if line.strip())


def unlabelled_events(text: str) -> list[StreamEvent]:
    """Those of a stream that came as plain text, in which a secret cut in two would be missed."""
    lines = [line for line in _LINE_END.split(text) if line.strip()]
    if _SENT_EVENTS.match(text):
        return list(sent_events(text))
    if lines and all(map(_CODED_LINES.match, lines)):  # the AI SDK's, before its version 5
        return [_event(f"part {line[0]}", line[2:]) for line in lines]
    several = len(lines) > 1 and all(line.startswith('{"') for line in lines)
    return list(json_lines(text)) if several else []


def _event(kind: str, text: str) -> StreamEvent:
    if text == "[DONE]":
        return StreamEvent("done", "")
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        if text.startswith(('{"', '[{"')):
            return StreamEvent("error", f"broken JSON: {text}")
        data = text
    if isinstance(data, dict):
        return StreamEvent(str(data.get("type") or kind), data)
    nested = isinstance(data, list) and any(isinstance(item, dict | list) for item in data)
    return StreamEvent(kind, data if nested or isinstance(data, str) else text)  # "[1]" is text
