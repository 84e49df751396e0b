"""Reads TOML, within limits on its size and nesting."""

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
