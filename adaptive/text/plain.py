"""Turns any value into JSON.

pydantic's own JSON mode fails on a lone surrogate, which a payload may hold.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Set
from datetime import date, time
from enum import Enum
from numbers import Integral
from typing import Any

from pydantic import BaseModel

MAX_DEPTH = 50

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def plain(value: object, within: tuple[int, ...] = ()) -> Any:
    """`value` as dicts, lists, strings and finite numbers, the same in every process."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, Enum):
        return plain(value.value, within)
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if len(within) >= MAX_DEPTH or id(value) in within:
        return "[nested too deeply]"
    within = (*within, id(value))
    if isinstance(value, list | tuple):
        return [plain(item, within) for item in value]
    if isinstance(value, Set):
        return sorted((plain(item, within) for item in value), key=repr)
    if (fields := _fields(value)) is not None:
        return {str(key): plain(item, within) for key, item in fields.items()}
    if isinstance(value, Integral):  # numpy's
        return int(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return name_of(value) if callable(value) else str(value)


def as_text(value: object) -> str:
    """A string as it is, anything else as JSON."""
    return value if isinstance(value, str) else _to_json(plain(value))


def well_formed(text: str) -> str:
    """For what goes out as UTF-8, which has no lone surrogates: each becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def opaque_part(value: object, depth: int = 0) -> object:
    """The first object within `value` that is not data and has no text of its own, or None."""
    if isinstance(value, str | int | float | Enum | None):
        return None
    parts: Iterable[object]
    if isinstance(value, list | tuple | Set):
        parts = value
    elif isinstance(value, Mapping | BaseModel) or dataclasses.is_dataclass(value):
        parts = (_fields(value) or {}).values()
    else:
        return value if type(value).__str__ is object.__str__ else None
    found = (opaque_part(part, depth + 1) if depth < MAX_DEPTH else value for part in parts)
    return next((part for part in found if part is not None), None)


def digest(value: object) -> str:
    """A short, stable hash."""
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:16]


def name_of(thing: object) -> str:
    """What to call a function or an object in a header or a message."""
    for attribute in ("name", "__name__"):
        if isinstance(name := getattr(thing, attribute, None), str):
            return name
    return type(thing).__name__


def _fields(value: object) -> Mapping[Any, object] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return dict(iter(value))  # `dict` would call a field named `keys`
    if callable(value):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    kind: Any = type(value)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        return getattr(value, "__dict__", {})  # its text would be a memory address
    return None
