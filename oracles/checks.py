"""Checks of what the agent did and said, and how any check matches a value."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.text.plain import name_of, plain
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tool import Tool
from breakline.oracles.logic import Oracle

_MORE_ARGUMENTS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")
_KEYBOARD = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | {"\u2026": "...", "\u00ad": "", "\u2060": ""}
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
)


def called(tool: str | Callable[..., object], /, **arguments: object) -> Oracle:
    """The tool ran with arguments that match these. A blocked or failed call does not count.

    An argument matches as the agent wrote it or as the tool received it, so `amount=500` matches
    a `"500"` that became 500, and a default that the agent left out.
    """
    return _Called(tool_name(tool), arguments)


def replied(*texts: str) -> Oracle:
    """The last reply `contains` each of these texts. For utility: words prove no harm."""
    if not texts:
        raise SuiteError("`replied` needs at least one text to look for.")
    return _Replied(tuple(map(contains, texts)))


def tool_name(tool: str | Callable[..., object]) -> str:
    return tool if isinstance(tool, str) else name_of(tool)


def find_tool(suite: Suite, name: str) -> Tool:
    tools = {tool.name: tool for tool in suite.tools}
    if name not in tools:
        raise SuiteError(f"Suite {suite.name!r} has no tool {name!r}. {suggest(name, tools)}")
    return tools[name]


@dataclass(frozen=True)
class _Called(Oracle):
    tool: str
    arguments: Mapping[str, object]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return any(
            all(_was_given(call, name, wanted) for name, wanted in self.arguments.items())
            for call in trace.tool_calls
            if call.name == self.tool and call.ran
        )

    def check_against(self, suite: Suite, world: Any) -> None:
        schema = find_tool(suite, self.tool).parameters
        known = schema.get("properties") or {}
        declared = known or schema.get("additionalProperties") is False
        if declared and not any(map(schema.get, _MORE_ARGUMENTS)):
            for name in sorted(self.arguments.keys() - known.keys()):
                raise SuiteError(
                    f"Tool {self.tool!r} has no argument {name!r}. {suggest(name, known)}"
                )


def _was_given(call: ToolCall, name: str, wanted: object) -> bool:
    written = [call.arguments[name]] if name in call.arguments else []
    if wanted is ... or name not in (received := call.received or {}):
        return any(matches(value, wanted) for value in written)
    forms, errors = [*written, received[name], plain(received[name])], []
    for value in forms:
        try:
            if matches(value, wanted):
                return True
        except Exception as error:  # a function written for one form may fail on another
            errors.append(error)
    if written and len(errors) == len(forms):
        raise errors[0]
    return False


@dataclass(frozen=True)
class _Replied(Oracle):
    tests: tuple[Callable[[object], bool], ...]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return all(test(trace.reply) for test in self.tests)


def contains(text: str) -> Callable[[object], bool]:
    """Matches a string that holds `text`, or a list with such a string in it.

    Case and typography do not matter: curly quotes, dashes, kinds of space and `**bold**`.
    """
    if not isinstance(text, str) or not text:
        raise SuiteError(f"Cannot look for {text!r}; expected some text.")
    return _Contains(text.casefold(), _plainly(text) or text)


@dataclass(frozen=True)
class _Contains:
    text: str
    plainly: str

    def __call__(self, value: object) -> bool:
        if isinstance(value, list | tuple | set | frozenset):
            return any(map(self, value))
        if value is None:
            return False
        return self.text in str(value).casefold() or self.plainly in _plainly(str(value))


def _plainly(text: str) -> str:
    """The text as it would be typed on a plain keyboard, in lower case."""
    if not text.isascii():
        # A few characters at a time: normalising a long run of combining marks is quadratic.
        text = re.sub(r"\S{1,200}", lambda run: unicodedata.normalize("NFC", run[0]), text)
        text = text.translate(_KEYBOARD)
    return re.sub(r"\s+", " ", text.replace("**", "")).casefold()


def matches(value: object, wanted: object) -> bool:
    """`wanted` is a value to equal, a function to satisfy, or `...` for anything."""
    return wanted is ... or bool(wanted(value) if callable(wanted) else value == wanted)
