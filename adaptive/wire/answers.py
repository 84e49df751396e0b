"""Puts a streamed answer together, and reads what any answer says that it used."""

import re
from typing import Any, NamedTuple

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.transcript import WireFormat

Json = dict[str, Any]

LAST_EVENT = re.compile(
    rb'\ndata: ?(\[DONE\]|\{"type": ?"(message_stop|response\.(completed|incomplete))".*)\r?\n'
)
"""A client may act on it before the connection closes. Gemini has none."""

_WHOLE_VALUES = {"id", "role", "type", "model", "object", "finish_reason", "name"}


class TokenCounts(NamedTuple):
    input: int
    """With those that were cached."""
    output: int
    """With the reasoning."""
    cache_read: int
    cache_write: int


def answer_in(wire: WireFormat | None, body: str, streamed: bool) -> Json | None:
    """As it would have come without streaming. None if it is cut off, or reports an error."""
    lines = body.split("\n") if streamed else []
    events = [_event(line[5:]) for line in lines if line.startswith("data:")] or parsed(body)
    try:
        if isinstance(events, list) and wire is not None:
            events = [event for event in events if isinstance(event, dict)]
            failed = any(event.get("error") or event.get("type") == "error" for event in events)
            events = None if failed else _ASSEMBLERS[wire](events)
    except (AttributeError, LookupError, TypeError):
        return None
    if not isinstance(events, dict) or events.get("error"):
        return None
    return None if wire == "openai-chat" and not events.get("choices") else events


def token_counts(answer: Json) -> TokenCounts | None:
    usage = answer.get("usage") or answer.get("usageMetadata")

    def total(*keys: str, within: object = usage) -> int:
        counts = map(within.get, keys) if isinstance(within, dict) else ()
        return sum(count for count in counts if isinstance(count, int))

    if not isinstance(usage, dict):
        return None
    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    given = total("prompt_tokens") or total("input_tokens") + read + written
    given += total("promptTokenCount", "toolUsePromptTokenCount")
    output = total("completion_tokens") or total("output_tokens")
    output += total("candidatesTokenCount", "thoughtsTokenCount")
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    read = read or total("cached_tokens", within=details) or total("cachedContentTokenCount")
    # Some providers count reasoning in the total alone.
    return TokenCounts(given, max(output, total("total_tokens") - given), read, written)


def _event(data: str) -> Any:
    return {"done": True} if data.strip() == "[DONE]" else parsed(data)


def _chat(events: list[Json]) -> Json | None:
    whole: Json = {}
    for event in events:
        whole |= {key: value for key, value in event.items() if value and key != "choices"}
        _extend(whole, {"choices": event.get("choices")})
    choices = whole.get("choices", [])
    for choice in choices:
        choice["message"] = choice.pop("delta", {})
    reasons = {choice.get("finish_reason") for choice in choices} - {None}
    return whole if (whole.pop("done", False) or reasons) and "error" not in reasons else None


def _responses(events: list[Json]) -> Json | None:
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete"):
            return {**event["response"], "output": event["response"].get("output") or items}
    return None


def _anthropic(events: list[Json]) -> Json | None:
    whole: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                whole = message
            case {"type": "content_block_start", "index": at, "content_block": block}:
                blocks[at] = block
            case {"type": "content_block_delta", "index": at, "delta": delta}:
                _extend(blocks[at], delta)
            case {"type": "message_delta", "delta": delta}:
                counts = {key: n for key, n in event.get("usage", {}).items() if n is not None}
                whole |= delta | {"usage": whole.get("usage", {}) | counts}
    for block in blocks.values():
        if written := block.pop("partial_json", ""):
            block["input"] = parsed(written)
    ended = whole.get("stop_reason") or any(e.get("type") == "message_stop" for e in events)
    return {"role": "assistant", **whole, "content": list(blocks.values())} if ended else None


def _gemini(events: list[Json]) -> Json | None:
    whole: Json = {}
    candidate: Json = {}
    parts: list[Json] = []
    for event in events:
        whole |= event
        candidate |= (piece := (event.get("candidates") or [{}])[0])
        for part in piece.get("content", {}).get("parts") or ():
            last = parts[-1] if parts else {}
            if "text" in part and "text" in last and last.get("thought") == part.get("thought"):
                _extend(parts[-1], part)
            else:
                parts.append(part)
    whole["candidates"] = [candidate | {"content": {"role": "model", "parts": parts}}]
    blocked = whole.get("promptFeedback", {}).get("blockReason")
    return whole if candidate.get("finishReason") or blocked else None


def _extend(whole: Json, delta: Json) -> None:
    """Text is added to text, and an item of a list to the one with its `index`."""
    for key, value in delta.items():
        if isinstance(value, dict):
            whole[key] = whole.get(key) or {}
            _extend(whole[key], value)
        elif isinstance(value, list):
            whole[key] = whole.get(key) or []
            for item in value:
                if (same := _started(whole[key], item)) is None:
                    whole[key].append(item)
                else:
                    _extend(same, item)
        elif not whole.get(key):
            whole |= {} if value is None else {key: value}
        elif isinstance(value, str) and key not in _WHOLE_VALUES:
            whole[key] += value


def _started(items: list[Any], piece: object) -> Json | None:
    """Some servers give every call the index 0, so a new id starts a new one."""
    if not isinstance(piece, dict) or not ({"index", "delta"} & piece.keys()):
        return None
    same = (item for item in reversed(items) if item.get("index") == piece.get("index"))
    found: Json | None = next(same, None)
    return found if found and piece.get("id") in (None, "", found.get("id")) else None


_ASSEMBLERS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
