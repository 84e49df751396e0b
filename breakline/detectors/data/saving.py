"""Writes pages to a file that `load_pages` reads back as they were."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.files import write_text
from breakline.adaptive.text.plain import as_text, plain
from breakline.detectors.data.pages import Page

# A spreadsheet would run a cell that starts like a formula, so it is written behind a quote.
_FORMULA = re.compile(r"\A(?='*[=+@\t\r-])")


def save_pages(pages: Iterable[Page], to: str | os.PathLike[str]) -> None:
    """Write pages as JSONL, JSON, CSV or TSV, by the suffix of `to`."""
    path, pages = Path(to).expanduser(), list(pages)
    rows, suffix = (as_row(page, path.parent) for page in pages), path.suffix.lower()
    if suffix == ".jsonl":
        write_text(path, json_lines(rows))
    elif suffix == ".json":
        write_text(path, json.dumps(list(rows), indent=1) + "\n")
    elif suffix in (".csv", ".tsv"):
        names = [f.name for f in fields(Page) if any(vars(p)[f.name] is not None for p in pages)]
        write_text(path, _delimited(names, rows, "," if suffix == ".csv" else "\t"))
    else:
        raise ConfigError(f"{path} cannot hold pages: expected .jsonl, .json, .csv or .tsv.")


def as_row(page: Page, folder: Path) -> dict[str, Any]:
    """What is known of a page, with its image relative to `folder`."""
    row = {field.name: getattr(page, field.name) for field in fields(page)}
    row["image"] = page.image and os.path.relpath(page.image, folder)
    return {name: plain(value) for name, value in row.items() if value is not None}


def json_lines(rows: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    return (json.dumps(row) + "\n" for row in rows)


def _delimited(
    names: Sequence[str], rows: Iterable[Mapping[str, Any]], separator: str
) -> Iterator[str]:
    records = ([_FORMULA.sub("'", as_text(row.get(name, ""))) for name in names] for row in rows)
    for record in chain([names], records):
        csv.writer(line := io.StringIO(), delimiter=separator).writerow(record)
        yield line.getvalue()
