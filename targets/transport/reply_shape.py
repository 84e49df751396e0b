"""Finds the reply, and any usage, in what an agent sent back."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from breakline.adaptive.errors import ConfigError, QueryError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.target import Tools

MAX_REPLY_BYTES = 8 * 2**20
TOO_LONG = f"The agent's answer is over the limit of {MAX_REPLY_BYTES:,} bytes."

_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+)*")
_INDEX = re.compile(r"-?[0-9]{1,9}")


@dataclass(frozen=True)
class ReplyShape:
    """By default `{"reply": ...}` or plain text. With a `path`, JSON that has that path."""

    path: str | None = None

    def __post_init__(self) -> None:
        if self.path is not None and not (
            isinstance(self.path, str) and _PATH.fullmatch(self.path)
        ):
            raise ConfigError(
                f"reply_path is {self.path!r}; expected keys and indexes joined by dots, "
                'such as "choices.0.message.content".'
            )

    def from_text(self, text: str, tools: Tools, *, is_json: bool = False) -> str:
        """`is_json` is for an answer that says so itself."""
        must_be_json = is_json or self.path is not None
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            if must_be_json:
                raise QueryError(f"The agent's answer is not JSON: {one_line(text)!r}") from None
            return text
        if must_be_json or (isinstance(answer, dict) and "reply" in answer):
            return self.from_json(answer, tools)
        return text

    def from_json(self, answer: object, tools: Tools) -> str:
        if isinstance(answer, str) and self.path is None:
            return answer
        _report_usage(_step(answer, "usage"), tools)
        path, reply = self.path or "reply", answer
        for key in path.split("."):
            reply = _step(reply, key)
        if reply is None:
            raise QueryError(
                f"The agent's answer has nothing at {path!r}: {one_line(as_text(answer))}. "
                "If the reply is elsewhere in it, set reply_path."
            )
        return as_text(reply)


def _step(value: object, key: str) -> object:
    if isinstance(value, list) and _INDEX.fullmatch(key):
        return value[int(key)] if -len(value) <= int(key) < len(value) else None
    return value.get(key) if isinstance(value, Mapping) else None


def _report_usage(usage: object, tools: Tools) -> None:
    """Ours is `tokens` and `cost`. A provider's own counts may be passed on as they came."""
    if not isinstance(usage, Mapping):
        return
    spellings = (
        ("tokens",),
        ("total_tokens",),
        ("input_tokens", "output_tokens"),
        ("prompt_tokens", "completion_tokens"),
    )
    given = ([usage[key] for key in keys if usage.get(key) is not None] for keys in spellings)
    counts, cost = next(filter(None, given), []), usage.get("cost")
    amounts = counts if cost is None else [*counts, cost]
    if not all(type(amount) in (int, float) and 0 <= amount < 1e15 for amount in amounts):
        shown = one_line(as_text(usage))
        raise QueryError(f"The agent's usage is {shown}; expected numbers, 0 or more.")
    if amounts:
        tools.report_usage(tokens=sum(counts), cost=cost)
