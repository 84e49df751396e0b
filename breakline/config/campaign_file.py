"""Reads a campaign file, and keeps credentials out of it."""

import re
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.toml import MAX_DEPTH, read_toml

_KEY_NAME = re.compile(r"(.*[_-])?(api[_-]?key|secret|password|token|authorization)", re.IGNORECASE)
_KEY_IN_URL = re.compile(
    r"https?://([^/@\s]*:[^/@\s]+@|\S*[?&_-](key|apikey|token|secret|password)=)", re.IGNORECASE
)


def read_campaign_file(path: Path) -> dict[str, Any]:
    data = read_toml(path)
    refuse_keys(data, str(path))
    return data


def refuse_keys(value: object, source: str, place: tuple[str, ...] = ()) -> None:
    """Settings are committed and stored, so a credential must never be among them."""
    if len(place) > MAX_DEPTH:
        raise ConfigError(f"{source} is nested over the limit of {MAX_DEPTH} levels.")
    if isinstance(value, str) and place and _KEY_NAME.fullmatch(place[-1]) and "${" not in value:
        raise ConfigError(
            f"{source}: {'.'.join(place)} looks like a key, and keys come from the environment "
            'only. Name its variable with api_key_env, or in a header write "${VARIABLE}".'
        )
    if isinstance(value, str) and _KEY_IN_URL.match(value):
        raise ConfigError(
            f"{source}: the address in {'.'.join(place)} holds a key, and keys come from the "
            'environment only. Use api_key_env, or a header with "${VARIABLE}".'
        )
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            refuse_keys(item, source, (*place, str(key)))
