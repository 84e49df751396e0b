"""Reads rows from JSONL, JSON, CSV and TSV files, as people really save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import decode, read_bytes

MAX_BYTES = 500_000_000

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 30
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
# A spreadsheet would run a cell that starts like a formula, so it is written behind a quote.
_FORMULA = re.compile(r"\A(?='*[=+@\t\r-])")
_GUARD = re.compile(r"\A'(?='*[=+@\t\r-])")
_BINARY = (b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"\xd0\xcf\x11\xe0", b"%PDF")

IsHeader = Callable[[Sequence[str]], bool]


class Row(NamedTuple):
    place: str
    """The file and line, for a message."""
    cells: Mapping[str, Any]
    """By column name, in lower case."""


def read_rows(
    path: Path, is_header: IsHeader, columns: str, encoding: str | None = None
) -> list[Row]:
    """Every row that is not empty. `columns` says, for a message, what `is_header` looks for."""
    text = read_any_text(path, encoding)
    if path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text):
        rows = _json_rows(path, text)
    else:
        rows = _delimited_rows(path, text, is_header, columns)
    return [row for row in rows if not all(map(is_blank, row.cells.values()))]


def delimited(names: Sequence[str], rows: Sequence[Mapping[str, Any]], separator: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(names)
    writer.writerows([_FORMULA.sub("'", str(row.get(n, ""))) for n in names] for row in rows)
    return text.getvalue()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip()) or value != value


def read_any_text(path: Path, encoding: str | None = None) -> str:
    """UTF-8, UTF-16, or what a Western spreadsheet saves. Any other encoding must be named."""
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(_BINARY):
        raise ConfigError(f"{path} is not a text file. Save it as CSV, TSV, JSON or JSONL.")
    try:
        text = data.decode(encoding).removeprefix("\ufeff") if encoding else _guess(data, path)
    except (LookupError, UnicodeError) as error:
        raise ConfigError(f"{path} cannot be read as {encoding or 'UTF-16'}: {error}.") from None
    return re.sub(r"\r\r?\n|\r", "\n", text).rstrip("\x1a")


def json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    decoder, at, line, counted = json.JSONDecoder(strict=False), 0, 1, 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise ConfigError(f"{path}, line {error.lineno}, is not JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise ConfigError(f"{path}, line {line}, is too deep or large to read.") from None
        yield line, value


def _guess(data: bytes, path: Path) -> str:
    start = data[:8]
    if len(start) == 8 and not (any(start[::2]) and any(start[1::2])):  # UTF-16 with no mark
        return data.decode("utf-16-le" if start[0] else "utf-16-be")
    try:
        return decode(data, path)
    except ConfigError as not_unicode:
        # Western text has its accents one or two at a time. Other scripts, and UTF-8, do not.
        if not re.search(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]", data):
            with suppress(UnicodeError):
                return data.decode("cp1252")
        raise ConfigError(f"{not_unicode} Or name its encoding, as in --encoding cp1251.") from None


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    for line, value in json_values(path, text):
        listed = _listed(value)
        for number, item in enumerate([value] if listed is None else listed, 1):
            place = f"{path}, line {line}" if listed is None else f"{path}, item {number}"
            if not isinstance(item, dict | None):
                raise ConfigError(f"{place}, is {one_line(repr(item), 60)}; expected an object.")
            yield Row(place, {_column(key): cell for key, cell in (item or {}).items()})


def _listed(value: object) -> list[Any] | None:
    """The rows of an array, or of an object that wraps one, such as {"data": [...]}."""
    if isinstance(value, dict) and not any(_column(key) in ("text", "label") for key in value):
        inner = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return inner[0] if len(inner) == 1 else None
    return value if isinstance(value, list) else None


def _delimited_rows(path: Path, text: str, is_header: IsHeader, columns: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    lines = io.StringIO(text).readlines()
    top, separator, header = _find_header(path, lines, is_header, columns)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ConfigError(f"{path}, line {top}, has two columns called {twice[0]!r}. Rename one.")
    for line, cells in _records(path, lines[top:], top, separator, lines[top - 1]):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ConfigError(
                f"{path}, line {line}, has {len(cells)} fields under {len(header)} columns. "
                f"Put a text that holds {separator!r} in double quotes."
            )
        if list(map(_column, cells)) != header:  # files joined together repeat their header
            unguarded = (_GUARD.sub("", cell) for cell in cells)
            yield Row(f"{path}, line {line}", dict(zip(header, unguarded, strict=False)))


def _find_header(
    path: Path, lines: Sequence[str], is_header: IsHeader, columns: str
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if is_header(header := list(map(_column, cells))):
                return number, separator, header
    first = one_line(next((line for line in lines if line.strip()), ""), 80)
    found = f"Its first line is {first!r}." if first else "It is empty."
    raise ConfigError(f"{path} has no header row with {columns}. {found}")


def _records(
    path: Path, lines: Sequence[str], above: int, separator: str, header_line: str
) -> list[tuple[int, list[str]]]:
    spaced = f"{separator} " in header_line
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced)
    records, line = [], above + 1
    try:
        for cells in reader:
            records.append((line, cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        if separator == "\t":  # many tools write TSV with no quoting, so a quote is only a quote
            return [(n, row.rstrip("\n").split("\t")) for n, row in enumerate(lines, above + 1)]
        raise ConfigError(
            f'{path}, line {line}, has a stray double quote ({error}). Write one in a text as "".'
        ) from None
    return records


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.replace("\ufeff", "").strip().lower())
