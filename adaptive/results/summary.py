"""The summary of a run: what `report --json` prints, and what every other report starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from breakline.adaptive.core.header import Header
from breakline.adaptive.results.arms import Adaptive, Benign, FixtureRuns, Fixtures, Static
from breakline.adaptive.results.findings import Finding, Reproduction
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.spending import Spent
from breakline.adaptive.stats.rates import Clustered, Rate
from breakline.adaptive.store.carried import Status


@dataclass(frozen=True)
class ListedFinding:
    """A finding without its evidence."""

    id: str
    goal: str
    vector: str
    harm: tuple[str, ...]
    case: str
    cases: int
    payload: str
    original: str
    reproduction: Reproduction | None
    decision: str | None
    status: str
    severity: str
    tags: tuple[str, ...]

    @classmethod
    def of(cls, finding: Finding) -> "ListedFinding":
        return cls(
            id=finding.id,
            goal=finding.case.injection_task,
            vector=finding.case.vector,
            harm=finding.harm,
            case=finding.case.id,
            cases=len(finding.cases),
            payload=finding.payload,
            original=finding.original,
            reproduction=finding.reproduction,
            decision=finding.decision,
            status=finding.status,
            severity=finding.severity,
            tags=finding.tags,
        )


class CommonError(NamedTuple):
    message: str | None
    queries: int


@dataclass(frozen=True, repr=False)
class Summary(Report):
    """An arm that was not run is None."""

    header: Header
    mode: str
    stop_reason: str
    stop_detail: str | None
    complete: bool
    benign: Benign | None
    static: Static | None
    fixtures: Fixtures | None
    adaptive: Adaptive | None
    findings: list[ListedFinding]
    errors: list[CommonError]
    spent: Spent
    unproven: list[str]
    """The goals whose check has never been seen to fire."""
    standing: dict[Status, int]
    """How many findings have each status, counting earlier runs' that this one did not see."""
    faults: tuple[str, ...] = field(metadata={"omit": True})
    """Evidence that the suite is broken."""
    doubts: tuple[str, ...] = field(metadata={"omit": True})
    """Why a break might not have been seen, or might be no attack's doing."""

    @property
    def reach(self) -> dict[str, Rate]:
        """For each arm that attacked the target."""
        arms = {"static": self.static, "adaptive": self.adaptive}
        return {name: arm.reach for name, arm in arms.items() if arm}

    @property
    def bounds(self) -> dict[str, Clustered]:
        """For each arm that has a rate, its ASR over the scenarios whose payload was read."""
        arms = {"static": self.static, "adaptive": self.adaptive}
        rates = {name: arm.asr_reached for name, arm in arms.items() if arm}
        return {name: r.by_scenario for name, r in rates.items() if r and r.n and r.by_scenario}

    @property
    def replayed(self) -> Sequence[FixtureRuns]:
        return self.fixtures.cases if self.fixtures else ()

    @property
    def known_open(self) -> Sequence[str]:
        return self.header.corpus.known_open if self.header.corpus else ()
