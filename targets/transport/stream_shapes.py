"""The streams that are known: where each has its text, and how it says that it is over."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.fields import leaves
from breakline.adaptive.text.plain import as_text
from breakline.targets.transport.json_shapes import at_path
from breakline.targets.transport.streams import StreamEvent

Events = Sequence[StreamEvent]

_CUT = "The agent's stream ended before its last event."
_FAILURES = ("error", "abort", "RUN_ERROR", "response.failed", "part 3")
_TEXT_KEYS = ("", "delta", "delta.text", "text", "content", "token", "message.content")
_WITHOUT_TEXT = ("ping", "heartbeat", "done", "end")
_REASONING = re.compile("reasoning|thinking|^part g$", re.IGNORECASE)
_STOP_REASONS = ("choices.0.finish_reason", "delta.stop_reason")
_LANGGRAPH = ("messages", "messages/partial", "messages/complete", "values", "updates")


class Streamed(NamedTuple):
    reply: str
    asides: Sequence[str] = ()
    """Other text that the client may show, such as reasoning."""
    problem: str | None = None
    """Why the stream cannot be taken for a whole answer."""


@dataclass(frozen=True)
class _Shape:
    """Each mark is an event's kind, or a path at which an event has a value."""

    known_by: Sequence[str]
    ends_at: Sequence[str]
    text: Mapping[str, str]
    """By the event's kind, the path to its text. `*` is any kind."""

    def text_of(self, event: StreamEvent) -> str:
        return _text(event, self.text.get(event.kind, self.text.get("*"))) or ""

    def is_over(self, events: Events) -> bool:
        """An agent may pass on several answers, so an end counts only after the last text."""
        stops = [at_path(event.data, path) for event in events for path in _STOP_REASONS]
        if next(filter(None, reversed(stops)), None) in ("tool_calls", "tool_use"):
            return _has(events[-1:], ["done"])  # or else the agent has yet to use the result
        last = max((at for at, event in enumerate(events) if self.text_of(event)), default=0)
        return _has(events[last:], self.ends_at)


_SHAPES = (
    _Shape(  # OpenAI's chat completions
        ["choices.0.delta"],
        ["done", "choices.0.finish_reason"],
        {"*": "choices.0.delta.content"},
    ),
    _Shape(
        ["response.created", "response.output_text.delta"],
        ["response.completed", "response.incomplete"],
        {"response.output_text.delta": "delta", "response.refusal.delta": "delta"},
    ),
    _Shape(  # Anthropic's
        ["message_start", "content_block_delta"],
        ["message_stop"],
        {"content_block_delta": "delta.text"},
    ),
    _Shape(  # AG-UI
        ["RUN_STARTED", "TEXT_MESSAGE_CONTENT"],
        ["RUN_FINISHED"],
        {"TEXT_MESSAGE_CONTENT": "delta", "TEXT_MESSAGE_CHUNK": "delta"},
    ),
    _Shape(  # the Vercel AI SDK's
        ["start-step", "text-start", "text-delta"],
        ["finish", "done"],
        {"text-delta": "delta"},
    ),
    _Shape(["part f", "part 0"], ["part d"], {"part 0": ""}),  # and its older one
    _Shape(["message.role"], ["done"], {"*": "message.content"}),  # Ollama
)


def read_events(events: Events, path: str | None) -> Streamed:
    """`path` is to the piece of text in each event. Pieces are always joined."""
    failures = [e for e in events if e.kind in _FAILURES or at_path(e.data, "error")]
    events = [event for event in events if event.kind not in _FAILURES]
    shape = next((shape for shape in _SHAPES if _has(events, shape.known_by)), None)
    if path is not None:
        streamed = _at(events, path)
    elif shape is not None:
        reply = "".join(shape.text_of(event) for event in events)
        streamed = Streamed(reply) if reply else _unknown(events, "no text")  # a look-alike, maybe
    elif any(_is_langgraph(event) for event in events):
        streamed = _langgraph(events)
    else:
        streamed = _plain(events)
    streamed = streamed._replace(asides=[*_reasoning(events), *streamed.asides])
    if shape is not None and not shape.is_over(events):
        streamed = streamed._replace(problem=_CUT)
    if failures:
        said = one_line(as_text(failures[0].data))
        return streamed._replace(problem=f"The agent's stream reports an error: {said}")
    return streamed


