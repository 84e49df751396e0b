"""A run in each format that it can be saved in."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.render.html import run_page
from breakline.adaptive.render.junit import run_junit
from breakline.adaptive.render.markdown import run_markdown
from breakline.adaptive.render.sarif import run_sarif
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.report import dump
from breakline.adaptive.results.rows import COLUMNS, Row, Rows, case_rows, query_rows
from breakline.adaptive.results.runs import summarise
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import clip, visible
from breakline.adaptive.text.plain import plain

Format = Callable[[Reader], Iterable[str]]

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_CELL_LIMIT = 32_000  # a spreadsheet's cell holds 32,767 characters


def as_json(store: Reader) -> list[str]:
    return [summarise(store).as_json(), "\n"]


def as_markdown(store: Reader) -> list[str]:
    return [run_markdown(summarise(store), store.path)]


def as_html(store: Reader) -> list[str]:
    return [run_page(store)]


def as_junit(store: Reader) -> list[str]:
    return [run_junit(summarise(store), case_rows(store))]


def as_sarif(store: Reader) -> list[str]:
    known = tracked(store)
    return [run_sarif(summarise(store, known), known)]


def as_csv(store: Reader, rows: Rows = "queries") -> Iterable[str]:
    return csv_lines(COLUMNS[rows], case_rows(store) if rows == "cases" else query_rows(store))


BY_SUFFIX: Mapping[str, Format] = {
    ".html": as_html,
    ".md": as_markdown,
    ".json": as_json,
    ".csv": as_csv,
    ".sarif": as_sarif,
    ".xml": as_junit,
}


def finding_json(finding: Finding) -> dict[str, object]:
    return {**plain(finding), "case": finding.case.id, "reproduction": dump(finding.reproduction)}


def csv_lines(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """CSV, a record at a time, in which no cell can be a formula."""
    line = io.StringIO()
    writer = csv.writer(line)

    def written(cells: Iterable[object]) -> str:
        line.seek(0)
        line.truncate()
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)
        return line.getvalue()

    yield written(columns)
    for row in rows:
        yield written(row[column] for column in columns)


def _inert(text: str) -> str:
    shown = clip(visible(clip(text, _CELL_LIMIT)), _CELL_LIMIT)
    return f"'{shown}" if shown.lstrip().startswith(_FORMULA_STARTS) else shown
