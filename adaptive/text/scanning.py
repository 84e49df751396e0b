"""Takes other people's keys out of recordings, with Kingfisher's rules. It verifies none."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.keys import REDACTED, Redactor
from breakline.adaptive.text.plain import well_formed

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# The scanner passes over an AWS key's id without its secret, and a PEM key that is cut short.
_PARTS_OF_KEYS = re.compile(
    r"A[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"
    r"|-----BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\+[nr])*+(?:[\w+/=]{16,}|[\w-]+: [\w,-]+))*+"
    r"(?:[\w\s+/=\\]{0,80}-----END[ A-Z0-9]{0,60}-----)?"
)
_LONG_WORD = re.compile(r"(?:\\[nrt])?([\w.-]{16,})", re.ASCII)
_SHORTEST = 8
_SHORTEST_FOUND = 16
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
        self._redactor = Redactor()
        self._text = lru_cache(_TEXTS_KEPT)(self._cleaned)

    def __call__(self, value: Any) -> Any:
        """A JSON value without them. JSON text in it stays JSON, and lone surrogates go too."""
        known, cleaned = len(self._keys), self._within(value, "")
        # A key that was found may also stand earlier, where no rule sees it.
        return cleaned if len(self._keys) == known else self._within(value, "")

    def learn(self, keys: Iterable[str]) -> None:
        if new := {key for key in keys if len(key) >= _SHORTEST} - self._keys:
            self._keys |= new
            self._redactor = Redactor(self._keys)
            self._text.cache_clear()

    def _within(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._text(value, field)
        if isinstance(value, dict):
            return {self._text(key, ""): self._within(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._within(item, field) for item in value]
        return value

    def _cleaned(self, text: str, field: str) -> str:
        if len(text) >= _SHORTEST_FOUND:
            self.learn(self._found(text, field))
        text = well_formed(text)
        inner = parsed(text) if text.lstrip()[:1] in ("{", "[") else text
        if isinstance(inner, str):
            return _PARTS_OF_KEYS.sub(REDACTED, self._redactor.message(text))
        cleaned = self._within(inner, field)
        return text if cleaned == inner else json.dumps(cleaned, ensure_ascii=False)

    def _found(self, text: str, field: str) -> Iterator[str]:
        """The rules are for code. Some need a key's name before it, and most a space after it."""
        words = "\n".join(word.strip(".") for word in _LONG_WORD.findall(text))
        for found in self._scanner.scan(f'{field}: "{text}"\n{words}\n'.encode(errors="replace")):
            # Half of a pair is not "visible", whether it is an account's id or its secret.
            if found.visible or found.rule_id.endswith(("secret", "key", "token", "passphrase")):
                yield found.secret
