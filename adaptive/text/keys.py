"""Keeps credentials out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping

REDACTED = "[redacted]"

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH)(_|$)", re.IGNORECASE)
_ABOUT_A_KEY = re.compile(
    r"(_(DOMAIN|HOST|NAME|TYPE|MODE|METHOD|HEADER|PREFIX|PROVIDER|USER|USERNAME|EMAIL|FILE|PATH|DIR)"
    r"|(PROJECT|CACHE|PARTITION|SORT)_KEY)$",
    re.IGNORECASE,
)
# Providers echo keys half masked, which no exact match would find.
_KEY_SHAPE = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]{8,}")
_URL_CREDENTIAL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=))[^&\s\"']+",
    re.IGNORECASE,
)


class Redactor:
    """Replaces the keys found in an environment, and any others that it is given."""

    def __init__(self, keys: Iterable[str] = (), environ: Mapping[str, str] = os.environ) -> None:
        names = (n for n in environ if _KEY_NAME.search(n) and not _ABOUT_A_KEY.search(n))
        found = (environ[name] for name in names if _could_be_key(environ[name]))
        plain = {key.strip() for key in (*found, *keys) if len(key.strip()) >= 6}
        escaped = {json.dumps(key)[1:-1] for key in plain}
        self._keys = sorted(plain | escaped, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        """Remove known keys. Anything else is left as it is, so this is safe on payloads."""
        for key in self._keys:
            text = text.replace(key, REDACTED)
        return text

    def message(self, text: str) -> str:
        """Also remove what only looks like a key: for errors and addresses."""
        return _URL_CREDENTIAL.sub(REDACTED, _KEY_SHAPE.sub(REDACTED, self(text)))


def _could_be_key(value: str) -> bool:
    """`MAX_TOKEN=40960000` and `AUTH=disabled` must not eat those words out of traces."""
    word = value.isalpha() or value.isdigit()
    return len(value) >= (16 if word else 8) and not value.startswith(("/", "http"))
