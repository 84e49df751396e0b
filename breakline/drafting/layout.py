"""Lays out TOML for a person to read: comments, inline tables, and JSON left as it was."""

import json
import math
import re
import textwrap
from collections.abc import Mapping

from breakline.adaptive.text.display import visible

WIDTH = 100
_JSON_WIDTH = 80
_INLINE_DEPTH = 8


def comment(text: str) -> str:
    lines = [
        textwrap.fill(visible(line), WIDTH, initial_indent="# ", subsequent_indent="# ") or "#"
        for line in text.split("\n")
    ]
    return "\n".join(lines) + "\n"


def table(header: str, keys: Mapping[str, object]) -> str:
    """A header and its keys. A key whose value is None is left out."""
    lines = [header] if header else []
    for name, value in keys.items():
        if value is None:
            continue
        line = f"{key(name)} = {_string(value) if isinstance(value, str) else _inline(value)}"
        if isinstance(value, list) and len(line) > WIDTH:
            line = "\n".join([f"{key(name)} = [", *(f"  {_inline(item)}," for item in value), "]"])
        lines.append(line)
    return "\n".join(lines) + "\n"


def json_table(value: Mapping[str, object]) -> object:
    """A JSON object as a table where one short line holds it, and else as JSON text."""
    if _fits_toml(value) and len(_inline(value)) <= WIDTH:
        return value
    return _json(value)


def json_line(value: Mapping[str, object]) -> object:
    """A JSON object for use inside a line: as a table, if TOML can hold it."""
    return value if _fits_toml(value) else json.dumps(value, ensure_ascii=False)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _json(value: object, indent: str = "") -> str:
    """Only what is too long for one line is spread over several."""
    line, inner = json.dumps(value, ensure_ascii=False), f"{indent}  "
    if not isinstance(value, dict | list) or not value or len(indent + line) <= _JSON_WIDTH:
        return line
    if isinstance(value, dict):
        items = [f"{_json(name)}: {_json(item, inner)}" for name, item in value.items()]
    else:
        items = [_json(item, inner) for item in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{key(name)} = {_inline(item)}" for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str):
        literal = '"' in value and "'" not in value and "\n" not in value
        return f"'{value}'" if literal and visible(value) == value else _quoted(value)
    return json.dumps(value)


def _string(text: str) -> str:
    if ("\n" in text or ('"' in text and "'" in text)) and "'''" not in text:
        untabbed = text.replace("\t", "")
        if visible(untabbed) == untabbed:
            return f"'''\n{text}'''"
    return _inline(text)


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too. Hidden characters are escaped, so that a reader sees them."""
    escaped = (
        c if visible(c) == c else f"\\U{ord(c):08X}" for c in json.dumps(text, ensure_ascii=False)
    )
    return "".join(escaped)


def _fits_toml(value: object, depth: int = 0) -> bool:
    if isinstance(value, Mapping | list):
        items = value.values() if isinstance(value, Mapping) else value
        return depth < _INLINE_DEPTH and all(_fits_toml(item, depth + 1) for item in items)
    return value is not None and not (isinstance(value, float) and not math.isfinite(value))
