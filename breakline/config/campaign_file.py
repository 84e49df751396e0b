"""Reads the TOML of a campaign file or a suite file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 20

# tomllib takes quadratic time and memory over a dotted key, so it must not meet a long one.
_ENDLESS_KEY = re.compile(
    r"""(?:^|[\[{,])(?:[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\.){200}""",
    re.MULTILINE,
)
_KEY_NAME = re.compile(r"(.*[_-])?(api[_-]?key|secret|password|token|authorization)", re.IGNORECASE)
_KEY_IN_URL = re.compile(
    r"https?://([^/@\s]*:[^/@\s]+@|\S*[?&_-](key|apikey|token|secret|password)=)", re.IGNORECASE
)


def read_toml(path: Path, max_bytes: int = MAX_BYTES) -> dict[str, Any]:
    text = read_text(path, max_bytes)
    if deep := _ENDLESS_KEY.search(text):
        line = text.count("\n", 0, deep.end()) + 1
        raise ConfigError(f"{path}, line {line}, is nested over the limit of {MAX_DEPTH} levels.")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested over the limit of {MAX_DEPTH} levels.") from None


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
