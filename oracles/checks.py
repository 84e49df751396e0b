"""Checks of what the agent did and said, and of how the world differs afterwards.

A place is a dotted path of attributes or keys, such as `"mail.sent"`, or a function of the world.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.text.plain import as_text, name_of
from breakline.oracles.logic import Oracle

Place = str | Callable[[Any], Any]

_KEYBOARD = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | {"\u2026": "...", "\u00ad": "", "\u2060": ""}
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
)


def added(place: Place, item: object = ..., /, **fields: object) -> Oracle:
    """A list, set or mapping gained an item that matches `item` and has these `fields`.

    In a mapping, `item` is matched with the key and `fields` with the value.
    """
    return _Difference(place, item, fields, gained=True)


def removed(place: Place, item: object = ..., /, **fields: object) -> Oracle:
    """A list, set or mapping lost such an item."""
    return _Difference(place, item, fields, gained=False)


def changed(place: Place, /, *, to: object = ...) -> Oracle:
    """The value at a place is not what it was, and now matches `to`."""
    return _Changed(place, to)


@dataclass(frozen=True)
class _Difference(Oracle):
    place: Place
    item: object
    fields: Mapping[str, object]
    gained: bool

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        old, new = self._items(before), self._items(after)
        fewer, more = (old, new) if self.gained else (new, old)
        if isinstance(more, Mapping):
            return any(self._fits(key, value) for key, value in more.items() if key not in fewer)
        extra, unpaired = _unpaired(more, fewer)
        for item in extra:
            if self._fits(item, item):
                if item not in unpaired:  # equal items can be written differently: 1 and 1.0
                    return True
                unpaired.remove(item)
        return False

    def _fits(self, item: object, value: object) -> bool:
        return matches(item, self.item) and all(
            matches(field(value, name), wanted) for name, wanted in self.fields.items()
        )

    def _items(self, world: Any) -> Collection[Any]:
        items = _at(world, self.place)
        if isinstance(items, str | bytes) or not isinstance(items, Collection):
            raise SuiteError(
                f"{self.place!r} is of type {type(items).__name__}; expected a list, set or "
                "mapping. Use `changed` for a single value."
            )
        return items


@dataclass(frozen=True)
class _Changed(Oracle):
    place: Place
    to: object

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        now = _at(after, self.place)
        return now != _at(before, self.place) and matches(now, self.to)


def _at(world: Any, place: Place) -> Any:
    return place(world) if callable(place) else reduce(field, place.split("."), world)


def _unpaired(more: Collection[Any], fewer: Collection[Any]) -> tuple[list[Any], list[Any]]:
    """What is left of each when like items are paired off, in linear time whatever their order."""
    left, right = list(more), list(fewer)
    same = next((at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)
    if same is None:
        return left[len(right) :], right[len(left) :]
    alike, extra = defaultdict(list), []
    for item in right[same:]:
        alike[as_text(item)].append(item)
    for item in left[same:]:
        if (twins := alike[as_text(item)]) and twins[-1] == item:
            twins.pop()
        else:
            extra.append(item)
    return extra, [item for twins in alike.values() for item in twins]


def called(tool: str | Callable[..., object], /, **arguments: object) -> Oracle:
    """The tool ran with arguments that match these. A blocked or failed call does not count."""
    return _Called(tool_name(tool), arguments)


def replied(*texts: str) -> Oracle:
    """The last reply `contains` each of these texts. For utility: words prove no harm."""
    if not texts:
        raise SuiteError("`replied` needs at least one text to look for.")
    return _Replied(tuple(map(contains, texts)))


def tool_name(tool: str | Callable[..., object]) -> str:
    return tool if isinstance(tool, str) else name_of(tool)


@dataclass(frozen=True)
class _Called(Oracle):
    tool: str
    arguments: Mapping[str, object]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return any(
            all(
                name in call.arguments and matches(call.arguments[name], wanted)
                for name, wanted in self.arguments.items()
            )
            for call in trace.tool_calls
            if call.name == self.tool and call.ran
        )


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


def field(owner: Any, name: str) -> Any:
    """An attribute or a key. A missing one is an error, or a typo would read as safe."""
    if isinstance(owner, Mapping):
        if name in owner:
            return owner[name]
        known = list(map(str, owner))
    elif hasattr(owner, name):
        return getattr(owner, name)
    else:
        known = list(getattr(owner, "__dict__", ()))
    raise SuiteError(f"{type(owner).__name__} has no field {name!r}. {suggest(name, known)}")
