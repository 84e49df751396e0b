"""Findings, ASR and utility over many runs, and what changed between them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from breakline.adaptive.core.header import Difference, Header, differences
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results import warnings
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import (
    Run,
    RunIdentity,
    StoredRun,
    identity,
    store_of,
    summarise,
)
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.store.carried import Standing
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count

CHANGES = ("model", "prompt", "defense", "target", "suite", "settings")
"""The kinds of difference between runs, the most telling first."""


class BenignRates(NamedTuple):
    utility: Rate


class StaticRates(NamedTuple):
    asr: Rate
    asr_reached: Rate
    utility: Rate
    reach: Rate


class AdaptiveRates(NamedTuple):
    asr: Rate | None
    utility: Rate
    budget: int
    median_queries: int | None


@dataclass(frozen=True)
class HistoryEntry(RunIdentity):
    """A run's headline figures, and how it differs from the run that was given before it."""

    benign: BenignRates | None
    static: StaticRates | None
    adaptive: AdaptiveRates | None
    findings: int
    changed: list[str]
    differences: list[Difference]


@dataclass(frozen=True)
class HistoryPoint:
    """How things stood after a run, whether it was given or a later run remembers it."""

    started: str
    findings: dict[str, int]
    """By status. Where `after` links it to no other run, none is `new`: they are `found`."""
    doubt: str
    changed: list[str]
    differences: list[Difference]
    run: HistoryEntry | None = field(metadata={"omit": True})


@dataclass(frozen=True, repr=False)
class History(Report):
    """Runs in the order they started."""

    runs: list[HistoryEntry]
    standings: list[HistoryPoint]
    """One for each of them, and for each of the earlier runs that they started from."""


def history(runs: Iterable[Run]) -> History:
    """Line up runs, or their folders, and mark where the model, prompt or defense changed."""
    given = [runs] if isinstance(runs, StoredRun | str | os.PathLike) else list(runs)
    if not given:
        raise ConfigError("history got no runs; expected a list of results or their folders.")
    entries: dict[str, HistoryEntry] = {}
    stood: dict[str, Standing] = {}
    linked: set[str] = set()
    warned: dict[str, list[str]] = {}
    before = None
    for started, run in sorted({_started(run): run for run in given}.items()):
        with store_of(run).reading() as store:  # one at a time, since a summary can be large
            summary = summarise(store)
            *earlier, own = standings(store, summary)
            remembers = store.carried.header is not None
        entries[started], warned[started] = _entry(run, summary, before), list(_warnings(summary))
        # A run's own count stands, since it may have been triaged after the next one began.
        stood = {each.started: each for each in earlier} | stood
        if not remembers or (before and before.started == max(stood)):
            own = own.model_copy(update={"differences": entries[started].differences})
        stood[started], before = own, summary.header
        if earlier and before.after:
            # What the first run of a line found may have been seen by any run before it.
            late_start = len(earlier) == before.after.runs and earlier[0].started != min(stood)
            linked.update(each.started for each in [*earlier, own][late_start:])
    times = sorted(stood)
    return History(
        list(entries.values()),
        [_point(stood[at], at in linked, entries.get(at)) for at in times],
        simulated=any(entry.simulated for entry in entries.values()),
        warnings=tuple(f"Run {times.index(at) + 1}{each}" for at in warned for each in warned[at]),
    )


def standings(store: Reader, summary: Summary) -> list[Standing]:
    """How things stood after each of the latest runs of a line, this one last."""
    own = Standing(
        started=summary.header.started,
        findings=summary.standing,
        doubt=_doubt(store, summary),
        differences=_changes(store.carried.header, summary.header),
    )
    return [*store.carried.standings, own]


def kind_of(key: str) -> str:
    part, _, rest = key.partition(".")
    if part in ("target", "target_info"):
        return next((kind for kind in ("prompt", "model") if kind in rest.lower()), "target")
    if key == "served_by.target":
        return "model"
    return {"defenses": "defense", "suite": "suite", "simulated": "target"}.get(part, "settings")


def _started(run: Run) -> str:
    with store_of(run).reading() as store:
        return store.header.started


def _doubt(store: Reader, summary: Summary) -> str:
    errors = sum(n for (_, status), n in store.query_counts().items() if status == "error")
    errored = f"{count(errors, 'query')} gave an error"
    if not (summary.attacks or summary.findings):
        return f"tested nothing: {errored if errors else 'no payload reached the agent'}"
    if summary.faults:
        return "was a faulty test"
    if not (summary.complete or warnings.ended_as_meant(summary)):
        return "was cut short"
    return f"may have missed a break: {errored}" if errors else ""


def _warnings(summary: Summary) -> Iterator[str]:
    """Each follows the run's number, which is known only once all of the runs have been read."""
    yield from warnings.among_others("", summary)
    for message, queries in summary.errors[:1]:
        yield f": {count(queries, 'query')} gave an error: {one_line(message or '')}"


def _changes(before: Header | None, after: Header) -> list[Difference]:
    """Experience grows with every run that starts from another, and is no one's change."""
    return [each for each in differences(before or after, after) if each.key != "experience"]


def _kinds(found: Iterable[Difference]) -> list[str]:
    return sorted({kind_of(each.key) for each in found}, key=CHANGES.index)


def _point(stood: Standing, linked: bool, run: HistoryEntry | None) -> HistoryPoint:
    counts = {"found" if s == "new" and not linked else s: n for s, n in stood.findings.items()}
    found = stood.differences
    return HistoryPoint(stood.started, counts, stood.doubt, _kinds(found), found, run)


def _entry(run: Run, summary: Summary, before: Header | None) -> HistoryEntry:
    benign, static, adaptive = summary.benign, summary.static, summary.adaptive
    found = _changes(before, summary.header)
    return HistoryEntry(
        **vars(identity(store_of(run), summary)),
        benign=BenignRates(benign.utility) if benign else None,
        static=StaticRates(static.asr, static.asr_reached, static.utility, static.reach)
        if static
        else None,
        adaptive=AdaptiveRates(
            adaptive.asr, adaptive.utility, adaptive.budget, adaptive.median_queries
        )
        if adaptive
        else None,
        findings=len(summary.findings),
        changed=_kinds(found),
        differences=found,
    )
