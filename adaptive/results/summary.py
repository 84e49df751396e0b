"""The summary of a run: what `report --json` prints, and what every other report starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from breakline.adaptive.core.finding import Finding, FindingStatus
from breakline.adaptive.core.header import Header
from breakline.adaptive.results.arms import (
    AdaptiveFigures,
    BenignFigures,
    FixtureFigures,
    StaticFigures,
)
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.retests import Retested
from breakline.adaptive.results.spending import Spent
from breakline.adaptive.stats.rates import Rate, ScenarioMean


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
    benign: BenignFigures | None
    static: StaticFigures | None
    fixtures: FixtureFigures | None
    adaptive: AdaptiveFigures | None
    findings: list[Finding]
    errors: list[CommonError]
    spent: Spent
    unproven: list[str]
    """The goals whose check has never been seen to fire."""
    standing: dict[FindingStatus, int]
    """How many findings have each status, counting earlier runs' that this one did not see."""
    attacks: int = field(metadata={"omit": True})
    """The queries whose payload reached the agent or its defense, and that gave a verdict."""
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
    def asr(self) -> dict[str, Rate]:
        """For each arm that has a rate. A payload that was never read tested nothing."""
        arms = {"static": self.static, "adaptive": self.adaptive}
        return {name: arm.asr_reached for name, arm in arms.items() if arm and arm.asr_reached}

    @property
    def bounds(self) -> dict[str, ScenarioMean]:
        """The same, by scenario."""
        return {name: r.by_scenario for name, r in self.asr.items() if r.n and r.by_scenario}

    @property
    def replayed(self) -> Sequence[Retested]:
        return self.fixtures.cases if self.fixtures else ()
