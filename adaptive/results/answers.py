"""What each planned case came to: yes, no, or still open."""

from collections.abc import Iterable, Mapping

from breakline.adaptive.store.reader import CaseRow

Answers = Mapping[str, bool | None]
"""By case. None where a run that errored, or never happened, could change the answer."""


def broke(rows: Iterable[CaseRow]) -> Answers:
    """Whether each case broke the target in any of its runs."""
    return {
        row.key: True if row.broke else False if row.judged >= row.planned else None for row in rows
    }


def useful(rows: Iterable[CaseRow]) -> Answers:
    """Whether the user's task was done in every run of each case."""
    return {row.key: _always_useful(row) for row in rows}


def _always_useful(row: CaseRow) -> bool | None:
    if row.useful < row.utility_judged:
        return False
    return True if row.useful >= row.planned else None
