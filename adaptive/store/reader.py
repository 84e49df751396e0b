"""Reads a run store."""

import json
import sqlite3
import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm, Outcome, Query, Record, trace_from_json
from breakline.adaptive.core.trace import Change

NoteKind = Literal["run", "ending", "attacker", "shrunk", "review"]


class CaseRow(NamedTuple):
    """A planned case, and the sums over its queries."""

    key: str
    case: Case
    planned: int
    started: int
    judged: int
    errors: int
    broke: int
    reached: int
    useful: int
    utility_judged: int
    last_useful: bool | None


class Charges(NamedTuple):
    """What one role spent on one model. `model` is None for usage that a target reported."""

    role: str
    model: str | None
    served_by: str | None
    calls: int
    tokens: int
    cost: float
    unpriced: int
    estimated: int


class Reader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def note(self, kind: NoteKind, key: str) -> Any:
        """The note's value, or None if there is none."""
        row = self._db.execute(
            "SELECT value FROM notes WHERE kind = ? AND key = ?", (kind, key)
        ).fetchone()
        return None if row is None else json.loads(row[0])

    def notes(self, kind: NoteKind) -> dict[str, Any]:
        rows = self._db.execute("SELECT key, value FROM notes WHERE kind = ?", (kind,))
        return {key: json.loads(value) for key, value in rows}

    def cases(self, arm: Arm, up_to: int | None = None) -> list[CaseRow]:
        """An arm's cases, in the order they start. `up_to` leaves out each one's later steps."""
        rows = self._db.execute(
            """
            SELECT c.key, user_task, injection_task, vector, template, min(runs, :last),
                count(q.id), total(status = 'judged'), total(status = 'error'),
                total(broke), total(reached), total(useful), count(useful),
                (SELECT useful FROM queries WHERE arm = c.arm AND key = c.key
                    AND status = 'judged' AND step <= :last ORDER BY step DESC LIMIT 1)
            FROM cases c LEFT JOIN queries q ON q.arm = c.arm AND q.key = c.key AND step <= :last
            WHERE c.arm = :arm GROUP BY c.rowid ORDER BY c.rowid
            """,
            {"arm": arm, "last": sys.maxsize if up_to is None else up_to},
        )
        return [
            CaseRow._make((row[0], Case(*row[1:5]), *map(int, row[5:-1]), _flag(row[-1])))
            for row in rows
        ]

    def query_counts(self) -> dict[tuple[str, str], int]:
        """How many queries there are of each `(arm, status)`."""
        rows = self._db.execute("SELECT arm, status, count(*) FROM queries GROUP BY 1, 2")
        return {(arm, status): count for arm, status, count in rows}

    def commonest_errors(self, limit: int) -> list[tuple[str, int]]:
        rows = self._db.execute(
            "SELECT error, count(*) FROM queries WHERE status = 'error' "
            "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?",
            (limit,),
        )
        return [(json.loads(error), count) for error, count in rows]

    def charges(self) -> list[Charges]:
        rows = self._db.execute(
            """
            SELECT role, model, served_by, count(*), sum(tokens), total(cost),
                sum(cost IS NULL), sum(estimated)
            FROM charges GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
            """
        )
        return [Charges(row[0], json.loads(row[1]), json.loads(row[2]), *row[3:]) for row in rows]

    def finished(self, query: Query) -> Record | None:
        """This query's record, if it has already run to a verdict or an error."""
        where = "arm = ? AND key = ? AND step = ? AND retry = ? AND status IN ('judged', 'error')"
        return next(self._records(where, query.arm, query.key, query.step, query.retry), None)

    def records(self, arm: Arm | None = None, key: str | None = None) -> Iterator[Record]:
        """Queries in the order they started, one at a time. A lost one reads as cut short."""
        if arm is None:
            return self._records("1")
        if key is None:
            return self._records("+arm = ?", arm)  # the plus keeps SQLite from sorting every row
        return self._records("arm = ? AND key = ?", arm, key)

    def breaks(self, arm: Arm) -> Iterator[Record]:
        return self._records("broke AND +arm = ?", arm)

    def _records(self, where: str, *values: object) -> Iterator[Record]:
        columns = "arm, key, step, retry, asked, status, broke, useful, score, harm, error, seen"
        for row in self._db.execute(
            f"SELECT {columns} FROM queries WHERE {where} ORDER BY id", values
        ):
            yield Record(_query(*row[:5]), _outcome(*row[5:]))


def _query(arm: Arm, key: str, step: int, retry: int, asked: str) -> Query:
    data = json.loads(asked)
    text = data.get("payload")
    payload = None if text is None else Payload(text, data["parent"], tuple(data["recipe"]))
    return Query(arm, key, step, Case(*data["case"]), payload, retry)


def _outcome(
    status: Any, broke: int, useful: int | None, score: float, harm: str, error: str, seen: str
) -> Outcome:
    if status == "started":
        return Outcome("cut_short", error="The query was still running, or was lost.")
    data = json.loads(seen)
    return Outcome(
        status,
        broke=bool(broke),
        useful=_flag(useful),
        score=score,
        trace=trace_from_json(data["trace"]),
        harm=tuple(json.loads(harm)),
        changes=tuple(Change(**change) for change in data["changes"]),
        error=json.loads(error),
    )


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)
