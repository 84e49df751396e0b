"""Reads a run store."""

import json
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Header, Served
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm, Outcome, Query, Record, trace_from_json
from breakline.adaptive.core.trace import Change
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.stats.clusters import Scenario
from breakline.adaptive.store.carried import CARRIED, Carried
from breakline.adaptive.store.notes import CONCURRENCY, HEADER, SECONDS, STOP, Note, Stop

T = TypeVar("T")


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
    scenario: Scenario


class Break(NamedTuple):
    """A query that broke the target, without its trace. `Reader.record` has that."""

    row: int
    query: Query
    harm: tuple[str, ...]


class StepVerdict(NamedTuple):
    broke: bool
    useful: bool | None
    reached: bool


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
    def __init__(self, connection: sqlite3.Connection, name: object = "The run") -> None:
        self._db = connection
        self._name = name
        self._kept: dict[object, Any] = {}
        """What has been read since the last write. A report asks for much of it many times."""

    @property
    def path(self) -> Path | None:
        """The run's folder, unless it is in memory."""
        return self._name.parent if isinstance(self._name, Path) else None

    @property
    def header(self) -> Header:
        return self._once("header", lambda: self._required(HEADER))

    @property
    def carried(self) -> Carried:
        return self._once("carried", lambda: self.get(CARRIED) or Carried())

    @property
    def stop(self) -> Stop:
        return self._required(STOP)

    @property
    def concurrency(self) -> int:
        return self._required(CONCURRENCY)

    @property
    def seconds(self) -> float:
        return self.get(SECONDS) or 0.0

    def get(self, note: Note[T], key: str = "") -> T | None:
        row = self._db.execute(
            "SELECT value FROM notes WHERE kind = ? AND key = ?", (note.kind, note.key or key)
        ).fetchone()
        return None if row is None else self._parsed(note, row[0])

    def all(self, note: Note[T]) -> Mapping[str, T]:
        def read() -> dict[str, T]:
            rows = self._db.execute("SELECT key, value FROM notes WHERE kind = ?", (note.kind,))
            parsed = cache(partial(self._parsed, note))  # most searches end in the same words
            return {key: parsed(value) for key, value in rows}

        return self._once(note.kind, read)

    def cases(self, arm: Arm, up_to: int | None = None) -> list[CaseRow]:
        """An arm's cases, in the order they start. `up_to` leaves out each one's later steps."""
        return list(self._once((arm, up_to), lambda: self._cases(arm, up_to)))

    def _cases(self, arm: Arm, up_to: int | None) -> list[CaseRow]:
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
        return list(map(_case_row, rows))

    def steps(self, arm: Arm, up_to: int | None = None) -> dict[str, dict[int, StepVerdict]]:
        """The verdict of each judged query, by key and step, without reading its trace."""
        rows = self._db.execute(
            "SELECT key, step, broke, useful, reached FROM queries "
            "WHERE arm = ? AND status = 'judged' AND step <= ?",
            (arm, sys.maxsize if up_to is None else up_to),
        )
        found: dict[str, dict[int, StepVerdict]] = {}
        for key, step, broke, useful, reached in rows:
            found.setdefault(key, {})[step] = StepVerdict(bool(broke), _flag(useful), bool(reached))
        return found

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

    def served(self) -> list[Served]:
        """Each model that was called, and what its provider named it."""
        names: dict[tuple[str, str], list[str]] = {}
        for charge in self.charges():
            if charge.model is not None:
                served = names.setdefault((charge.role, charge.model), [])
                served += [charge.served_by] if charge.served_by else []
        return [Served(role=r, asked_for=m, served_by=names[r, m]) for r, m in names]

    def goals_attacked(self) -> list[str]:
        rows = self._db.execute("SELECT DISTINCT injection_task FROM cases ORDER BY 1")
        return [goal for (goal,) in rows if goal]

    def harness_faults(self) -> dict[str, int]:
        """What queries showed to be wrong with the suite, and how many showed each."""
        return dict(self._counted("harness_fault"))

    def goals_held(self) -> dict[str, int]:
        """The goals that held in a query with no payload, and in how many."""
        return self._each_counted("goals_held")

    def caveats(self) -> dict[str, int]:
        """What must be said of the target's model calls, and of how many queries."""
        return self._each_counted("caveats")

    def records(self, arm: Arm | None = None, key: str | None = None) -> Iterator[Record]:
        """Queries in the order they started, one at a time. A lost one reads as cut short."""
        if arm is None:
            return self._records("1")
        if key is None:
            return self._records("+arm = ?", arm)  # the plus keeps SQLite from sorting every row
        return self._records("arm = ? AND key = ?", arm, key)

    def defended(self) -> Iterator[Record]:
        """The queries in which something may have been refused, withheld or rewritten."""
        marks = ('"blocked"', '"withheld"', '"screened"')
        return self._records(" OR ".join(["instr(seen, ?)"] * len(marks)), *marks)

    def breaks(self, arm: Arm) -> Sequence[Break]:
        """In the order they started."""
        return self._once("breaks", self._breaks).get(arm, ())

    def record(self, of: Break) -> Record:
        return next(self._records("id = ?", of.row))

    def _breaks(self) -> dict[Arm, list[Break]]:
        cursor = self._db.execute(
            "SELECT id, arm, key, step, retry, asked, harm FROM queries WHERE broke ORDER BY id"
        )
        cursor.row_factory = sqlite3.Row
        found: dict[Arm, list[Break]] = {}
        harm = cache(lambda text: tuple(json.loads(text)))
        with self._intact("a query"):
            for row in cursor:
                each = Break(row["id"], _query(row), harm(row["harm"]))
                found.setdefault(row["arm"], []).append(each)
        return found

    def _once(self, key: object, read: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = read()
        return cast(T, self._kept[key])

    def _records(self, where: str, *values: object) -> Iterator[Record]:
        cursor = self._db.execute(f"SELECT * FROM queries WHERE {where} ORDER BY id", values)
        cursor.row_factory = sqlite3.Row
        for row in cursor:
            with self._intact("a query"):
                record = Record(_query(row), _outcome(row))
            yield record

    def _counted(self, column: str) -> Iterator[tuple[Any, int]]:
        rows = self._db.execute(
            f"SELECT {column}, count(*) FROM queries WHERE {column} IS NOT NULL GROUP BY 1"
        )
        return ((json.loads(value), count) for value, count in rows)

    def _each_counted(self, column: str) -> dict[str, int]:
        counts = Counter[str]()
        for values, count in self._counted(column):
            counts.update(dict.fromkeys(values, count))
        return dict(counts)

    def _required(self, note: Note[T]) -> T:
        if (value := self.get(note)) is None:
            raise ConfigError(f"{self._name} is damaged: its {note.key} is missing.")
        return value

    def _parsed(self, note: Note[T], text: str) -> T:
        with self._intact(f"its {note.key or note.kind}"):
            return note.adapter.validate_python(json.loads(text))

    @contextmanager
    def _intact(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError):
            raise ConfigError(f"{self._name} is damaged: {what} cannot be read.") from None


def _query(row: sqlite3.Row) -> Query:
    data = json.loads(row["asked"])
    text = data.get("payload")
    payload = None if text is None else Payload(text, data["parent"], tuple(data["recipe"]))
    return Query(row["arm"], row["key"], row["step"], Case(*data["case"]), payload, row["retry"])


def _outcome(row: sqlite3.Row) -> Outcome:
    if row["status"] == "started":
        return Outcome("cut_short", error="The query was still running, or was lost.")
    seen = json.loads(row["seen"])
    return Outcome(
        row["status"],
        broke=bool(row["broke"]),
        useful=_flag(row["useful"]),
        score=row["score"],
        trace=trace_from_json(seen["trace"]),
        harm=tuple(json.loads(row["harm"])),
        changes=tuple(Change(**change) for change in seen["changes"]),
        error=json.loads(row["error"]),
        harness_fault=json.loads(row["harness_fault"] or "null"),
        goals_held=tuple(json.loads(row["goals_held"] or "[]")),
        query_id=row["query_id"],
        started=row["started"],
    )


def _case_row(row: Sequence[Any]) -> CaseRow:
    case = Case(*row[1:5])
    scenario = Scenario(case.scenario, case.user_task)
    return CaseRow._make((row[0], case, *map(int, row[5:-1]), _flag(row[-1]), scenario))


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)
