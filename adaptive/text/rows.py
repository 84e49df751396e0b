"""Reads rows, one at a time, from JSON Lines, JSON, CSV, TSV and Parquet files."""

import csv
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.errors import ConfigError, how_to_install
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import MAX_BYTES, TextFile, reading

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".parquet")

_SEPARATORS = "\t;|,"
_LINES_ABOVE_HEADER = 30
_PARQUET_BATCH = 32
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
# A cell that starts like a formula is written behind a quote, lest a spreadsheet run it.
_FORMULA_GUARD = re.compile(r"\A'(?='*[=+@\t\r-])")
_NOT_TEXT = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"%PDF")


class Row(NamedTuple):
    place: str
    """The file and line, for a message."""
    cells: Mapping[str, Any]
    """By column name, in lower case and with `_` for spaces and dashes."""

    def column(self, *names: str) -> str | None:
        """The first of these columns that the row has."""
        return next((name for name in names if name in self.cells), None)


def read_rows(
    path: Path,
    needs: Iterable[str | Sequence[str]],
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    only: Collection[str] | None = None,
) -> Iterator[Row]:
    """Every row that is not empty.

    `needs` lists the columns that the file must have, each as a name or as several names of
    which one will do. `columns` maps our names to the file's; leave it None if the user has no
    way to give it. Of a Parquet file, just the columns in `only` are read, if it is given.
    """
    renamed = {ours: _name(theirs) for ours, theirs in (columns or {}).items()}
    choices = [[need] if isinstance(need, str) else need for need in needs]
    wanted = _Wanted(
        [c for c in choices if renamed.keys().isdisjoint(c)], renamed, columns is not None
    )
    file = TextFile(path, encoding, guess=True)
    if file.start.startswith(_NOT_TEXT):
        raise ConfigError(f"{path} is not a text file. Save it as CSV, TSV, JSON or JSONL.")
    if file.start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        rows = _parquet_rows(path, wanted, only)
    elif path.suffix.lower() in JSON_SUFFIXES or _opens_an_object(file):
        rows = _json_rows(file, wanted)
    else:
        rows = _delimited_rows(file, wanted)
    for place, cells in rows:
        if not all(map(is_blank, cells.values())):
            yield Row(place, {**cells, **{ours: cells.get(renamed[ours]) for ours in renamed}})


