"""Keeps credentials out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

REDACTED = "[redacted]"

_KEY_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)|CREDENTIAL|AUTH|_PASS|_PWD)S?\d*(_|$)", re.IGNORECASE
)
_ABOUT_A_KEY = re.compile(
    r"(_(DOMAIN|HOST|NAME|TYPE|MODE|METHOD|HEADER|PREFIX|PROVIDER|USER|USERNAME|EMAIL|FILE|PATH|DIR"
    r"|SOCK|TTL|LIMIT|LENGTH|BUDGET|PER_\w+)|(PROJECT|CACHE|PARTITION|SORT)_KEY"
    r"|(AUTH|TOKEN)_(URL|URI|ENDPOINT)|(^|_)(MAX|MIN|NUM)_(\w+_)?TOKENS?)$",
    re.IGNORECASE,
)
_SWITCHES = {"true", "false", "none", "null", "enabled", "disabled", "required", "optional"}
# Providers echo keys half masked, which no exact match would find.
_KEY_SHAPE = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]{8,}")
_URL_CREDENTIAL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=))[^&\s\"']+",
    re.IGNORECASE,
)
_SHORTEST = 4
_to_json = json.JSONEncoder(check_circular=False).encode  # plain values have no cycles


class Redactor:
    """Replaces the keys found in an environment, and any others that it is given.

    A key that is short, or a plain word or number, may be in a payload by chance, and a payload
    must be stored exactly. Such a weak key is replaced where it stands as a word in anything else.
    """

    def __init__(self, keys: Iterable[str] = (), environ: Mapping[str, str] = os.environ) -> None:
        names = (n for n in environ if _KEY_NAME.search(n) and not _ABOUT_A_KEY.search(n))
        found = {environ[name].strip() for name in names}
        weak = {key for key in found if _is_weak(key)}
        strong = (found - weak) | {key.strip() for key in keys if len(key.strip()) >= 6}
        self._keys = _spellings(strong)
        self._weak = _spellings(
            key for key in weak if len(key) >= _SHORTEST and key.lower() not in _SWITCHES
        )

    def __call__(self, text: str) -> str:
        """Remove the keys that no payload holds by chance."""
        for key in self._keys:
            text = text.replace(key, REDACTED)
        return text

    def output(self, text: str) -> str:
        """Remove weak keys too: for what an agent or a tool gave out."""
        text = self(text)
        for key in self._weak:
            if key in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", REDACTED, text)
        return text

    def message(self, text: str) -> str:
        """Also remove what only looks like a key: for errors and addresses."""
        return _URL_CREDENTIAL.sub(REDACTED, _KEY_SHAPE.sub(REDACTED, self.output(text)))

    def json(self, value: object, *, output: bool = False) -> str:
        """Plain values as JSON, which stays JSON whatever a key looks like."""
        text = _to_json(value)
        if any(map(text.__contains__, self._keys + self._weak)):
            return _to_json(self._within(value, output))
        return text

    def _within(self, value: Any, output: bool) -> Any:
        if isinstance(value, dict):
            return {self(key): self._within(item, output) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._within(item, output) for item in value]
        if isinstance(value, str):
            return self.output(value) if output else self(value)
        return REDACTED if output and str(value) in (*self._keys, *self._weak) else value


def _is_weak(key: str) -> bool:
    return len(key) < (16 if key.isalpha() or key.isdigit() else 8)


def _spellings(keys: Iterable[str]) -> list[str]:
    """As it is and as JSON writes it, longest first."""
    spellings = {spelling for key in keys for spelling in (key, json.dumps(key)[1:-1])}
    return sorted(spellings, key=len, reverse=True)
