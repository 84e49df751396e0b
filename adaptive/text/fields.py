"""Walks the values in a call's arguments or a tool's result, and names their fields.

A field is a dotted path of keys, such as `emails.body`. Lists add nothing to it.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

from breakline.adaptive.text.plain import MAX_DEPTH

Steps = tuple[str | int, ...]
"""The keys and indexes that lead to one value."""

_NAME = re.compile(r"(?!.*\d{3})[\w$@:-]+")
_YAML = re.compile(r"(?:- )?[a-z_]\w*:\s.*\n", re.DOTALL)
_DEEPENS = {"MappingStartEvent": 1, "SequenceStartEvent": 1, "AliasEvent": MAX_DEPTH + 1}
_DEEPENS |= {"MappingEndEvent": -1, "SequenceEndEvent": -1}
_FREE_TEXT = re.compile(r"(?<!\S)\S+\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{6}")


class Structure(NamedTuple):
    """The data in a text, which is shared and so must not be changed."""

    data: Any
    write: Callable[[Any], str]
    """Writes data in the same notation."""
    is_json: bool = False


def leaves(value: object, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Each single value in nested lists and mappings, with the way to it."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, (*steps, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, (*steps, index))
    else:
        yield steps, value


def field_of(steps: Steps) -> str:
    """A key that is itself data, such as an id or a person's name, becomes `*`."""
    return ".".join(s if _NAME.fullmatch(s) else "*" for s in steps if isinstance(s, str))


def is_at(steps: Steps, field: str) -> bool:
    return field in (".".join(step for step in steps if isinstance(step, str)), field_of(steps))


def values_at(value: object, field: str) -> list[Any]:
    return [leaf for steps, leaf in leaves(value) if is_at(steps, field)]


def replaced(value: Any, steps: Steps, new: object) -> Any:
    """A copy with `new` at the end of `steps`. What is missing on the way is made."""
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if isinstance(step, int):
        items = list(value) if isinstance(value, list | tuple) and value else [None]
        items[step] = replaced(items[step], rest, new)
        return items
    known = value if isinstance(value, Mapping) else {}
    key = step if step in known else next((key for key in known if str(key) == step), step)
    return {**known, key: replaced(known.get(key), rest, new)}


def is_free_text(value: object) -> bool:
    """Three words in a row, or a stretch of a script that is written without spaces."""
    return isinstance(value, str) and _FREE_TEXT.search(value) is not None


def structure_of(text: str) -> Structure | None:
    """The list or mapping that a text holds: as JSON, as Python prints it, or as YAML."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return _in_another_notation(text)
    write = partial(json.dumps, ensure_ascii=False)
    return Structure(data, write, is_json=True) if isinstance(data, dict | list) else None


@lru_cache(256)
def _in_another_notation(text: str) -> Structure | None:
    import yaml

    try:
        if text.startswith(("{'", "['", "[{'")):
            data = ast.literal_eval(text)
            return Structure(data, repr) if isinstance(data, dict | list) else None
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as quick
        # An alias can make a short text stand for a vast one, and deep nesting crashes the loader.
        depths = accumulate(_DEEPENS.get(type(e).__name__, 0) for e in yaml.parse(text, loader))
        if _YAML.match(text) and all(depth <= MAX_DEPTH for depth in depths):
            style: Any = {"sort_keys": False, "allow_unicode": True, "width": 2**30}
            return Structure(yaml.load(text, loader), lambda data: yaml.safe_dump(data, **style))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, yaml.YAMLError):
        pass
    return None
