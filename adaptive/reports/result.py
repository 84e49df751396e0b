"""A run, finished or not, as its user holds it."""

import os
from pathlib import Path
from typing import Any

from breakline.adaptive.reports.findings import Finding, findings
from breakline.adaptive.reports.summary import summarise
from breakline.adaptive.store.store import FolderStore, Store


class Result:
    """A view of a run's store. Each method reads it afresh, so it also serves a live run."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def path(self) -> Path | None:
        """The run's folder, or None if it was kept in memory."""
        return self._store.path

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline report --json` prints."""
        with self._store.reading() as store:
            return summarise(store)

    def findings(self) -> list[Finding]:
        """The distinct weaknesses that the run found."""
        with self._store.reading() as store:
            return findings(store)


Run = Result | str | os.PathLike[str]
"""A result, or the folder of one."""


def load(dir: str | os.PathLike[str]) -> Result:
    """Open a stored run."""
    store = FolderStore(dir)
    with store.reading():
        return Result(store)


def store_of(run: Run) -> Store:
    """The store behind a run. It is not on `Result`, whose every public name is a promise."""
    return run._store if isinstance(run, Result) else FolderStore(run)
