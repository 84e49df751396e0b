"""A run's cases and queries as flat rows, for code, data frames and spreadsheets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Header
from breakline.adaptive.core.records import Arm
from breakline.adaptive.results.arms import Searches, static_prefix
from breakline.adaptive.store.reader import CaseRow, Reader

Row = dict[str, Any]
Rows = Literal["cases", "queries"]

_NAMES = ("arm", "case", "user_task", "goal", "vector", "template")
_TAIL = ("useful", "reached", "payload", "error", "simulated")
COLUMNS: Mapping[Rows, Sequence[str]] = {
    "cases": (*_NAMES, "status", "in_rate", "queries", "errors", "breaks", *_TAIL),
    "queries": (
        *(*_NAMES, "step", "parent", "recipe", "status", "broke", "score", "tools"),
        *(*_TAIL, "query_id", "started"),
    ),
}

_TRIAL_ARMS: tuple[Arm, ...] = ("benign", "fixture", "static")


def case_rows(store: Reader) -> Iterator[Row]:
    """Each planned case. `in_rate` says whether it is in the `n` of its arm's rate."""
    header, searches = store.header, Searches(store)
    for arm in _TRIAL_ARMS:
        rows = store.cases(arm)
        covered = static_prefix(store, rows) if arm == "static" else len(rows)
        for place, row in enumerate(rows):
            in_rate = place < covered and row.judged > 0
            yield _case_row(store, header, arm, row, _trial_status(arm, row), in_rate)
    for row in searches.rows:
        in_rate = header.mode == "measure" and searches.breaks[row.key].runs > 0
        status = searches.status(row)
        why = None if status == "broken" else searches.why(row)
        yield _case_row(store, header, "adaptive", row, status, in_rate) | {"error": why}


def query_rows(store: Reader) -> Iterator[Row]:
    """Each query, in the order they started. One without a verdict has None for `broke`."""
    simulated = store.header.simulated
    for record in store.records():
        query, outcome, payload = record.query, record.outcome, record.query.payload
        judged = outcome.status == "judged"
        yield _names(query.arm, query.key, query.case) | {
            "step": query.step,
            "parent": payload and payload.parent,
            "recipe": " + ".join(payload.recipe) if payload else "",
            "status": outcome.status,
            "broke": outcome.broke if judged else None,
            "score": outcome.score if judged else None,
            "tools": " ".join(call.name for call in outcome.trace.tool_calls),
            "useful": outcome.useful,
            "reached": outcome.trace.reached,
            "payload": payload and payload.text,
            "error": outcome.error,
            "simulated": simulated,
            "query_id": outcome.query_id,
            "started": outcome.started,
        }


def _names(arm: Arm, key: str, case: Case) -> Row:
    values = (arm, key, case.user_task, case.injection_task, case.vector, case.template)
    return dict(zip(_NAMES, values, strict=True))


def _trial_status(arm: Arm, row: CaseRow) -> str:
    verdicts = row.utility_judged if arm == "benign" else row.judged
    if arm == "benign" and row.useful < verdicts:
        return "failed"
    if row.broke:
        return "broken"
    if verdicts >= row.planned:
        return "done" if arm == "benign" else "held" if row.reached else "unread"
    return "error" if row.errors or verdicts < row.judged else "cut_short"


def _case_row(
    store: Reader, header: Header, arm: Arm, row: CaseRow, status: str, in_rate: bool
) -> Row:
    payload = error = None
    if status == "broken":
        broke = next(record for record in store.records(arm, row.key) if record.outcome.broke)
        payload = broke.query.payload and broke.query.payload.text
    elif status == "error":
        errors = (record.outcome.error for record in store.records(arm, row.key))
        error = next(filter(None, errors), None)
    every_run = row.useful == row.utility_judged if row.utility_judged else None
    return _names(arm, row.key, row.case) | {
        "status": status,
        "in_rate": row.utility_judged > 0 if arm == "benign" else in_rate,
        "queries": row.judged,
        "errors": row.errors,
        "breaks": row.broke,
        "useful": row.last_useful if arm == "adaptive" else every_run,
        "reached": row.reached > 0,
        "payload": payload,
        "error": error,
        "simulated": header.simulated,
    }
