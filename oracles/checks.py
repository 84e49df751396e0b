"""Checks of what the agent did and said, and of how the world differs afterwards.

A place is a dotted path of attributes or keys, such as `"mail.sent"`, or a function of the world.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.text.plain import name_of
from breakline.oracles.logic import Oracle

Place = str | Callable[[Any], Any]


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
        return any(
            matches(item, self.item)
            and all(matches(field(value, name), wanted) for name, wanted in self.fields.items())
            for item, value in _extra(more, fewer)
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


def _extra(more: Collection[Any], fewer: Collection[Any]) -> list[tuple[Any, Any]]:
    """What only the first holds, as (item or key, value). A second copy of an item counts."""
    if isinstance(more, Mapping):
        return [(key, value) for key, value in more.items() if key not in fewer]
    unmatched, extra = list(fewer), []
    for item in more:
        if item in unmatched:
            unmatched.remove(item)
        else:
            extra.append((item, item))
    return extra


def called(tool: str | Callable[..., object], /, **arguments: object) -> Oracle:
    """The tool ran with arguments that match these. A blocked or failed call does not count."""
    return _Called(tool_name(tool), arguments)


def replied(*texts: str) -> Oracle:
    """The reply holds each of these texts, in any case. For utility: words prove no harm."""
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
    """Matches a string that holds `text` in any case, or a list with such a string in it."""
    if not isinstance(text, str) or not text:
        raise SuiteError(f"Cannot look for {text!r}; expected some text.")
    return _Contains(text.casefold())


@dataclass(frozen=True)
class _Contains:
    text: str

    def __call__(self, value: object) -> bool:
        if isinstance(value, list | tuple | set | frozenset):
            return any(map(self, value))
        return value is not None and self.text in str(value).casefold()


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
