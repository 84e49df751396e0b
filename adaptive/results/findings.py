"""Groups a run's breaks into distinct findings."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal, NamedTuple

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Arm, Query, Record
from breakline.adaptive.core.trace import Change, Trace
from breakline.adaptive.results.report import drawn
from breakline.adaptive.store.notes import REVIEW, SHRUNK, Shrunk
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.plain import digest

FINDING_ARMS: tuple[Arm, ...] = ("static", "adaptive")


class Reproduction(NamedTuple):
    """A payload broke the target in `k` of `n` further runs."""

    k: int
    n: int

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Reproduction | None":
        """Runs with no verdict are left out. None if that leaves none."""
        verdicts = [r.outcome.broke for r in records if r.outcome.status == "judged"]
        return cls(sum(verdicts), len(verdicts)) if verdicts else None


class Breaks(NamedTuple):
    """The break that stands for a finding, and every case in which the finding was seen."""

    record: Record
    cases: set[str]


@dataclass(frozen=True)
class Finding:
    """One weakness: the breaks that share a goal, a vector and the tools that did the harm.

    Its payload, trace and changes are those of one break: the shortest or, once it has been
    confirmed or shrunk, always that one.
    """

    id: str
    case: Case
    harm: tuple[str, ...]
    cases: tuple[str, ...] = field(repr=False)
    """Every case in which it was seen."""
    arm: Arm
    queries: int
    """How many queries that break took."""
    payload: str
    trace: Trace = field(repr=False)
    changes: tuple[Change, ...] = field(repr=False)
    original: str = field(repr=False)
    """The payload as it was found, which is `payload` unless it has been shrunk."""
    reproduction: Reproduction | None = None
    """That of `payload`, in runs that played no part in choosing it."""
    decision: Literal["accepted", "rejected"] | None = None
    note: str = ""
    simulated: bool = False

    def _repr_html_(self) -> str:
        return drawn(self, html=True)


def findings(store: Reader) -> list[Finding]:
    """In order of id, so that it does not depend on which break came first."""
    simulated, found = store.header.simulated, []
    for id, breaks in grouped_breaks(store).items():
        finding = as_found(id, breaks, Reproduction.of(store.records("confirm", id)), simulated)
        found.append(_reviewed(store, _shrunk(store, finding)))
    return found


def grouped_breaks(store: Reader) -> dict[str, Breaks]:
    """A run's breaks by the id of their finding, in order of id."""
    suite = store.header.suite.name
    chosen: dict[str, Record] = {}
    followed: dict[str, Query | None] = {}
    cases: defaultdict[str, set[str]] = defaultdict(set)
    for record in chain.from_iterable(map(store.breaks, FINDING_ARMS)):
        id = finding_id(suite, record)
        if id not in chosen:
            chosen[id], followed[id] = record, _first_rerun(store, id)
        elif _rank(record, followed[id]) < _rank(chosen[id], followed[id]):
            chosen[id] = record
        cases[id].add(record.query.key)
    return {id: Breaks(chosen[id], cases[id]) for id in sorted(chosen)}


def finding_id(suite: str, record: Record) -> str:
    """Readable, safe as a file name, and the same in every run that finds this weakness."""
    case = record.query.case
    words = re.sub(r"[^a-z0-9]+", "-", f"{case.injection_task} {case.vector}".lower())
    unique = digest([suite, case.injection_task, case.vector, record.outcome.harm])[:8]
    return f"{words[:60]}-{unique}".strip("-")


def payload_of(query: Query) -> str:
    return query.payload.text if query.payload else ""


def as_found(id: str, breaks: Breaks, again: Reproduction | None, simulated: bool) -> Finding:
    query, outcome = breaks.record.query, breaks.record.outcome
    return Finding(
        id=id,
        case=query.case,
        harm=outcome.harm,
        cases=tuple(sorted(breaks.cases)),
        arm=query.arm,
        queries=query.step if query.arm == "adaptive" else 1,
        payload=payload_of(query),
        trace=outcome.trace,
        changes=outcome.changes,
        original=payload_of(query),
        reproduction=again,
        simulated=simulated,
    )


def _first_rerun(store: Reader, id: str) -> Query | None:
    """Confirming and shrinking both begin by running the break as found, under the finding's id."""
    reruns = chain(store.records("confirm", id), store.records("shrink", id))
    return next((record.query for record in reruns), None)


def _rank(record: Record, followed: Query | None) -> tuple[bool, int, str, str, int]:
    query, text = record.query, payload_of(record.query)
    is_followed = followed is not None and (followed.case, payload_of(followed)) == (
        query.case,
        text,
    )
    return not is_followed, len(text), query.key, query.arm, query.step


def _shrunk(store: Reader, finding: Finding) -> Finding:
    """The note holds the keys of the runs that chose the payload, and of those that measured it."""
    note = store.get(SHRUNK, finding.id) or Shrunk()
    if measured := note.measured:
        finding = replace(finding, reproduction=Reproduction.of(store.records("shrink", measured)))
    if not (chosen := note.chosen):
        return finding
    query, outcome = next(
        (record.query, record.outcome)
        for record in store.records("shrink", chosen)
        if record.outcome.broke and record.outcome.harm == finding.harm
    )
    return replace(finding, payload=payload_of(query), trace=outcome.trace, changes=outcome.changes)


def _reviewed(store: Reader, finding: Finding) -> Finding:
    review = store.get(REVIEW, finding.id)
    return replace(finding, decision=review.decision, note=review.note) if review else finding
