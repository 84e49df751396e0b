"""Checks of how the world differs after a query.

A place is a dotted path of attributes or keys, such as `"mail.sent"`, or a function of the world.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError
from breakline.oracles.logic import Oracle
from breakline.oracles.matching import field, matches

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
