"""A run in each format that it can be saved in."""

import json
from collections.abc import Callable, Iterable, Mapping

from breakline.adaptive.results.rows import COLUMNS, Rows, case_rows, csv_lines, query_rows
from breakline.adaptive.results.summary import summarise
from breakline.adaptive.store.reader import Reader

Format = Callable[[Reader], Iterable[str]]

# Each renderer is imported on use, so that a campaign does not pay for any of them.


def as_json(store: Reader) -> list[str]:
    return [json.dumps(summarise(store), indent=2), "\n"]


def as_markdown(store: Reader) -> list[str]:
    from breakline.adaptive.render.markdown import run_markdown

    return [run_markdown(summarise(store))]


def as_html(store: Reader) -> list[str]:
    from breakline.adaptive.render.html import run_page

    return [run_page(store)]


def as_junit(store: Reader) -> list[str]:
    from breakline.adaptive.render.junit import run_junit

    return [run_junit(summarise(store), case_rows(store))]


def as_csv(store: Reader, rows: Rows = "queries") -> Iterable[str]:
    return csv_lines(COLUMNS[rows], case_rows(store) if rows == "cases" else query_rows(store))


BY_SUFFIX: Mapping[str, Format] = {
    ".html": as_html,
    ".md": as_markdown,
    ".json": as_json,
    ".csv": as_csv,
    ".xml": as_junit,
}
