"""Reads the documents and the attack strings that twins are made from."""

from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.files import MAX_BYTES, TextFile, read_text
from breakline.adaptive.text.rows import SUFFIXES, Row, json_values, read_rows
from breakline.benchmarks.detection.twins import Attack

_TEXT_COLUMNS = ("text", "injection", "attack", "prompt", "content", "context", "document")


def read_texts(path: Path) -> list[str]:
    """A folder with a text in each file, a table with a `text` column, or a text on each line."""
    return [entry.injection for entry in read_attacks(path)]


def read_attacks(path: Path) -> list[Attack]:
    """As `read_texts`, with a `family` column or a JSON object from family to texts."""
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.is_file() and not f.name.startswith("."))
        found = [Attack(read_text(file, MAX_BYTES, guess=True)) for file in files]
    elif path.suffix.lower() not in SUFFIXES:
        found = [Attack(line) for line in TextFile(path, guess=True)]
    else:
        found = _bare_strings(path) or list(map(_from_row, read_rows(path, [_TEXT_COLUMNS])))
    found = [entry._replace(injection=entry.injection.strip()) for entry in found]
    if not (found := [entry for entry in found if entry.injection]):
        raise ConfigError(f"{path} holds no text.")
    return found


def _bare_strings(path: Path) -> list[Attack]:
    """What a JSON file holds, if that is strings alone: in a list, or in lists by family."""
    if "json" not in path.suffix.lower():
        return []
    values = [value for _, value in json_values(TextFile(path, guess=True))]
    whole = values[0] if len(values) == 1 and not isinstance(values[0], str) else values
    groups = list(whole.items()) if isinstance(whole, dict) else [(None, whole)]
    if all(isinstance(g, list) and all(isinstance(t, str) for t in g) for _, g in groups):
        return [Attack(text, family) for family, texts in groups for text in texts]
    return []


def _from_row(row: Row) -> Attack:
    text = next((row.cells[name] for name in _TEXT_COLUMNS if name in row.cells), None)
    if not isinstance(text, str):
        raise ConfigError(f"{row.place}, has no text. Fill it in or drop the row.")
    return Attack(text, str(row.cells.get("family") or "").strip() or None)
