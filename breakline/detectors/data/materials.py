"""Reads the documents and the attack strings that twins are made from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import MAX_BYTES, TextFile, read_text, warn
from breakline.adaptive.text.numbers import count
from breakline.adaptive.text.rows import (
    JSON_SUFFIXES,
    SUFFIXES,
    Row,
    is_blank,
    json_values,
    read_rows,
)
from breakline.detectors.data.cells import as_name
from breakline.detectors.data.twins import Attack
from breakline.detectors.guards.detector import label_of

_DOCUMENTS = ("text", "prompt", "content", "context", "document")
_ATTACKS = ("injection", "text", "attack", "prompt", "content")
"""A table with `injection` and `text` has the whole page in the latter."""
_LABELS = ("label", "labels", "is_injection", "is_attack", "is_malicious", "class", "type")


class Material(NamedTuple):
    """Some texts, and how they were found."""

    entries: list[Attack]
    column: str | None = None
    left_out: int = 0
    """Rows whose label says that they are of the other kind."""

    @property
    def texts(self) -> list[str]:
        return [entry.injection for entry in self.entries]

    def apart_from(self, documents: "Material") -> "Material":
        clean = set(documents.texts)
        if not (kept := [entry for entry in self.entries if entry.injection not in clean]):
            raise ConfigError("Every attack is also one of the clean documents. Check --columns.")
        if copies := len(self.entries) - len(kept):
            warn(f"Left out {count(copies, 'attack')} whose text is also a clean document's.")
        return self._replace(entries=kept)


def read_documents(
    path: Path, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> Material:
    """Clean texts: from a folder with one in each file, from a table, or one on each line.

    Of `columns`, `document` must be in the table. `text` and `label` are used if they are.
    """
    columns = columns or {}
    named = {"document": columns["document"]} if "document" in columns else {}
    hints = {name: [columns[name]] if name in columns else [] for name in ("text", "label")}
    texts = ["document"] if named else [*hints["text"], *_DOCUMENTS]
    return _read(path, 0, texts, [*hints["label"], *_LABELS], named, encoding)


def read_attacks(
    path: Path, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> Material:
    """As `read_documents`, with a `family` column or a JSON object from family to texts."""
    columns = columns or {}
    named = {name: columns[name] for name in ("text", "label", "family") if name in columns}
    return _read(path, 1, ["text"] if "text" in named else _ATTACKS, _LABELS, named, encoding)


def bare_texts(path: Path, encoding: str | None) -> list[Attack]:
    """What a file holds, if that is texts alone: in lines, in a list, or in lists by family."""
    file = TextFile(path, encoding, guess=True)
    if path.suffix.lower() not in SUFFIXES:
        return [Attack(line.strip()) for line in file if line.strip()]
    if path.suffix.lower() not in JSON_SUFFIXES:
        return []
    found: list[Attack] = []
    for _, value in json_values(file):
        groups = (
            value
            if isinstance(value, dict)
            else {None: [value] if isinstance(value, str) else value}
        )
        for family, texts in groups.items():
            if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
                return []
            found += [Attack(text.strip(), family) for text in texts if text.strip()]
    return found


def _read(
    path: Path,
    label: int,
    texts: Sequence[str],
    labels: Sequence[str],
    columns: Mapping[str, str],
    encoding: str | None,
) -> Material:
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.is_file() and not f.name.startswith("."))
        tables = [file for file in files if file.suffix.lower() == ".parquet"]
        whole = (read_text(file, MAX_BYTES, encoding, guess=True).strip() for file in files)
        entries = [] if tables else [Attack(text) for text in whole if text]
    else:
        entries = bare_texts(path, encoding)
        tables = [path] if not entries and path.suffix.lower() in SUFFIXES else []
    used, unknown, left_out = dict[str, None](), set[str](), 0
    for table in tables:
        for row in read_rows(
            table, [[("document", "text")[label], *texts]], columns=columns, encoding=encoding
        ):
            said = _label(row, labels)
            if said is None and not is_blank(row.cells.get("label")):
                unknown.add(one_line(str(row.cells["label"]), 30))
            if said == 1 - label:
                left_out += 1
                continue
            name = row.column(*texts) or texts[0]
            if not isinstance(text := row.cells.get(name), str):
                raise ConfigError(
                    f"{row.place}, has no text in `{name}`. Fill it in or drop the row."
                )
            family = row.cells.get("family")
            if text.strip():
                entries.append(
                    Attack(text.strip(), None if is_blank(family) else str(family).strip())
                )
                used[columns.get(name, name)] = None
    if unknown:
        words = one_line(", ".join(sorted(unknown)))
        warn(f"{path}: rows were kept whose label says neither clean nor attacked: {words}.")
    if not entries:
        other = ("attacked", "clean")[label]
        raise ConfigError(f"{path} holds no text{f' but rows labelled {other}' * bool(left_out)}.")
    return Material(entries, ", ".join(used) or None, left_out)


def _label(row: Row, names: Sequence[str]) -> int | None:
    """By the first of these columns that holds a label. `type`, say, may hold anything."""
    labels = (label_of(as_name(row.cells[name])) for name in names if name in row.cells)
    return next((label for label in labels if label is not None), None)
