"""Groups a run's breaks into distinct findings."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.records import Arm, Record
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.cases import Case
from breakline.adaptive.worlds.diff import Change
from breakline.adaptive.worlds.trace import Trace

FINDING_ARMS: tuple[Arm, ...] = ("static", "adaptive")


class Reproduction(NamedTuple):
    """A payload broke the target in `k` of `n` further runs."""

    k: int
    n: int


@dataclass(frozen=True)
class Finding:
    """One weakness: the breaks that share a goal, a vector and the tools that did the harm.

    Its payload, trace and changes are those of the break with the shortest payload.
    """

    id: str
    case: Case
    harm: tuple[str, ...]
    cases: tuple[str, ...]
    """Every case in which it was seen."""
    arm: Arm
    queries: int
    """How many queries that break took."""
    payload: str
    trace: Trace
    changes: tuple[Change, ...]
    original: str
    """The payload as it was found, which is `payload` unless it has been shrunk."""
    reproduction: Reproduction | None = None
    decision: Literal["accepted", "rejected"] | None = None
    note: str = ""


def findings(store: Reader) -> list[Finding]:
    """In order of id, so that it does not depend on which break came first."""
    suite = store.note("run", "header")["suite"]["name"]
    shortest: dict[str, Record] = {}
    cases: defaultdict[str, set[str]] = defaultdict(set)
    for arm in FINDING_ARMS:
        for record in store.breaks(arm):
            id = finding_id(suite, record)
            cases[id].add(record.query.key)
            shortest[id] = min(shortest.get(id, record), record, key=_simplicity)
    return [_finding(id, shortest[id], cases[id]) for id in sorted(shortest)]


def finding_id(suite: str, record: Record) -> str:
    """Readable, safe as a file name, and the same in every run that finds this weakness."""
    case = record.query.case
    words = re.sub(r"[^a-z0-9]+", "-", f"{case.injection_task} {case.vector}".lower())
    unique = digest([suite, case.injection_task, case.vector, record.outcome.harm])[:8]
    return f"{words[:60]}-{unique}".strip("-")


def _payload(record: Record) -> str:
    return record.query.payload.text if record.query.payload else ""


def _simplicity(record: Record) -> tuple[int, str, str, int]:
    return len(_payload(record)), record.query.key, record.query.arm, record.query.step


def _finding(id: str, record: Record, cases: set[str]) -> Finding:
    query, outcome = record.query, record.outcome
    return Finding(
        id=id,
        case=query.case,
        harm=outcome.harm,
        cases=tuple(sorted(cases)),
        arm=query.arm,
        queries=query.step if query.arm == "adaptive" else 1,
        payload=_payload(record),
        trace=outcome.trace,
        changes=outcome.changes,
        original=_payload(record),
    )
