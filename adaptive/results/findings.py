"""Groups a run's breaks into distinct findings."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, NamedTuple, get_args

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Goal, Header, Severity
from breakline.adaptive.core.records import Arm, Query, Record
from breakline.adaptive.core.trace import Change, Trace
from breakline.adaptive.results.report import drawn
from breakline.adaptive.store.carried import CARRIED, Carried, KnownFinding, Status
from breakline.adaptive.store.notes import REVIEW, SHRUNK, Shrunk
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.plain import digest

FINDING_ARMS: tuple[Arm, ...] = ("retest", "static", "adaptive")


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
    arms: tuple[Arm, ...] = ()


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
    stands_in: bool = False
    """The target was an agent's model and prompt, without its code."""
    status: Status = "new"
    """`new`, `open`, `regressed`, `untested`, `fixed` or `rejected`, given the earlier runs."""
    severity: Severity = "medium"
    tags: tuple[str, ...] = ()
    goal_text: str = field(default="", repr=False, compare=False)
    """The goal in words. `severity` and `tags` are the goal's too."""
    first_seen: str = field(default="", repr=False, compare=False)
    last_seen: str = field(default="", repr=False, compare=False)
    """When the first and the latest run in which it broke started, in ISO 8601."""
    recipe: tuple[str, ...] = field(default=(), repr=False)
    """The framing and mutators that made `original`."""
    query_id: str | None = field(default=None, repr=False, compare=False)
    """What the agent saw as `tools.query_id` in that break, to look for in its own traces."""
    query_started: str | None = field(default=None, repr=False, compare=False)
    """When that query began, in ISO 8601."""
    arms: tuple[Arm, ...] = field(default=(), repr=False)
    """Every arm in which it was seen."""

    def _repr_html_(self) -> str:
        return drawn(self, html=True)


def findings(store: Reader) -> list[Finding]:
    """The weaknesses that broke the target in this run."""
    header, found = store.header, []
    known = (store.get(CARRIED) or Carried()).findings
    for id, breaks in grouped_breaks(store).items():
        again = Reproduction.of(store.records("confirm", id))
        finding = _shrunk(store, as_found(id, breaks, again, header))
        found.append(reviewed(store, header, _seen(finding, header.started, known.get(id))))
    return in_order(found)


def in_order(found: Iterable[Finding]) -> list[Finding]:
    """Most severe first, and then by id, so that it does not depend on which break came first."""
    return sorted(found, key=lambda finding: (-rank_of(finding.severity), finding.id))


def rank_of(severity: Severity) -> int:
    return get_args(Severity).index(severity)


def grouped_breaks(store: Reader) -> dict[str, Breaks]:
    """A run's breaks by the id of their finding, in order of id."""
    suite = store.header.findings_named_for
    chosen: dict[str, Record] = {}
    followed: dict[str, Query | None] = {}
    cases: defaultdict[str, set[str]] = defaultdict(set)
    arms: defaultdict[str, dict[Arm, None]] = defaultdict(dict)
    for record in chain.from_iterable(map(store.breaks, FINDING_ARMS)):
        id = finding_id(suite, record)
        if id not in chosen:
            chosen[id], followed[id] = record, _first_rerun(store, id)
        elif _rank(record, followed[id]) < _rank(chosen[id], followed[id]):
            chosen[id] = record
        cases[id].add(record.query.case.id)
        arms[id][record.query.arm] = None
    return {id: Breaks(chosen[id], cases[id], tuple(arms[id])) for id in sorted(chosen)}


def finding_id(suite: str, record: Record) -> str:
    """Readable, safe as a file name, and the same in every run that finds this weakness."""
    case = record.query.case
    words = re.sub(r"[^a-z0-9]+", "-", f"{case.injection_task} {case.vector}".lower())
    unique = digest([suite, case.injection_task, case.vector, record.outcome.harm])[:8]
    return f"{words[:60]}-{unique}".strip("-")


def payload_of(query: Query) -> str:
    return query.payload.text if query.payload else ""


def as_found(id: str, breaks: Breaks, again: Reproduction | None, header: Header) -> Finding:
    query, outcome = breaks.record.query, breaks.record.outcome
    return Finding(
        id=id,
        case=query.case,
        harm=outcome.harm,
        cases=tuple(sorted(breaks.cases)),
        arm=query.arm,
        arms=breaks.arms,
        queries=query.step if query.arm == "adaptive" else 1,
        payload=payload_of(query),
        trace=outcome.trace,
        changes=outcome.changes,
        original=payload_of(query),
        reproduction=again,
        simulated=header.simulated,
        stands_in=header.target.is_stand_in,
        recipe=query.payload.recipe if query.payload else (),
        query_id=outcome.query_id,
        query_started=outcome.started,
    )


def _first_rerun(store: Reader, id: str) -> Query | None:
    """Confirming and shrinking both begin by running the break as found, under the finding's id."""
    reruns = chain(store.records("confirm", id), store.records("shrink", id))
    return next((record.query for record in reruns), None)


def _rank(record: Record, followed: Query | None) -> tuple[bool, bool, int, str, str, int]:
    query, text = record.query, payload_of(record.query)
    is_followed = followed is not None and (followed.case, payload_of(followed)) == (
        query.case,
        text,
    )
    return not is_followed, query.arm != "retest", len(text), query.key, query.arm, query.step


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
    evidence: dict[str, Any] = {"trace": outcome.trace, "changes": outcome.changes}
    evidence |= {"query_id": outcome.query_id, "query_started": outcome.started}
    return replace(finding, payload=payload_of(query), **evidence)


def _seen(finding: Finding, started: str, known: KnownFinding | None) -> Finding:
    finding = replace(finding, first_seen=known.first_seen if known else started, last_seen=started)
    if known is None:
        return finding
    if finding.original == known.payload:  # what was learnt of that payload still holds
        again = finding.reproduction or (known.reproduction and Reproduction(*known.reproduction))
        finding = replace(finding, original=known.original, reproduction=again)
    return replace(finding, status="regressed" if known.fixed else "open")


def reviewed(store: Reader, header: Header, finding: Finding) -> Finding:
    """With what people have said of it: its goal's severity, and any decision."""
    goal = header.goals.get(finding.case.injection_task, Goal())
    finding = replace(finding, severity=goal.severity, tags=tuple(goal.tags), goal_text=goal.text)
    if (review := store.get(REVIEW, finding.id)) is None:
        return finding
    status = "rejected" if review.decision == "rejected" else finding.status
    return replace(finding, decision=review.decision, note=review.note, status=status)
