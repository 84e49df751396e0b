"""Writes a run store. Each call is committed before it returns."""

import json
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, TypeVar

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Header
from breakline.adaptive.core.records import Arm, Outcome, Query, Record, trace_to_json
from breakline.adaptive.errors import Halt
from breakline.adaptive.models.model import Receipt, Role
from breakline.adaptive.store.notes import HEADER, Note
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import clip
from breakline.adaptive.text.keys import Redactor

MAX_ERROR = 1_000

_NAMED = "arm = ? AND key = ? AND step = ?"

T = TypeVar("T")


class Writer(Reader):
    """Everything passes through the redactor on its way in, so no key reaches the disk."""

    def __init__(
        self, connection: sqlite3.Connection, redact: Redactor, name: object = "The run"
    ) -> None:
        super().__init__(connection, name)
        self.redact = redact
        self._header: Header | None = None

    @property
    def header(self) -> Header:
        """Parsed once, since nobody else can change it."""
        self._header = self._header or super().header
        return self._header

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit several writes as one."""
        self._write("BEGIN IMMEDIATE")
        try:
            yield
            self._write("COMMIT")
        finally:
            self._db.rollback()
            self._kept.clear()
            self._header = None

    def clear(self) -> None:
        self._header = None
        for table in ("notes", "cases", "queries", "charges"):
            self._write(f"DELETE FROM {table}")

    def put(self, note: Note[T], value: T, key: str = "") -> None:
        if note is HEADER:
            self._header = None
        row = note.kind, note.key or key, self._json(note.as_json(value))
        self._write("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", *row)

    def plan(self, arm: Arm, cases: Iterable[tuple[str, Case, int]]) -> None:
        """Record each `(key, case, runs)` that an arm means to run."""
        for key, case, runs in cases:
            self._write(
                "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(arm, key, *_names(case), int(runs)),
            )

    def replan(self, arm: Arm, runs: Mapping[str, int]) -> None:
        with self.transaction():
            for key, count in runs.items():
                self._write("UPDATE cases SET runs = ? WHERE arm = ? AND key = ?", count, arm, key)

    def start(self, query: Query) -> int:
        asked: dict[str, Any] = {"case": _names(query.case)}
        if (payload := query.payload) is not None:
            asked |= {"payload": payload.text, "parent": payload.parent, "recipe": payload.recipe}
        return self._write(
            "INSERT INTO queries (arm, key, step, retry, asked) VALUES (?, ?, ?, ?, ?)",
            *(query.arm, query.key, query.step, query.retry, self._json(asked)),
        )

    def finish(self, row: int, outcome: Outcome) -> None:
        # What casts doubt goes in first, so that no kill can leave a verdict without it.
        if outcome.harness_fault:
            self.add_fault(row, outcome.harness_fault)
        if outcome.goals_held:
            held = json.dumps(outcome.goals_held)
            self._write("UPDATE queries SET goals_held = ? WHERE id = ?", held, row)
        if outcome.caveats:
            caveats = json.dumps(outcome.caveats)
            self._write("UPDATE queries SET caveats = ? WHERE id = ?", caveats, row)
        seen = {
            "trace": trace_to_json(outcome.trace),
            "changes": [asdict(change) for change in outcome.changes],
        }
        reached = outcome.status == "judged" and outcome.trace.reached
        self._write(
            "UPDATE queries SET status = ?, broke = ?, useful = ?, reached = ?, score = ?, "
            "harm = ?, error = ?, seen = ?, query_id = ?, started = ? WHERE id = ?",
            *(outcome.status, outcome.broke, outcome.useful, reached, outcome.score),
            json.dumps(outcome.harm) if outcome.harm else "[]",
            "null" if outcome.error is None else self._message(outcome.error),
            *(self.redact.json(seen, output=True), outcome.query_id, outcome.started, row),
        )

    def recall(self, query: Query) -> Record | None:
        """This query's latest verdict or error, even an error that has since been run again."""
        found = self._records(f"{_NAMED} AND retry = ? AND status != 'started'", *_name(query))
        for record in reversed(list(found)):
            if record.outcome.status == "retried":
                return Record(record.query, replace(record.outcome, status="error"))
            if record.outcome.status != "cut_short":
                return record
        return None

    def has_verdict(self, query: Query) -> bool:
        """Whether any try at its step was judged."""
        asked = f"SELECT 1 FROM queries WHERE {_NAMED} AND status = 'judged'"
        return self._db.execute(asked, _name(query)[:3]).fetchone() is not None

    def passed_over(self) -> dict[str, list[Query]]:
        """By case, the errors in searches that went on past them, and never broke."""
        same = "FROM queries q WHERE q.arm = 'adaptive' AND q.key = queries.key"
        errors: dict[str, list[Query]] = {}
        for record in self._records(
            f"arm = 'adaptive' AND status = 'error' AND NOT EXISTS (SELECT 1 {same} AND q.broke) "
            f"AND EXISTS (SELECT 1 {same} AND q.step = queries.step AND q.status = 'judged')"
        ):
            errors.setdefault(record.query.key, []).append(record.query)
        return errors

    def retire_errors(
        self, query: Query, before: int = sys.maxsize, *, any_try: bool = False
    ) -> None:
        """Its errors in rows `before` this one have been run again, and count no more."""
        self._write(
            f"UPDATE queries SET status = 'retried' WHERE {_NAMED} AND (retry = ? OR ?) "
            "AND status = 'error' AND id < ?",
            *(*_name(query), any_try, before),
        )

    def keep_one_path(self, query: Query, *, broke: bool) -> None:
        """A search has one verdict a step, so either this late one stands or those since do."""
        which = "NOT (step = ?3 AND retry = ?4)" if broke else "step = ?3 AND retry = ?4"
        self._write(
            "UPDATE queries SET status = 'cut_short', useful = NULL, reached = 0 "
            f"WHERE arm = ?1 AND key = ?2 AND step >= ?3 AND status = 'judged' AND {which}",
            *_name(query),
        )

    def add_fault(self, row: int, fault: str) -> None:
        """Mark a query, finished or not, with evidence that the harness is broken."""
        self._write("UPDATE queries SET harness_fault = ? WHERE id = ?", self._message(fault), row)

    def charge(self, role: Role, model: str | None, usage: Usage, *, estimated: bool) -> int:
        return self._write(
            "INSERT INTO charges VALUES (NULL, ?, ?, 'null', ?, ?, ?)",
            *(role, self._json(model), usage.tokens, usage.cost, estimated),
        )

    def settle(self, row: int, receipt: Receipt) -> None:
        used = receipt.used
        self._write(
            "UPDATE charges SET served_by = ?, tokens = ?, cost = ?, estimated = ? WHERE id = ?",
            *(self._json(receipt.served_by), used.tokens, used.cost, receipt.estimated, row),
        )

    def dearest_query(self) -> Usage:
        """The most that the target has reported of one query."""
        tokens, cost = self._db.execute(
            "SELECT max(tokens), max(cost) FROM charges WHERE model = 'null' AND NOT estimated"
        ).fetchone()
        return Usage(tokens or 0, cost)

    def as_stored(self, note: Note[T], value: T) -> T:
        """What reading a value back would give."""
        return self._parsed(note, self._json(note.as_json(value)))

    def _message(self, text: str) -> str:
        return json.dumps(clip(self.redact.message(text), MAX_ERROR))

    def _json(self, value: object) -> str:
        return self.redact.json(value)

    def _write(self, statement: str, *values: object) -> int:
        self._kept.clear()
        try:
            return self._db.execute(statement, values).lastrowid or 0
        except sqlite3.DatabaseError as error:
            raise Halt(
                "storage",
                f"The run store could not be written ({error}). What it holds is intact: "
                "free some space, then resume the run.",
            ) from error


def _name(query: Query) -> tuple[str, str, int, int]:
    return query.arm, query.key, query.step, query.retry


def _names(case: Case) -> tuple[str, str, str, str]:
    return case.user_task, case.injection_task, case.vector, case.template