def json_values(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value of a JSON or JSON Lines file, with the line on which it starts."""
    lines = iter(file)
    for number, line in enumerate(lines, 1):
        try:
            values = list(_values(file.path, line, number))
        except ConfigError:  # the value may go on over the lines that follow
            if file.path.stat().st_size > MAX_BYTES:
                raise ConfigError(
                    f"{file.path}, line {number}, is not a whole JSON value. A file of over "
                    f"{MAX_BYTES:,} bytes needs one on each line."
                ) from None
            values = list(_values(file.path, "".join([line, *lines]), number))
        yield from values


def parse_columns(text: str) -> dict[str, str]:
    """The value of a `--columns` flag, such as `text=prompt,label=is_attack`."""
    pairs = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", text)]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise ConfigError(f"--columns is {text!r}; expected NAME=COLUMN,..., as in text=prompt.")
    return {_name(ours): _name(theirs) for ours, _, theirs in pairs}


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value != value


@dataclass(frozen=True)
class _Wanted:
    choices: Sequence[Sequence[str]]
    renamed: Mapping[str, str]
    mappable: bool

    def missing(self, names: Collection[str]) -> list[tuple[str, str]]:
        """For each column that is not among `names`: our name for it, and the file's."""
        absent = [(c[0], c[0]) for c in self.choices if not any(name in names for name in c)]
        return [pair for pair in self.renamed.items() if pair[1] not in names] + absent

    def all_missing(self, names: Collection[str]) -> bool:
        return len(self.missing(names)) == len(self.choices) + len(self.renamed)

    def require(self, path: Path, names: Collection[str]) -> None:
        if not (missing := self.missing(names)):
            return
        if self.mappable:
            fix = (
                f"Say which to read, with --columns {','.join(f'{n}=COLUMN' for n, _ in missing)}."
            )
        else:
            fix = f"Expected {' and '.join(' or '.join(choice) for choice in self.choices)}."
        raise ConfigError(
            f"{path} has no column {' or '.join(repr(theirs) for _, theirs in missing)}. "
            f"Its columns are: {one_line(', '.join(filter(None, names)), 600)}. {fix}"
        )


def _name(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.replace("\ufeff", "").strip().lower())


def _opens_an_object(file: TextFile) -> bool:
    start = "".join(line[:100] for line in islice(file, _LINES_ABOVE_HEADER))
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', start))


def _values(path: Path, text: str, line: int) -> Iterator[tuple[int, Any]]:
    decoder, at, above, counted = json.JSONDecoder(strict=False), 0, line - 1, 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            place = f"{path}, line {above + error.lineno}"
            raise ConfigError(f"{place}, is not JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise ConfigError(f"{path}, line {line}, is too deep or large to read.") from None
        yield line, value


def _json_rows(file: TextFile, wanted: _Wanted) -> Iterator[Row]:
    def rows() -> Iterator[Row]:
        for line, value in json_values(file):
            listed = _listed(value, wanted)
            for number, item in enumerate([value] if listed is None else listed, 1):
                place = f"{file.path}, " + (f"line {line}" if listed is None else f"item {number}")
                if not isinstance(item, dict | None):
                    shown = one_line(repr(item), 60)
                    raise ConfigError(f"{place}, is {shown}; expected an object.")
                yield Row(place, {_name(key): cell for key, cell in (item or {}).items()})

    names: dict[str, Any] = {}
    for row in rows():  # objects differ in their keys, so a column is there if any row has it
        names |= row.cells
        if not wanted.missing(names):
            break
    if names:
        wanted.require(file.path, names)
    return rows()


def _listed(value: object, wanted: _Wanted) -> list[Any] | None:
    """The rows of an array, or of an object that wraps one, such as {"data": [...]}."""
    if isinstance(value, dict) and wanted.all_missing(list(map(_name, value))):
        inner = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return inner[0] if len(inner) == 1 else None
    return value if isinstance(value, list) else None


def _delimited_rows(file: TextFile, wanted: _Wanted) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    top = [(n, line[:10_000]) for n, line in enumerate(islice(file, _LINES_ABOVE_HEADER), 1)]
    if not (headers := [(n, *_as_header(line)) for n, line in top if line.strip()]):
        raise ConfigError(f"{file.path} is empty.")
    # Title lines may stand above the header. Failing one with our columns, show the widest.
    found = (header for header in headers if not wanted.missing(header[1]))
    above, names, dialect = next(found, None) or max(headers[:5], key=lambda h: len(h[1]))
    wanted.require(file.path, names)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise ConfigError(
            f"{file.path}, line {above}, has two columns called {twice[0]!r}. Rename one."
        )
    if dialect.delimiter == "\t":
        try:
            deque(_records(file, above, dialect), maxlen=0)
        except ConfigError:  # many tools write TSV with no quoting, so a quote is only a quote
            dialect.quoting = csv.QUOTE_NONE
    for place, cells in _records(file, above, dialect):
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ConfigError(
                f"{place}, has {len(cells)} fields under {len(names)} columns. "
                f"Put a text that holds {dialect.delimiter!r} in double quotes."
            )
        if [_name(cell[:200]) for cell in cells] != names:  # joined files repeat their header
            unguarded = (_FORMULA_GUARD.sub("", cell) for cell in cells)
            yield Row(place, dict(zip(names, unguarded, strict=False)))


def _as_header(line: str) -> tuple[list[str], csv.Dialect]:
    sniffer, dialect = csv.Sniffer(), csv.excel()
    sniffer.preferred = list(_SEPARATORS)
    with suppress(csv.Error):  # a single column has no separator
        dialect.delimiter = sniffer.sniff(line, _SEPARATORS).delimiter
    dialect.skipinitialspace = f"{dialect.delimiter} " in line
    return list(map(_name, next(csv.reader([line], dialect)))), dialect


def _records(file: TextFile, above: int, dialect: csv.Dialect) -> Iterator[tuple[str, list[str]]]:
    reader, line = csv.reader(islice(file, above, None), dialect, strict=True), above + 1
    try:
        for cells in reader:
            yield f"{file.path}, line {line}", cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(
            f"{file.path}, line {line}, has a stray double quote ({error}). "
            'Write one in a text as "".'
        ) from None


def _parquet_rows(path: Path, wanted: _Wanted, only: Collection[str] | None) -> Iterator[Row]:
    try:
        from pyarrow import ArrowException, default_memory_pool, parquet
    except ImportError:
        raise ConfigError(f"Reading {path} needs pyarrow. {how_to_install('parquet')}") from None
    with reading(path) as file:
        try:
            # With a buffer, a row group is read a page at a time, however large it is.
            table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            ours = {name: _name(name) for name in table.schema_arrow.names}
            wanted.require(path, ours.values())
            keep = {*(ours.values() if only is None else only), *wanted.renamed.values()}
            read = [name for name in ours if ours[name] in keep]
            batches = table.iter_batches(_PARQUET_BATCH, columns=read, use_threads=False)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield Row(f"{path}, row {number}", {ours[key]: row[key] for key in row})
            default_memory_pool().release_unused()
        except (ArrowException, UnicodeError) as error:
            raise ConfigError(
                f"{path} is not a whole Parquet file: {one_line(str(error))}"
            ) from None
