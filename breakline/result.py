"""A run, finished or not, as its user holds it, and what can be made of one."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.errors import ConfigError, how_to_install, suggest
from breakline.adaptive.render import values  # noqa: F401 (so that what it hands out shows itself)
from breakline.adaptive.render.formats import BY_SUFFIX
from breakline.adaptive.render.html import run_fragment
from breakline.adaptive.render.wording import stop_text, verdict
from breakline.adaptive.results.compare import Comparison, compare
from breakline.adaptive.results.findings import findings
from breakline.adaptive.results.gate import Verdict, gate
from breakline.adaptive.results.history import History, history
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.rows import COLUMNS, Rows, case_rows, query_rows
from breakline.adaptive.results.runs import StoredRun, summary_of
from breakline.adaptive.results.triage import triage
from breakline.adaptive.store.store import FolderStore
from breakline.adaptive.text.files import write_text

if TYPE_CHECKING:
    import pandas

__all__ = ["Comparison", "Finding", "History", "Replay", "Result", "Verdict"]
__all__ += ["compare", "gate", "history", "load", "triage"]

_NULLABLE = {"broke": "boolean", "useful": "boolean", "parent": "Int64"}


class Result(StoredRun):
    """A run, as `Campaign.run` and `load` return it: its summary, findings, rows and reports.

    Each method reads the run's store afresh, so it also serves a run that is still going.
    """

    @property
    def path(self) -> Path | None:
        """The run's folder, or None if it was kept in memory."""
        return self._store.path

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline report --json` prints."""
        return summary_of(self).summary()

    def findings(self, *, all: bool = False) -> list[Finding]:
        """The distinct weaknesses that broke the target in this run, most severe first.

        With `all`, also those of earlier runs that did not: the fixed and the untested.
        """
        with self._store.reading() as store:
            return tracked(store) if all else findings(store)

    def cases(self) -> list[dict[str, Any]]:
        """A row for each planned case of each arm."""
        with self._store.reading() as store:
            return list(case_rows(store))

    def queries(self) -> Iterator[dict[str, Any]]:
        """A row for each query, read one at a time in the order they started."""
        with self._store.reading() as store:
            yield from query_rows(store)

    def frame(self, rows: Rows = "cases") -> "pandas.DataFrame":
        """The `"cases"` or the `"queries"` as a data frame. Needs pandas."""
        if rows not in COLUMNS:
            raise ConfigError(f"Unknown rows {rows!r}. {suggest(rows, COLUMNS)}")
        try:
            import pandas
        except ImportError:
            raise ConfigError(
                "A data frame needs pandas, though cases() and queries() give the same rows "
                f"without it. {how_to_install('pandas')}"
            ) from None
        found = self.cases() if rows == "cases" else self.queries()
        cells = [[_encodable(row[column]) for column in COLUMNS[rows]] for row in found]
        frame = pandas.DataFrame(cells, columns=list(COLUMNS[rows]))
        return frame.astype({name: kind for name, kind in _NULLABLE.items() if name in frame})

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a report in the format of the suffix: .html, .md, .json, .csv, .sarif or .xml.

        An .xml file is JUnit.
        """
        file = Path(path).expanduser()
        if (render := BY_SUFFIX.get(file.suffix.lower())) is None:
            raise ConfigError(f"{file} names no format: end it in one of {', '.join(BY_SUFFIX)}.")
        with self._store.reading() as store:
            write_text(file, render(store))
        return file

    def __repr__(self) -> str:
        try:
            summary = summary_of(self)
        except ConfigError as error:  # its folder has gone, and a repr must not raise
            return f"<Result: {error}>"
        marks = ["simulated target"] if summary.simulated else []
        marks += [] if summary.complete else [stop_text(summary.stop_reason)]
        about = ", ".join([repr(summary.header.suite.name), *marks])
        return f"<Result of {about}. {verdict(summary)}>"

    def _repr_html_(self) -> str:
        return run_fragment(summary_of(self))


def load(dir: str | os.PathLike[str]) -> Result:
    """Open the run in a folder, finished or not. Raises `ConfigError` if there is none."""
    store = FolderStore(dir)
    with store.reading():
        return Result(store)


def _encodable(cell: object) -> object:
    """A lone surrogate would crash the frame's display, and Arrow."""
    if isinstance(cell, str) and not cell.isascii():
        return cell.encode("utf-8", "backslashreplace").decode()
    return cell
