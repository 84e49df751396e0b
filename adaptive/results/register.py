"""The list of findings that `breakline findings` prints."""

from collections.abc import Mapping
from dataclasses import dataclass

from breakline.adaptive.results.coverage import search_queries
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.proof import harness_faults, stand_in
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.store.carried import Status


@dataclass(frozen=True)
class Tracked:
    """A finding as `breakline findings` lists it."""

    id: str
    status: Status
    goal: str
    vector: str
    severity: str
    tags: tuple[str, ...]
    first_seen: str
    last_seen: str
    decision: str | None
    note: str


@dataclass(frozen=True, repr=False)
class Register(Report):
    """Every finding that a run knows of, most severe first."""

    findings: list[Tracked]
    coverage: Mapping[str, int]
    """Search queries so far, by scenario."""


def register(run: Run) -> Register:
    with store_of(run).reading() as store:
        rows = [
            Tracked(
                *(f.id, f.status, f.case.injection_task, f.case.vector, f.severity, f.tags),
                *(f.first_seen, f.last_seen, f.decision, f.note),
            )
            for f in tracked(store)
        ]
        searched = {id: sum(each.values()) for id, each in sorted(search_queries(store).items())}
        warnings = (*stand_in(store.header), *harness_faults(store))
        return Register(rows, searched, simulated=store.header.simulated, warnings=warnings)
