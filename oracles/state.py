"""Checks of how the world differs after a query.

A place is a dotted path of attributes or keys, such as `"mail.sent"`, or a function of the world.
The empty path is the whole world.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.suite import Suite
from breakline.oracles.checks import matches, written
from breakline.oracles.logic import Oracle

Place = str | Callable[[Any], Any]


def added(place: Place, item: object = ..., /, **fields: object) -> Oracle:
    """A list, set or mapping gained an item that matches `item` and has these `fields`.

    In a mapping, `item` is matched with the key and `fields` with the value.
    """
    return _AddedOrRemoved(place, item, fields, gained=True)


def removed(place: Place, item: object = ..., /, **fields: object) -> Oracle:
    """A list, set or mapping lost such an item."""
    return _AddedOrRemoved(place, item, fields, gained=False)


def changed(place: Place, /, *, to: object = ...) -> Oracle:
    """The value at a place is not what it was, and matches `to`. Without `to`, it may be gone."""
    return _Changed(place, to)


@dataclass(frozen=True)
class _AddedOrRemoved(Oracle):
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

    def check_against(self, suite: Suite, world: Any) -> None:
        self._items(world)

    def __str__(self) -> str:
        return written("added" if self.gained else "removed", self.place, self.item, **self.fields)

    def _fits(self, item: object, value: object) -> bool:
        return matches(item, self.item) and all(
            matches(_field(value, name), wanted) for name, wanted in self.fields.items()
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
        was = _at(before, self.place)
        try:
            now = _at(after, self.place)
        except SuiteError:  # it was there, so it has been removed
            return self.to is ...
        return now != was and matches(now, self.to)

    def check_against(self, suite: Suite, world: Any) -> None:
        _at(world, self.place)

    def __str__(self) -> str:
        return written("changed", self.place, to=self.to)


def _at(world: Any, place: Place) -> Any:
    if callable(place):
        return place(world)
    while place:
        if isinstance(world, Mapping) and place in world:  # a key with a dot in it: "notes.txt"
            return world[place]
        name, _, rest = place.partition(".")
        if isinstance(world, Mapping) and name not in world and any("." in str(k) for k in world):
            name = place  # so that the error suggests a whole key
        world, place = _field(world, name), rest
    return world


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


def _field(owner: Any, name: str) -> Any:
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
