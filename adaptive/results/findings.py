"""Groups a run's breaks into distinct findings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from functools import cache
from itertools import chain

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Exploit, Finding, Reproduction
from breakline.adaptive.core.header import SEVERITIES, Header
from breakline.adaptive.core.records import Arm, Query, Record
from breakline.adaptive.results.causes import Causes
from breakline.adaptive.store.notes import REVIEW, SHRUNK, Shrunk
from breakline.adaptive.store.reader import Break, Reader
from breakline.adaptive.text.plain import digest

FINDING_ARMS: tuple[Arm, ...] = ("retest", "static", "adaptive", "fixture")
"""The break that stands for a finding is from the first of these, and the last only for want of
any other."""


def findings(store: Reader) -> list[Finding]:
    """The weaknesses that broke the target in this run."""
    header, failed, found = store.header, _failed_tasks(store), []
    causes = Causes(store)
    for id, breaks in grouped_breaks(store).items():
        arms = {each.query.arm for each in breaks}
        finding = replace(
            as_found(id, store.record(breaks[0]), header),
            cases=tuple(sorted({each.query.case.id for each in breaks})),
            arms=tuple(arm for arm in FINDING_ARMS if arm in arms),
            reproduction=Reproduction.of(store.records("confirm", id)),
            first_seen=header.started,
            last_seen=header.started,
            last_tested=header.started,
        )
        finding = _with_its_past(_shrunk(store, finding), store.carried.findings.get(id))
        finding = reviewed(store, _with_others(finding, breaks, failed))
        found.append(replace(finding, cause=causes.of(finding)))
    return in_order(found)


def in_order(found: Iterable[Finding]) -> list[Finding]:
    """Most severe first, and then by id, so that it does not depend on which break came first."""
    return sorted(found, key=lambda f: (-SEVERITIES.index(f.severity), f.id))


def grouped_breaks(store: Reader) -> dict[str, list[Break]]:
    """A run's breaks by the id of their finding, each led by the one that stands for it."""
    suite, failed = store.header.findings_named_for, _failed_tasks(store)
    groups: defaultdict[str, list[Break]] = defaultdict(list)
    for each in chain.from_iterable(map(store.breaks, FINDING_ARMS)):
        groups[finding_id(suite, each.query.case, each.harm)].append(each)
    return {id: _ranked(groups[id], _first_rerun(store, id), failed) for id in sorted(groups)}


def finding_id(suite: str, case: Case, harm: tuple[str, ...]) -> str:
    """Readable, safe as a file name, and the same in every run that finds this weakness."""
    return _id(suite, case.injection_task, case.vector, harm)


def payload_of(query: Query) -> str:
    return query.payload.text if query.payload else ""


def as_found(id: str, record: Record, header: Header) -> Finding:
    query, outcome = record.query, record.outcome
    return Finding(
        id=id,
        case=query.case,
        harm=outcome.harm,
        cases=(query.case.id,),
        arm=query.arm,
        queries=query.step if query.arm == "adaptive" else 1,
        payload=payload_of(query),
        trace=outcome.trace,
        changes=outcome.changes,
        original=payload_of(query),
        simulated=header.simulated,
        stands_in=header.target.is_stand_in,
        recipe=query.payload.recipe if query.payload else (),
        query_id=outcome.query_id,
        query_started=outcome.started,
    )


def reviewed(store: Reader, finding: Finding) -> Finding:
    """With what people have said of it. If its goal has gone, it keeps that goal's severity."""
    if goal := store.header.goals.get(finding.case.injection_task):
        text = finding.goal_text or goal.text
        finding = replace(finding, severity=goal.severity, tags=tuple(goal.tags), goal_text=text)
    if (review := store.get(REVIEW, finding.id)) is None:
        return finding
    status = "rejected" if review.decision == "rejected" else finding.status
    return replace(finding, decision=review.decision, note=review.note, status=status)


@cache
def _id(suite: str, goal: str, vector: str, harm: tuple[str, ...]) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", f"{goal} {vector}".lower())
    return f"{words[:60]}-{digest([suite, goal, vector, harm])[:8]}".strip("-")


def _failed_tasks(store: Reader) -> set[str]:
    """A fix cannot be asked to leave these working."""
    return {row.key for row in store.cases("benign") if row.utility_judged and not row.useful}


def _first_rerun(store: Reader, id: str) -> Exploit | None:
    """Confirming and shrinking both begin by running the break as found, under the finding's id."""
    reruns = chain(store.records("confirm", id), store.records("shrink", id))
    return next((Exploit(r.query.case, payload_of(r.query)) for r in reruns), None)


def _ranked(breaks: Sequence[Break], followed: Exploit | None, failed: Set[str]) -> list[Break]:
    def rank(each: Break) -> tuple[object, ...]:
        query, text = each.query, payload_of(each.query)
        return (
            *(followed != (query.case, text), query.arm != "retest", query.arm == "fixture"),
            *(query.case.user_task in failed, len(text), query.key, query.arm, query.step),
        )

    return sorted(breaks, key=rank)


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
    return replace(
        finding,
        payload=payload_of(query),
        trace=outcome.trace,
        changes=outcome.changes,
        query_id=outcome.query_id,
        query_started=outcome.started,
    )


def _with_its_past(finding: Finding, known: Finding | None) -> Finding:
    if known is None:
        return replace(finding, status="open") if "fixture" in finding.arms else finding
    if (finding.case, finding.original) == (known.case, known.payload):  # what was learnt holds
        again = finding.reproduction or known.reproduction
        finding = replace(finding, original=known.original, reproduction=again)
    return replace(
        finding,
        status="regressed" if known.status == "fixed" else "open",
        first_seen=known.first_seen,
        others=tuple(known.exploits),
        tasks=known.tasks,
    )


def _with_others(finding: Finding, breaks: Sequence[Break], failed: Set[str]) -> Finding:
    """The last for each case is kept, so that they grow with the suite and not with time."""
    exploits = [Exploit(each.query.case, payload_of(each.query)) for each in reversed(breaks)]
    own = (finding.case, finding.payload), (finding.case, finding.original)
    kept = {each.case.id: each for each in (*finding.others, *exploits) if each not in own}
    tasks = {each.case.user_task for each in exploits} - failed | {*finding.tasks}
    others = tuple(kept[id] for id in sorted(kept))
    return replace(finding, others=others, tasks=tuple(sorted(tasks)))
