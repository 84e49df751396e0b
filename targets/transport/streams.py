"""Puts together a reply that came as server-sent events or as JSON Lines."""

import json
import re
from collections.abc import AsyncIterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import as_text
from breakline.targets.transport.json_shapes import at_path

MAX_STREAM_BYTES = 32 * 2**20  # each token comes wrapped in a few hundred

_LINE_END = re.compile(r"\r\n|\r|\n")
_DONE = re.compile(rb"[\r\n]data: ?\[DONE\][\r\n]")
_TEXT_PATHS = (
    *("reply", "choices.0.delta.content", "delta.text", "delta", "message.content"),
    *("text", "content", "token"),
)
_USAGE_PATHS = ("message.usage", "response.usage", "usage", "usageMetadata")
_NOT_THE_REPLY = re.compile(r"reason|think|tool|argument|status|ping|heartbeat", re.IGNORECASE)
_FAILURES = ("error", "RUN_ERROR", "response.failed")
# The protocols that say when they are over: an event that opens a stream, and those that end it.
_ENDINGS = {
    "message_start": {"message_stop"},
    "response.created": {"response.completed", "response.incomplete"},
    "RUN_STARTED": {"RUN_FINISHED"},
}


@dataclass(frozen=True)
class Event:
    kind: str
    data: Any
    """A JSON object, or text."""


async def read_stream(chunks: AsyncIterable[bytes]) -> str:
    """Up to its end, or to `[DONE]`, after which some servers keep the connection open."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > MAX_STREAM_BYTES:
            raise QueryError(f"The agent's stream is over the limit of {MAX_STREAM_BYTES:,} bytes.")
        if _DONE.search(data, max(0, len(data) - len(chunk) - 16)):
            break
    return data.decode("utf-8-sig", "replace")


def sent_events(text: str) -> Iterator[Event]:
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


def json_lines(text: str) -> Iterator[Event]:
    return (_event("", line.strip("\x1e")) for line in _LINE_END.split(text) if line.strip())


def reply_in(events: Sequence[Event], path: str | None) -> str:
    """Raises `QueryError` for a stream that failed or was cut, which must not read as a refusal."""
    _require_whole(events)
    if path is None:
        spoken = [event for event in events if not _NOT_THE_REPLY.search(event.kind)]
        values = [[at_path(event.data, each) for event in spoken] for each in _TEXT_PATHS]
        values.append([event.data for event in spoken if event.kind not in ("done", "end")])
        found = [[piece for piece in pieces if isinstance(piece, str)] for pieces in values]
    else:
        found = [[as_text(p) for e in events if (p := at_path(e.data, path)) is not None]]
    if any(found):  # an empty reply is one, but only if no other key has text
        return _joined(next(filter(any, found), []))
    last = as_text([event.data for event in events[-3:]])
    raise QueryError(
        f"No event of the agent's stream has text{f' at {path!r}' if path else ''}. It ends with "
        f"{one_line(last)}. Set reply_path to where the text is in an event."
    )


def usage_in(events: Sequence[Event]) -> dict[str, Any]:
    """Counts are running totals, and one event may hold only some of them."""
    found = (at_path(event.data, path) for event in events for path in _USAGE_PATHS)
    return {key: n for usage in found if isinstance(usage, Mapping) for key, n in usage.items()}


def _event(kind: str, text: str) -> Event:
    if text == "[DONE]":
        return Event("done", "")
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        if text.startswith('{"'):
            raise QueryError(f"The agent's stream has broken JSON: {one_line(text)!r}") from None
        data = text
    if isinstance(data, dict):
        return Event(str(data.get("type") or kind), data)
    return Event(kind, data if isinstance(data, str) else text)


def _require_whole(events: Sequence[Event]) -> None:
    for event in events:
        if event.kind in _FAILURES or at_path(event.data, "error"):
            raise QueryError(
                f"The agent's stream reports an error: {one_line(as_text(event.data))}"
            )
    kinds = {event.kind for event in events}
    cut = any(start in kinds and not ends & kinds for start, ends in _ENDINGS.items())
    if "done" not in kinds and any(at_path(event.data, "choices.0.delta") for event in events):
        cut = not any(at_path(event.data, "choices.0.finish_reason") for event in events)
    if cut:
        raise QueryError("The agent's stream ended before its last event.")


def _joined(pieces: list[str]) -> str:
    """Some streams repeat the whole text so far in each event, or in the last."""
    *earlier, last = [piece for piece in pieces if piece] or [""]
    grows = all(after.startswith(before) for before, after in pairwise([*earlier, last]))
    repeats = last == "".join(earlier) or (grows and len({*earlier, last}) > 2)
    return last if repeats else "".join(pieces)
