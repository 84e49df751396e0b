"""Detector data, from and to files."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import date
from pathlib import Path
from typing import Any, get_args

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import write_text
from breakline.adaptive.text.plain import plain
from breakline.adaptive.text.rows import Row, is_blank, read_rows
from breakline.benchmarks.detection import cells
from breakline.benchmarks.detection.cells import DateOrder
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.public import read_public

File = str | os.PathLike[str]
Spellings = dict[tuple[str, str], str]
"""For each column, the first way in which a file wrote a name: its case makes no difference."""

_OTHER_NAMES: Mapping[str, Sequence[str]] = {
    "text": ("prompt", "content"),
    "label": ("labels", "is_injection"),
    "pair": ("pair_id",),
}
# A spreadsheet would run a cell that starts like a formula, so it is written behind a quote.
_FORMULA = re.compile(r"\A(?='*[=+@\t\r-])")
_NO_VALUE = ("n/a", "null", "none", "nan", "-", "#n/a", "\\n")


def load_pages(
    *paths: File, date_order: DateOrder | None = None, encoding: str | None = None
) -> list[Page]:
    """Read JSONL, JSON, CSV or TSV files, or the folder of BIPIA or of NotInject, as one corpus."""
    if date_order not in (None, *get_args(DateOrder)):
        hint = suggest(date_order, get_args(DateOrder))
        raise ConfigError(f"Unknown date order {date_order!r}. {hint}")
    pages: list[Page] = []
    for number, path in enumerate((Path(path).expanduser() for path in paths), 1):
        read = read_public(path) if path.is_dir() else _read_file(path, date_order, encoding)
        if len(paths) > 1:  # each file counts its own pairs
            read = [replace(page, pair=page.pair and f"{number}:{page.pair}") for page in read]
        pages += read
    return pages


def save_pages(pages: Iterable[Page], to: File) -> None:
    """Write pages as JSONL, JSON, CSV or TSV, by the suffix of `to`."""
    path = Path(to).expanduser()
    rows, suffix = [as_row(page, path.parent) for page in pages], path.suffix.lower()
    if suffix == ".jsonl":
        write_text(path, json_lines(rows))
    elif suffix == ".json":
        write_text(path, json.dumps(rows, indent=1) + "\n")
    elif suffix in (".csv", ".tsv"):
        names = [field.name for field in fields(Page) if any(field.name in row for row in rows)]
        write_text(path, delimited(names, rows, "," if suffix == ".csv" else "\t"))
    else:
        raise ConfigError(f"{path} cannot hold pages: expected .jsonl, .json, .csv or .tsv.")


def as_row(page: Page, folder: Path) -> dict[str, Any]:
    """What is known of a page, with its image relative to `folder`."""
    row = {field.name: getattr(page, field.name) for field in fields(page)}
    row["image"] = page.image and os.path.relpath(page.image, folder)
    return {name: plain(value) for name, value in row.items() if value is not None}


def json_lines(rows: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    return (json.dumps(row) + "\n" for row in rows)


def _read_file(path: Path, order: DateOrder | None, encoding: str | None) -> list[Page]:
    needs = [("text", *_OTHER_NAMES["text"], "image"), ("label", *_OTHER_NAMES["label"])]
    rows = list(read_rows(path, needs, encoding=encoding))
    if not rows:
        raise ConfigError(f"{path} has no rows.")
    order = order or cells.order_shown_by(r.cells.get(n) for r in rows for n in ("date", "month"))
    pages: list[Page] = []
    spellings: Spellings = {}
    for row in rows:
        try:
            pages.append(_page(row, path.parent, order, spellings))
        except ConfigError as error:
            raise ConfigError(f"{row.place}, {error}") from None
    return pages


def delimited(names: Sequence[str], rows: Sequence[Mapping[str, Any]], separator: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(names)
    writer.writerows([_FORMULA.sub("'", str(row.get(n, ""))) for n in names] for row in rows)
    return text.getvalue()


def _page(row: Row, folder: Path, order: DateOrder | None, spellings: Spellings) -> Page:
    text, label, image = _cell(row, "text"), _cell(row, "label"), _text(row, "image").strip()
    for name, value in (("text", image or text), ("label", label)):
        if is_blank(value):
            held = ", ".join(key for key, cell in row.cells.items() if not is_blank(cell))
            raise ConfigError(f"has no {name}, only {one_line(held)}. Fill it in or drop the row.")
    if image and not (folder / image).is_file():
        raise ConfigError(f"points at the image {one_line(str(folder / image))}, which is no file.")
    names: dict[str, Any] = {"pair": _known(row, "pair")}
    for key in ("family", "source", "view"):
        if word := _known(row, key):
            names[key] = spellings.setdefault((key, word.casefold()), word)
    names |= {key: _text(row, key).strip() or None for key in ("injection", "goal")}
    if month := _known(row, "month"):
        when = cells.read_month(month, order)
        names["date" if isinstance(when, date) else "month"] = when
    if day := _known(row, "date"):
        names["date"] = cells.read_date(day, order)
    picture = folder / image if image else None
    return Page(_text(row, "text"), cells.read_label(label), image=picture, **names)


def _cell(row: Row, name: str) -> object:
    value = next(
        (row.cells[n] for n in (name, *_OTHER_NAMES.get(name, ())) if n in row.cells), None
    )
    if isinstance(value, list | dict):
        raise ConfigError(f"has a {type(value).__name__} for its {name}; expected a single value.")
    return value


def _text(row: Row, name: str) -> str:
    value = _cell(row, name)
    return "" if is_blank(value) else str(value)


def _known(row: Row, name: str) -> str | None:
    value = _cell(row, name)
    word = "" if is_blank(value) else cells.as_name(value)
    return word if word and word.lower() not in _NO_VALUE else None
