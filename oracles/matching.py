"""How an oracle finds a value, and compares it with what was asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.errors import SuiteError, suggest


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
