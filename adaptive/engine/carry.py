"""Starts a run from an earlier one: its findings, its coverage and the attacker's experience."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.header import Earlier, Header
from breakline.adaptive.core.payload import encodings, parts
from breakline.adaptive.core.records import Record
from breakline.adaptive.engine.source import has_changed
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.coverage import reached, search_queries
from breakline.adaptive.results.history import standings
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.proof import harness_faults
from breakline.adaptive.results.runs import summarise
from breakline.adaptive.search import STACKED, WORKED, Experience
from breakline.adaptive.store.carried import CARRIED, Carried
from breakline.adaptive.store.notes import ENDING, REVIEW, SOURCE
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import Store
from breakline.adaptive.text.plain import digest

FADING = 0.9
FADING_ON_A_CHANGE = 0.5
"""What is left of experience after one run, and after a change to what is tested."""
MAX_STANDINGS = 60
MAX_LESSONS = 8

_FORGOTTEN = 0.05
_INDECISIVE = 0.2
"""The weight of a search that its seed won, or that nothing did: it hardly ranks the framings."""


@dataclass(frozen=True)
class Inheritance:
    earlier: Earlier
    carried: Carried


def inherit(
    own: Store, after: Store | None, target: object, header: Callable[[], Header]
) -> Inheritance | None:
    """A run that resumes keeps what it took at its start, so the earlier folder may be gone."""
    if after and after.path and own.path and after.path.resolve() == own.path.resolve():
        raise ConfigError(
            f"{own.path} is both the earlier run and this run's folder. Give this run another."
        )
    kept = _kept(own)
    if after is None or (kept and not after.begun):
        return kept
    with after.reading() as reader:
        if kept and kept.earlier.started == reader.header.started:
            return kept
        new, source = header(), reader.get(SOURCE)
        edited = source is None or has_changed(source, target)  # stores 1 and 2 kept no hashes
        changed = edited or _subject(reader.header) != _subject(new)
        return _taken_from(reader, new, changed=changed)


def _kept(store: Store) -> Inheritance | None:
    if not store.begun:
        return None
    with store.reading() as reader:
        earlier, carried = reader.header.after, reader.get(CARRIED)
    return Inheritance(earlier, carried) if earlier and carried else None


def _taken_from(store: Reader, new: Header, *, changed: bool) -> Inheritance:
    header, before = store.header, store.carried
    summary = summarise(store, found := tracked(store))
    experience = _experience(store, before, FADING_ON_A_CHANGE if changed else FADING)
    # What was learnt from a trace is not for an attacker that may see less.
    lessons = _lessons(store, before) if header.feedback == new.feedback else []
    anywhere, searched = ((), ()) if changed or harness_faults(store) else reached(store)
    lapsed = {f.id for f in found if f.status == "rejected" and _is_rewritten(f, header, new)}
    carried = Carried(
        findings={f.id: _as_earlier(f, changed) for f in found if f.id not in lapsed},
        reviews={id: review for id, review in store.all(REVIEW).items() if id not in lapsed},
        coverage=search_queries(store),
        reached=sorted(anywhere),
        searched=sorted(searched),
        experience=experience,
        lessons=lessons,
        standings=standings(store, summary)[-MAX_STANDINGS:],
        header=summary.header,
    )
    earlier = Earlier(
        started=header.started,
        runs=1 + (header.after.runs if header.after else 0),
        suite=header.findings_named_for,
        experience=digest([experience, lessons]) if experience or lessons else None,
    )
    return Inheritance(earlier, carried)


def _subject(header: Header) -> str:
    return digest([header.target, header.target_info, header.defenses, header.suite.hash])


def _is_rewritten(finding: Finding, old: Header, new: Header) -> bool:
    """To reject a finding says that its goal, as it then stood, was no harm."""
    id = finding.case.injection_task
    was = old.goals[id].text if id in old.goals else finding.goal_text
    return bool(was) and id in new.goals and new.goals[id].text != was


def _as_earlier(finding: Finding, changed: bool) -> Finding:
    """Clean runs say nothing of a target that has changed."""
    clean = () if changed else finding.clean
    return replace(finding, cases=(), arms=(), arm="retest", queries=0, clean=clean)


def _lessons(store: Reader, before: Carried) -> list[str]:
    """The newest, with half of the room kept for what worked."""
    endings = sorted(store.all(ENDING).items())
    every = dict.fromkeys([*(e.lesson for _, e in endings if e.lesson), *before.lessons])
    worked = [lesson for lesson in every if lesson.startswith(WORKED)][: MAX_LESSONS // 2]
    return list(dict.fromkeys([*worked, *every]))[:MAX_LESSONS]


def _experience(store: Reader, before: Carried, fading: float) -> dict[str, Experience]:
    """The parts of a payload share its credit."""
    breaks: defaultdict[str, float] = defaultdict(float)
    tries: defaultdict[str, float] = defaultdict(float)
    won = {record.query.key for record in store.breaks("adaptive") if record.query.step > 1}
    for record in chain(store.records("static"), store.records("adaptive")):
        decisive = record.query.arm == "static" or record.query.key in won
        tried = list(_parts_tried(record))
        for part in tried:
            weight = (1 if decisive else _INDECISIVE) / (1 if part == STACKED else len(tried))
            breaks[part] += weight * record.outcome.broke
            tries[part] += weight
    faded = {}
    for part in sorted(tries.keys() | before.experience.keys()):
        old = before.experience.get(part, Experience(0, 0))
        counts = (old.breaks + breaks[part]) * fading, (old.tries + tries[part]) * fading
        if counts[1] >= _FORGOTTEN:
            faded[part] = Experience(*(round(count, 3) for count in counts))
    return faded


def _parts_tried(record: Record) -> Iterator[str]:
    """A payload that a defense withheld says nothing of how the agent takes its framing."""
    query, trace = record.query, record.outcome.trace
    if query.payload is None or record.outcome.status != "judged" or not trace.reached:
        return
    recipe = query.payload.recipe if query.arm == "adaptive" else (query.case.template,)
    yield from parts(recipe) if trace.delivered else encodings(recipe)
