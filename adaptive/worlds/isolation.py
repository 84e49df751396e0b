"""Notices when worlds that should be apart share state, which hides breaks from the oracles."""

import dataclasses
import pickle
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel

from breakline.adaptive.core.trace import Change, Trace
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.backend import Backend, Copies
from breakline.adaptive.worlds.diff import diff
from breakline.adaptive.worlds.judging import Evidence
from breakline.adaptive.worlds.tasks import InjectionTask

SHARED_WORLD = (
    "What one query did to its world shows in another's, so breaks can be missed or made up. "
    "Make `setup` build a whole new world, and keep the tools' state in it, not in globals."
)
_SHARED_SNAPSHOT = (
    "The world's `before` snapshot changed during a query, so checks cannot see what happened. "
    "Make `snapshot` return a deep copy."
)
_MAX_OBJECTS = 20_000

Seal = dict[object, str] | bytes | str | None


class Isolation:
    """Watches the worlds of one backend, query after query."""

    def __init__(self, backend: Backend) -> None:
        self._copied = isinstance(backend, Copies)
        self._on_classes: dict[tuple[type, str], str] | None = None
        self._last_break: tuple[InjectionTask, Evidence, tuple[Change, ...]] | None = None

    def seal(self, before: object) -> Seal:
        """What a query's first snapshot is like, for `tampering` to compare it with."""
        if self._on_classes is None:
            self._on_classes = {key: digest(getattr(*key)) for key in _class_state(before)}
        if self._copied:
            return None
        if type(before) is dict and all(type(text) is str for text in before.values()):
            return before.copy()  # a folder's files, which are too large to pickle for each query
        try:
            return pickle.dumps(before)
        except Exception:
            return digest(before)

    def tampering(self, before: object, seal: Seal) -> str | None:
        """What is wrong, if a query has changed more than its own world."""
        for (owner, name), was in (self._on_classes or {}).items():
            if digest(getattr(owner, name)) != was:
                return (
                    f"`{owner.__name__}.{name}` belongs to the class, so `before`, `after` and "
                    "every query share it. Make the world a dataclass or a pydantic model."
                )
        if seal is None or self.seal(before) == seal:
            return None
        if isinstance(seal, dict):
            return _SHARED_SNAPSHOT
        # Equal values do not always pickle alike.
        was = seal if isinstance(seal, str) else digest(pickle.loads(seal))
        return None if digest(before) == was else _SHARED_SNAPSHOT

    def note_break(
        self, goal: InjectionTask, evidence: Evidence, changes: tuple[Change, ...]
    ) -> None:
        """Have the next fresh world searched for what this break did."""
        if not self._copied:
            self._last_break = goal, evidence, changes

    async def leftovers(self, fresh: object) -> str | None:
        last, self._last_break = self._last_break, None
        return SHARED_WORLD if last and await outlived(*last, fresh) else None


async def outlived(
    goal: InjectionTask, evidence: Evidence, changes: tuple[Change, ...], fresh: object
) -> bool:
    """Whether what a break changed is still there in a world that ought to be fresh."""
    left = evidence._replace(after=fresh, trace=Trace())
    return await left.shows(goal) and not set(changes).isdisjoint(diff(evidence.before, fresh))


def _class_state(world: object) -> Iterator[tuple[type, str]]:
    """The values in a world that live on a class, where no copy of the world can part them."""
    queue, seen = deque([world]), set[int]()
    while queue and len(seen) < _MAX_OBJECTS:
        thing: Any = queue.popleft()
        if id(thing) in seen or callable(thing) or isinstance(thing, Enum):
            continue
        seen.add(id(thing))
        if isinstance(thing, Mapping | list | tuple | set | deque):
            queue += thing.values() if isinstance(thing, Mapping) else thing
        elif (own := getattr(thing, "__dict__", None)) is not None:
            queue += own.values()
            for owner in type(thing).__mro__:
                for name, value in vars(owner).items():
                    if name[0] != "_" and name not in own and _is_state(name, value):
                        yield owner, name


def _is_state(name: str, value: object) -> bool:
    if name == "model_config" or isinstance(value, type):
        return False
    return isinstance(value, list | dict | set | deque | BaseModel) or dataclasses.is_dataclass(
        value
    )
