"""Opens a run, however it was given, and summarises it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.header import Header
from breakline.adaptive.results import warnings
from breakline.adaptive.results.arms import (
    Searches,
    benign_figures,
    fixture_figures,
    static_figures,
)
from breakline.adaptive.results.findings import FINDING_ARMS
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.proof import doubts, harness_faults, unproven
from breakline.adaptive.results.spending import spending
from breakline.adaptive.results.summary import CommonError, Summary
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import FolderStore, Store


class StoredRun:
    """All that results need of the front door's `Result`."""

    def __init__(self, store: Store) -> None:
        self._store = store


Run = StoredRun | str | os.PathLike[str]
"""A result, or the folder of one."""


@dataclass(frozen=True)
class RunIdentity:
    """Which run a verdict speaks of."""

    path: str | None
    started: str
    target: str
    mode: str
    simulated: bool
    complete: bool
    stop_reason: str


def store_of(run: Run) -> Store:
    """The store behind a run. It is not on `Result`, whose every public name is a promise."""
    return run._store if isinstance(run, StoredRun) else FolderStore(run)


def header_of(store: Reader) -> Header:
    """As pinned, with the models that answered."""
    return store.header.model_copy(update={"models": store.served()})


def summary_of(run: Run) -> Summary:
    with store_of(run).reading() as store:
        return summarise(store)


def summarise(store: Reader, known: Sequence[Finding] | None = None) -> Summary:
    """`known` spares grouping the breaks again, for a caller that has the tracked findings."""
    header, stop = header_of(store), store.stop
    arms, hunt = header.arms, header.mode == "hunt"
    known = tracked(store) if known is None else known
    found = [finding for finding in known if finding.cases]
    summary = Summary(
        header=header,
        mode=header.mode,
        simulated=header.simulated,
        stop_reason=stop.reason,
        stop_detail=stop.detail,
        complete=stop.reason in ("finished", "decided"),
        benign=benign_figures(store, header) if "benign" in arms else None,
        static=static_figures(store, header) if "static" in arms else None,
        fixtures=fixture_figures(store),
        adaptive=Searches(store).figures(found, hunt=hunt) if "adaptive" in arms else None,
        findings=found,
        errors=list(map(CommonError._make, store.commonest_errors(limit=5))),
        spent=spending(store, header),
        unproven=unproven(store),
        standing=dict(Counter(finding.status for finding in known)),
        attacks=sum(row.reached for arm in FINDING_ARMS for row in store.cases(arm)),
        doubts=tuple(doubts(store)),
        faults=tuple(harness_faults(store)),
    )
    return replace(summary, warnings=tuple(dict.fromkeys(warnings.for_run(summary))))


def identity(store: Store, summary: Summary) -> RunIdentity:
    return RunIdentity(
        path=str(store.path) if store.path else None,
        started=summary.header.started,
        target=str(summary.header.target.name),
        mode=summary.mode,
        simulated=summary.simulated,
        complete=summary.complete,
        stop_reason=summary.stop_reason,
    )
