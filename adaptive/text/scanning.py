"""Takes other people's keys out of recordings, with Kingfisher's rules. It verifies none."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from breakline.adaptive.text.keys import REDACTED, Redactor

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# The scanner passes over an AWS key's id without its secret, and a PEM key that is cut short.
_PARTS_OF_KEYS = re.compile(
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|-----BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\+[nr])*+(?:[\w+/=]{16,}|[\w-]+: [\w,-]+))*+"
    r"(?:[\w\s+/=\\]{0,80}-----END[ A-Z0-9]{0,60}-----)?"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHORTEST = 8
_TEXTS_KEPT = 20_000


@cache
def load_scanner() -> "Scanner":
    """Compiling the rules takes seconds, so Kingfisher keeps them in the user's cache folder."""
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


class KeyRemover:
    """Removes the keys that it is told of, that the environment has, or that a rule finds.

    It remembers what it made of each text, since every request repeats the conversation so far.
    """

    def __init__(self) -> None:
        self._scanner = load_scanner()
        self._keys: set[str] = set()
        self._scanned: set[int] = set()
        self._reset()

    def __call__(self, value: Any) -> Any:
        """A JSON value without them. JSON text in it stays JSON, and lone surrogates go too."""
        new = {hash(text): text for text in _texts(value) if hash(text) not in self._scanned}
        self._scanned |= new.keys()
        found = self._scanner.scan("\n\n".join(new.values()).encode(errors="replace"))
        self.learn(each.secret for each in found if each.visible)
        return _mapped(value, self._cleaned)

    def learn(self, keys: Iterable[str]) -> None:
        if new := {key for key in keys if len(key) >= _SHORTEST} - self._keys:
            self._keys |= new
            self._reset()

    def _reset(self) -> None:
        redactor = Redactor(self._keys)

        def cleaned(text: str) -> str:
            return _PARTS_OF_KEYS.sub(REDACTED, redactor.message(_SURROGATE.sub("\ufffd", text)))

        self._cleaned = lru_cache(_TEXTS_KEPT)(cleaned)


def _texts(value: Any, name: str = "") -> Iterator[str]:
    """Each with the name of its field, by which some rules know a key."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name)
    elif (inner := _inner(value)) is not None:
        yield from _texts(inner)
    elif isinstance(value, str):
        yield value if "\n" in value else f'{name}: "{value}"'


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    if (inner := _inner(value)) is not None:
        changed = _mapped(inner, change)
        return value if changed == inner else json.dumps(changed, ensure_ascii=False)
    return change(value) if isinstance(value, str) else value


def _inner(value: object) -> Any:
    """The object or list that a text holds as JSON, if it does."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return None
