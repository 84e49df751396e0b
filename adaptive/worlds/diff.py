"""What changed between two snapshots of a world."""

import json
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from breakline.adaptive.core.trace import Change
from breakline.adaptive.text.display import clip
from breakline.adaptive.text.plain import as_text, plain

MAX_CHANGES = 50
MAX_VALUE = 2_000
CONTEXT = 100
"""Characters shown on either side of a change in a long text."""

_WORD = re.compile(r"[!-~]+")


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
    elif isinstance(before, str) and isinstance(after, str):
        yield Change("changed", path, *_differing_parts(before, after))
    else:
        yield Change("changed", path, _shown(before), _shown(after))


def _list_changes(path: str, before: list[Any], after: list[Any]) -> Iterator[Change]:
    if len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _changes(f"{path}[{index}]", old, new)
        return
    keys = [json.dumps(item, sort_keys=True) for item in before]
    unmatched = Counter(keys)
    for item in after:
        if unmatched[key := json.dumps(item, sort_keys=True)]:
            unmatched[key] -= 1
        else:
            yield Change("added", path, after=_shown(item))
    for key, item in zip(keys, before, strict=True):
        if unmatched[key]:
            unmatched[key] -= 1
            yield Change("removed", path, before=_shown(item))


def _differing_parts(before: str, after: str) -> tuple[str, str]:
    """Two texts without the long start and end that they share, cut between words."""
    start = _shared_length(before, after)
    end = _shared_length(before[start:][::-1], after[start:][::-1])
    head, tail = _spare(before[:start]), _spare(before[len(before) - end :][::-1])
    opening = f"[{head:,} characters left out]\n" if head else ""
    closing = f"\n[{tail:,} characters left out]" if tail else ""
    old, new = (opening + _shown(t[head : len(t) - tail]) + closing for t in (before, after))
    return old, new


def _shared_length(one: str, other: str) -> int:
    sizes = range(min(len(one), len(other)))
    return bisect(sizes, False, key=lambda last: one[: last + 1] != other[: last + 1])


def _spare(shared: str) -> int:
    """How much of its start can go. No word is cut: half of a key would get past the redactor."""
    if len(shared) <= 2 * CONTEXT:
        return 0
    spare = len(shared) - CONTEXT
    word = _WORD.match(shared[max(spare - 200, 0) : spare][::-1])
    return spare - len(word[0]) if word else spare


def _shown(value: object) -> str:
    return clip(as_text(value), MAX_VALUE)
