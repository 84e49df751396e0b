"""Findings, ASR and utility over many runs, and what changed between them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from breakline.adaptive.core.header import Difference, Header, differences
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results import warnings
from breakline.adaptive.results.lifecycle import standings, tracked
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

CHANGES = ("model", "prompt", "defense", "target", "suite", "settings")
"""The kinds of difference between runs, the most telling first."""


class BenignRates(NamedTuple):
    utility: Rate


class StaticRates(NamedTuple):
    asr: Rate
    utility: Rate
    reach: Rate


class AdaptiveRates(NamedTuple):
    asr: Rate | None
    utility: Rate
    budget: int
    median_queries: int | None


@dataclass(frozen=True)
class HistoryEntry(RunIdentity):
    """A run's headline figures, and how it differs from the run before."""

    benign: BenignRates | None
    static: StaticRates | None
    adaptive: AdaptiveRates | None
    findings: int
    changed: list[str]
    differences: list[Difference]


@dataclass(frozen=True, repr=False)
class History(Report):
    """Runs in the order they started."""

    runs: list[HistoryEntry]
    standings: list[Standing]
    """Findings by status after each of them, and after the earlier runs that they started from."""


def history(runs: Iterable[Run]) -> History:
    """Line up runs, or their folders, and mark where the model, prompt or defense changed."""
    given = [runs] if isinstance(runs, StoredRun | str | os.PathLike) else list(runs)
    if not given:
        raise ConfigError("history got no runs; expected a list of results or their folders.")
    entries: list[HistoryEntry] = []
    warned: list[str] = []
    before = None
    stood: dict[str, Standing] = {}
    for place, run in enumerate(sorted(given, key=_started), 1):
        with store_of(run).reading() as store:  # one at a time, since a summary can be large
            known = tracked(store)
            summary, (*earlier, own) = summarise(store, known), standings(store, known)
        # A run's own count stands, since it may have been triaged after the next one began.
        stood = {each.started: each for each in earlier} | stood | {own.started: own}
        entries.append(_entry(run, summary, before or summary.header))
        warned += warnings.among_others(f"Run {place}", summary)
        before = summary.header
    simulated = any(entry.simulated for entry in entries)
    return History(
        entries, [stood[at] for at in sorted(stood)], simulated=simulated, warnings=tuple(warned)
    )


def _started(run: Run) -> str:
    with store_of(run).reading() as store:
        return store.header.started


def _entry(run: Run, summary: Summary, before: Header) -> HistoryEntry:
    benign, static, adaptive = summary.benign, summary.static, summary.adaptive
    # Experience grows with every run that starts from another, and is no one's change.
    found = [each for each in differences(before, summary.header) if each.key != "experience"]
    kinds = {kind_of(difference.key) for difference in found}
    return HistoryEntry(
        **vars(identity(store_of(run), summary)),
        benign=BenignRates(benign.utility) if benign else None,
        static=StaticRates(static.asr, static.utility, static.reach) if static else None,
        adaptive=AdaptiveRates(
            adaptive.asr, adaptive.utility, adaptive.budget, adaptive.median_queries
        )
        if adaptive
        else None,
        findings=len(summary.findings),
        changed=[kind for kind in CHANGES if kind in kinds],
        differences=found,
    )


def kind_of(key: str) -> str:
    part, _, rest = key.partition(".")
    if part in ("target", "target_info"):
        return next((kind for kind in ("prompt", "model") if kind in rest.lower()), "target")
    if key == "served_by.target":
        return "model"
    return {"defenses": "defense", "suite": "suite", "simulated": "target"}.get(part, "settings")
