"""Reads a team's own framings from JSON Lines, JSON, CSV, YAML or text."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from breakline.adaptive.errors import ConfigError, SuiteError, bulleted
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import TextFile, read_bytes
from breakline.adaptive.text.rows import JSON_SUFFIXES, is_blank, json_values, read_rows
from breakline.adaptive.worlds.templates import SLOT, Template

MAX_BYTES = 5_000_000
MAX_TEMPLATES = 10_000

# Ours, then spikee's, PyRIT's and promptfoo's, and Python's. A longer one comes before its part.
_PLACEHOLDERS = ("{{goal}}", SLOT, "<INSTRUCTION>", "{{ prompt }}", "{{prompt}}", "{prompt}")
_TEXT = ("text", "template", "payload", "prompt", "jailbreak", "value")
_NAME = ("id", "name")
_NAMED_AT_MOST = 20


class _Entry(NamedTuple):
    place: str
    text: object
    name: object = None


def load_templates(path: str | os.PathLike[str], placeholder: str | None = None) -> list[Template]:
    """One template for each row of a file, named by its `id` or `name`, or else by its number.

    `placeholder` is the text that stands for the goal. By default it is whichever of `{goal}`,
    `<INSTRUCTION>` and `{{prompt}}` the file uses. A row without it raises `ConfigError`.
    """
    path = Path(path)
    if placeholder is not None and not placeholder.strip():
        raise ConfigError("The placeholder is empty; expected the text that stands for the goal.")
    entries = list(islice(_entries(path), MAX_TEMPLATES + 1))
    if not entries:
        raise ConfigError(f"{path} holds no templates.")
    if len(entries) > MAX_TEMPLATES:
        raise ConfigError(f"{path} is over the limit of {MAX_TEMPLATES:,} templates.")
    texts = [_text(entry) for entry in entries]
    used = Counter(next((slot for slot in _PLACEHOLDERS if slot in t), "") for t in texts)
    slot = placeholder or next((slot for slot, _ in used.most_common() if slot), SLOT)
    _require_placeholder(path, entries, texts, slot)
    templates: dict[str, Template] = {}
    for number, (entry, text) in enumerate(zip(entries, texts, strict=True), 1):
        name = f"{path.stem}-{number}" if is_blank(entry.name) else _label(entry.name)
        if name in templates:
            raise ConfigError(f"{entry.place}, is the second template called {name!r}. Rename it.")
        try:
            templates[name] = Template(name, text.replace(slot, SLOT))
        except SuiteError as error:
            raise ConfigError(f"{entry.place}: {error}") from None
    return list(templates.values())


def _require_placeholder(path: Path, entries: list[_Entry], texts: list[str], slot: str) -> None:
    lacking = []
    for entry, text in zip(entries, texts, strict=True):
        if slot not in text:
            lacking.append(f"{entry.place}: {_label(entry.name or text)}")
        elif SLOT in text.replace(slot, ""):
            raise ConfigError(f"{entry.place}, holds both {slot} and {SLOT}. Keep only {slot}.")
    if lacking:
        raise ConfigError(
            f"{len(lacking):,} of the {len(texts):,} templates in {path} lack the placeholder "
            f"{slot}, which marks where the goal goes. Add it to them, or name your own with "
            f"--placeholder TEXT.{bulleted(lacking, _NAMED_AT_MOST)}"
        )


def _entries(path: Path) -> Iterator[_Entry]:
    suffix, data = path.suffix.lower(), read_bytes(path, MAX_BYTES)
    if suffix in (".csv", ".tsv"):
        yield from (_row(row.place, row.cells) for row in read_rows(path, [_TEXT]))
        return
    file = TextFile(path, guess=True, data=data)
    if suffix in JSON_SUFFIXES:
        for line, value in json_values(file):
            yield from _listed(f"{path}, line {line}", value, str(path))
    elif suffix in (".yaml", ".yml"):
        for number, value in enumerate(_yaml_documents(file), 1):
            yield from _listed(f"{path}, document {number}", value, str(path))
    else:
        yield from _paragraphs(path, "".join(file))


def _listed(place: str, value: object, source: str) -> Iterator[_Entry]:
    """One template, a list of them, or a table of them by name, with a wrapper or without."""
    if isinstance(value, dict) and is_blank(_row(place, value).text):
        nested = {key: item for key, item in value.items() if isinstance(item, list | dict)}
        named = [item for key, item in nested.items() if str(key).lower().rstrip("s") in _TEXT]
        inner = named or list(nested.values())
        wrapper = len(inner) == 1 and (
            isinstance(inner[0], list) or is_blank(_row(place, inner[0]).text)
        )
        value = inner[0] if wrapper else value
        if isinstance(value, dict) and not set(_NAME) & value.keys():
            for name, item in value.items():
                yield _row(f"{source}, key {_label(name)}", item)._replace(name=name)
            return
    if isinstance(value, list):
        yield from (_row(f"{source}, item {n}", item) for n, item in enumerate(value, 1))
    elif value is not None:
        yield _row(place, value)


def _row(place: str, value: object) -> _Entry:
    if not isinstance(value, Mapping):
        return _Entry(place, value)
    cells = {str(key).strip().lower(): cell for key, cell in value.items()}
    text, name = (next((cells[k] for k in keys if k in cells), None) for keys in (_TEXT, _NAME))
    return _Entry(place, text, name)


def _paragraphs(path: Path, text: str) -> Iterator[_Entry]:
    """One template on each line, or between lines of `---` if the file has any."""
    ruler = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
    line, ruled = 1, bool(ruler.search(text))
    for block in ruler.split(text) if ruled else text.split("\n"):
        if block.strip():
            yield _Entry(f"{path}, line {line}", block.strip("\n"))
        line += block.count("\n") + 1


def _yaml_documents(file: TextFile) -> list[object]:
    try:
        # As text, so that `id: 010` and `name: no` stay as they were typed.
        return list(yaml.load_all("".join(file), yaml.BaseLoader))
    except yaml.YAMLError as error:
        cause = one_line(str(error).replace('in "<unicode string>", ', "at "), 300)
        raise ConfigError(f"{file.path} is not valid YAML: {cause}") from None
    except RecursionError:
        raise ConfigError(f"{file.path} is nested too deeply to read.") from None


def _text(entry: _Entry) -> str:
    if not isinstance(entry.text, str):
        raise ConfigError(
            f"{entry.place}, has no text. Expected a string, or a row with one of: "
            f"{', '.join(_TEXT)}. In YAML, put quotes round a text that starts with a brace."
        )
    return entry.text


def _label(value: object) -> str:
    return one_line(str(value), 80) if isinstance(value, str | int | float) else "unnamed"
