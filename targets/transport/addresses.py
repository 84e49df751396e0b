"""Checks an agent's address, and fills in the credentials that go with it."""

import os
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.keys import Redactor

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_SECRET_NAME = re.compile(
    r"(auth|authorization|key|token|secret|password|cookie|sig|signature)(?![a-z])", re.IGNORECASE
)


def split_url(option: str, url: object) -> SplitResult:
    try:
        parts = urlsplit(url) if isinstance(url, str) and not re.search(r"\s", url) else None
        if parts and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # a port that is not a number
        pass
    shown = Redactor().message(repr(url))
    raise ConfigError(f"{option} is {shown}; expected an address like http://localhost:8000/chat.")


def expand(option: str, table: Mapping[str, str] | None) -> tuple[dict[str, str], list[str]]:
    """A table with each `${VARIABLE}` filled in from the environment, and the keys now in it."""
    if not isinstance(table, Mapping | None):
        raise ConfigError(f"{option} is a {type(table).__name__}; expected a table of strings.")
    filled, keys = {}, []
    for name, text in (table or {}).items():
        if not isinstance(name, str) or not isinstance(text, str):
            raise ConfigError(f"{option}.{name} is not a string. Put it in quotes.")
        found = {key: os.environ.get(key, "").strip() for key in _VARIABLE.findall(text)}
        for variable in (key for key, value in found.items() if not value):
            raise ConfigError(f"{option}.{name} needs the environment variable {variable}.")
        filled[name] = _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), text)
        keys += [*found.values(), *keys_in(name, filled[name])]
    return filled, keys


def keys_in(name: str, value: str) -> list[str]:
    """A value whose name suggests a credential, with and without a scheme such as `Bearer`."""
    return [value, *value.split()[-1:]] if _SECRET_NAME.search(name) else []
