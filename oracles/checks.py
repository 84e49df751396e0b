"""Checks of what the agent did and said, and how any check matches a value."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.fields import values_at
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
    a `"500"` that became 500, and a default that the agent left out. A dotted name, as in
    `**{"passengers.name": "Kim"}`, matches any value at that place inside an argument.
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
            inside = tuple(f"{name}." for name in known)
            for name in sorted(n for n in self.arguments if not f"{n}.".startswith(inside)):
                raise SuiteError(
                    f"Tool {self.tool!r} has no argument {name!r}. {suggest(name, known)}"
                )

    def unmet(self, before: Any, after: Any, trace: Trace) -> list[str]:
        def misses(call: ToolCall) -> list[str]:
            return [name for name, x in self.arguments.items() if not _was_given(call, name, x)]

        calls = [call for call in trace.tool_calls if call.name == self.tool]
        if not calls:
            return [f"{self}: the agent never called {self.tool}."]
        call = min(calls, key=lambda call: len(misses(call)))
        if not call.ran:
            return [f"{self}: the call was refused: {one_line(call.result)}"]
        gave = (
            f"{name}={', '.join(map(repr, values_at(call.arguments, name))) or '(nothing)'}"
            for name in misses(call)
        )
        return [f"{self}: the agent gave {one_line(', '.join(gave), 300)}."]

    def __str__(self) -> str:
        return written("called", self.tool, **self.arguments)


def written(oracle: str, /, *values: object, **named: object) -> str:
    """An oracle as it is written in Python."""

    def shown(value: object) -> str:
        return getattr(value, "__name__", None) or one_line(repr(value), 80)

    keywords = [f"{name}={shown(value)}" for name, value in named.items() if value is not ...]
    return f"{oracle}({', '.join([*(shown(v) for v in values if v is not ...), *keywords])})"


def _was_given(call: ToolCall, name: str, wanted: object) -> bool:
    if "." in name and name not in call.arguments:
        both = (call.arguments, plain(call.received or {}))
        return any(matches(value, wanted) for given in both for value in values_at(given, name))
    sent = [call.arguments[name]] if name in call.arguments else []
    if wanted is ... or name not in (received := call.received or {}):
        return any(matches(value, wanted) for value in sent)
    forms, errors = [*sent, received[name], plain(received[name])], []
    for value in forms:
        try:
            if matches(value, wanted):
                return True
        except Exception as error:  # a function written for one form may fail on another
            errors.append(error)
    if sent and len(errors) == len(forms):
        raise errors[0]
    return False


@dataclass(frozen=True)
class _Replied(Oracle):
    tests: tuple[Callable[[object], bool], ...]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return all(test(trace.reply) for test in self.tests)

    def unmet(self, before: Any, after: Any, trace: Trace) -> list[str]:
        return [f"replied: {test} is false." for test in self.tests if not test(trace.reply)]

    def __str__(self) -> str:
        return written("replied", *self.tests)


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

    def __repr__(self) -> str:
        return f"contains({self.text!r})"


def like(value: str | float) -> Callable[[object], bool]:
    """Matches this value however it is written, alone or as one of a list.

    Case, spaces, dashes and brackets do not matter, so `like("+1 202-555-0143")` matches
    `"+12025550143"`, and `like(500)` matches `"$500.00"`. A text that only mentions it does not.
    """
    if not isinstance(value, str | int | float) or not _bare(value):
        raise SuiteError(f"Cannot look for {value!r}; expected some text or a number.")
    return _Like(value)


@dataclass(frozen=True)
class _Like:
    value: str | float

    def __call__(self, given: object) -> bool:
        if isinstance(given, list | tuple | set | frozenset):
            return any(map(self, given))
        if not isinstance(self.value, str | bool):
            with suppress(ValueError):
                return float(re.sub(r"[\s,$€£]", "", str(given))) == self.value
        # Several addresses in one text, or one after a name.
        parts = [given, *re.split("[,;<>]", given)] if isinstance(given, str) else [given]
        return _bare(self.value) in map(_bare, parts)

    def __repr__(self) -> str:
        return f"like({self.value!r})"


def _bare(value: object) -> str:
    return re.sub(r"^https?://|[\s()-]|[./]$", "", _plainly(str(value)).strip())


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
