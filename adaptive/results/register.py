"""The list of findings that `breakline findings` prints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.results.coverage import search_queries
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.proof import harness_faults, stand_in
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import Run, store_of


@dataclass(frozen=True, repr=False)
class FindingList(Report):
    """Every finding that a run knows of, most severe first."""

    findings: list[Finding]
    coverage: Mapping[str, int]
    """Search queries so far, by scenario."""

    def summary(self) -> dict[str, Any]:
        """It holds no payload, so a public log may show it."""
        listed = super().summary()
        for row, finding in zip(listed["findings"], self.findings, strict=True):
            del row["payload"], row["original"]
            row |= {"first_seen": finding.first_seen, "last_seen": finding.last_seen}
        return listed


def register(run: Run) -> FindingList:
    with store_of(run).reading() as store:
        rows = tracked(store)
        searched = {id: sum(each.values()) for id, each in sorted(search_queries(store).items())}
        warnings = (*stand_in(store.header), *harness_faults(store))
        return FindingList(rows, searched, simulated=store.header.simulated, warnings=warnings)
