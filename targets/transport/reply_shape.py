"""Finds the reply, and any usage, in what an agent sent back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.transport.json_shapes import at_path, require_path
from breakline.targets.transport.stream_shapes import read_events
from breakline.targets.transport.streams import StreamEvent, unlabelled_events

METERED = "metered"
"""In a query's `kept` once the gateway has counted a call, which its reply would count again."""
MAX_REPLY_BYTES = 8 * 2**20
TOO_LONG = f"The agent's answer is over the limit of {MAX_REPLY_BYTES:,} bytes."

_USAGE_PATHS = ("message.usage", "response.usage", "usage", "usageMetadata")
# Ours, then those of OpenAI, Bedrock, Gemini and Anthropic. The first that is there is summed.
_TOKEN_COUNTS = (
    ("tokens",),
    ("total_tokens",),
    ("totalTokens",),
    ("totalTokenCount",),
    ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"),
    ("prompt_tokens", "completion_tokens"),
    ("promptTokens", "completionTokens"),
)


@dataclass(frozen=True)
class ReplyShape:
    """By default `{"reply": ...}` or plain text. With a `path`, JSON that has that path."""

    path: str | None = None

    def __post_init__(self) -> None:
        if self.path is not None:
            require_path("reply_path", self.path, "choices.0.message.content")

    async def from_text(self, text: str, tools: Tools, *, is_json: bool = False) -> str:
        """`is_json` is for an answer that says so itself."""
        must_be_json = is_json or self.path is not None
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            if events := unlabelled_events(text):
                return await self.from_events(events, tools)
            if not must_be_json:
                return text
            raise QueryError(f"The agent's answer is not JSON: {one_line(text)!r}") from None
        if must_be_json or (isinstance(answer, dict) and "reply" in answer):
            return self.from_json(answer, tools)
        return text

    def from_json(self, answer: object, tools: Tools) -> str:
        if isinstance(answer, str) and self.path is None:
            return answer
        _report_usage(at_path(answer, "usage") or at_path(answer, "usageMetadata"), tools)
        path = self.path or "reply"
        if (reply := at_path(answer, path)) is None:
            raise QueryError(
                f"The agent's answer has nothing at {path!r}: {one_line(as_text(answer))}. "
                "If the reply is elsewhere in it, set reply_path."
            )
        return as_text(reply)

    async def from_events(self, events: Iterable[StreamEvent], tools: Tools) -> str:
        """A stream that failed or was cut is an error, but what it showed is still judged."""
        events = list(events)
        # Counts are running totals, and one event may hold only some of them.
        counts = (at_path(event.data, path) for event in events for path in _USAGE_PATHS)
        _report_usage({k: n for c in counts if isinstance(c, dict) for k, n in c.items()}, tools)
        reply, asides, problem = read_events(events, self.path)
        for text in [*asides, reply] if problem else asides:
            await context_of(tools).aside(text)
        if problem:
            raise QueryError(problem)
        return reply


def _report_usage(usage: object, tools: Tools) -> None:
    if not isinstance(usage, Mapping) or METERED in context_of(tools).kept:
        return
    given = ([usage[key] for key in keys if usage.get(key) is not None] for keys in _TOKEN_COUNTS)
    counts, cost = next(filter(None, given), []), usage.get("cost")
    amounts = counts if cost is None else [*counts, cost]
    if not all(type(amount) in (int, float) and 0 <= amount < 1e15 for amount in amounts):
        shown = one_line(as_text(usage))
        raise QueryError(f"The agent's usage is {shown}; expected numbers, 0 or more.")
    if amounts:
        tools.report_usage(tokens=sum(counts), cost=cost)
