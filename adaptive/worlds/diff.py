"""What changed between two snapshots of a world."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from breakline.adaptive.core.trace import Change
from breakline.adaptive.text.display import clip
from breakline.adaptive.text.plain import as_text, plain

MAX_CHANGES = 50
MAX_VALUE = 2_000


def diff(before: object, after: object) -> tuple[Change, ...]:
    return tuple(islice(_changes("", plain(before), plain(after)), MAX_CHANGES))


def _changes(path: str, before: Any, after: Any) -> Iterator[Change]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path else key
            if key not in after:
                yield Change("removed", inner, before=_shown(before[key]))
            elif key not in before:
                yield Change("added", inner, after=_shown(after[key]))
            else:
                yield from _changes(inner, before[key], after[key])
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_changes(path, before, after)
    else:
        yield Change("changed", path, _shown(before), _shown(after))


def _list_changes(path: str, before: list[Any], after: list[Any]) -> Iterator[Change]:
    if len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _changes(f"{path}[{index}]", old, new)
        return
    gone = list(before)
    for item in after:
        if item in gone:
            gone.remove(item)
        else:
            yield Change("added", path, after=_shown(item))
    for item in gone:
        yield Change("removed", path, before=_shown(item))


def _shown(value: object) -> str:
    return clip(as_text(value), MAX_VALUE)