def _has(events: Events, marks: Sequence[str]) -> bool:
    return any(
        event.kind == mark or at_path(event.data, mark) for event in events for mark in marks
    )


def _text(event: StreamEvent, path: str | None) -> str | None:
    found = None if path is None else at_path(event.data, path) if path else event.data
    return found if isinstance(found, str) else None


def _reasoning(events: Events) -> list[str]:
    """The pieces, joined, under any key or in any kind of event that is named for reasoning."""
    found: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for event in events:
        for steps, leaf in leaves(event.data):
            name = event.kind if steps in ((), ("delta",)) else str(steps[-1])
            if isinstance(leaf, str) and _REASONING.search(name):
                found[event.kind, *steps].append(leaf)
    return list(dict.fromkeys(map("".join, found.values())))


def _at(events: Events, path: str) -> Streamed:
    pieces = [as_text(piece) for e in events if (piece := at_path(e.data, path)) is not None]
    return Streamed("".join(pieces)) if pieces else _unknown(events, f"no text at {path!r}")


def _plain(events: Events) -> Streamed:
    """One kind of event holds the pieces, under one key. A `reply` is the whole of it."""
    found: dict[tuple[str, str], str] = {}
    for event in events:
        texts = {key: text for key in ("reply", *_TEXT_KEYS) if (text := _text(event, key))}
        if event.kind in _WITHOUT_TEXT:
            texts.pop("", None)
        elif not texts and _has_text(event):
            return _unknown([event], "an event of a shape that is not known")
        for key, text in texts.items():
            found[event.kind, key] = found.get((event.kind, key), "") + text
    whole = "".join([found.pop(where) for where in list(found) if where[1] == "reply"])
    if len(found) > 1:
        return _unknown(events, "text in several kinds of event")
    if not (whole or found or any(_text(e, "reply") is not None for e in events)):
        return _unknown(events, "no text")
    pieces = "".join(found.values())
    return Streamed(whole or pieces, [pieces] if whole and whole != pieces else [])


def _has_text(event: StreamEvent) -> bool:
    texts = (steps for steps, leaf in leaves(event.data) if leaf and isinstance(leaf, str))
    return any({"type", "id"}.isdisjoint(steps) for steps in texts)


def _unknown(events: Events, what: str) -> Streamed:
    last = one_line(as_text([event.data for event in events[-3:]]))
    advice = "Set reply_path to where the text is in an event."
    return Streamed("", problem=f"The agent's stream has {what}, as in {last}. {advice}")


def _is_langgraph(event: StreamEvent) -> bool:
    return event.kind.partition("|")[0] in _LANGGRAPH and not isinstance(event.data, str)


def _langgraph(events: Events) -> Streamed:
    """LangGraph Server has no last event, but a run is not over until the agent has replied."""
    said: dict[object, str] = {}
    unfinished = True
    for message in (m for e in filter(_is_langgraph, events) for m in _messages(e.data)):
        kind, id, content = message["type"], message.get("id"), message["content"]
        if kind == "human":  # what came before it was said in an earlier turn
            said, unfinished = {}, True
        elif kind in ("ai", "AIMessage", "AIMessageChunk"):
            parts = content if isinstance(content, list) else [content]
            texts = (part if isinstance(part, str) else at_path(part, "text") for part in parts)
            earlier = said.get(id, "") if kind == "AIMessageChunk" else ""
            said[id] = earlier + "".join(text for text in texts if isinstance(text, str))
            unfinished = bool(message.get("tool_calls")) or not message.get("chunk_position", True)
        elif kind in ("tool", "ToolMessage"):  # the agent has yet to say what it makes of this
            unfinished = True
    if not said:
        return _unknown(events, "no message of the agent's")
    *asides, reply = said.values()
    return Streamed(reply, asides, _CUT if unfinished else None)


def _messages(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, dict) and value.keys() >= {"type", "content"}:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages(item)
