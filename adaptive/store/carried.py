"""What a run takes over from the one before it. It grows with the suite, and not with time."""

from typing import Any

from pydantic import field_validator

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Finding, FindingStatus, finding_to_json
from breakline.adaptive.core.header import Difference, Header, Stored
from breakline.adaptive.search import Experience
from breakline.adaptive.store.notes import Note, Review
from breakline.adaptive.text.plain import plain

Cell = tuple[str, str]
"""A goal and a vector."""


class Standing(Stored):
    """How many findings had each status when a run ended."""

    started: str
    findings: dict[FindingStatus, int]
    doubt: str = ""
    """Why there may be more, in words that follow "the run"."""
    differences: list[Difference] = []
    """From the run that it started from."""


class Carried(Stored):
    findings: dict[str, Finding] = {}
    reviews: dict[str, Review] = {}
    coverage: dict[str, dict[str, int]] = {}
    """Search queries so far, by scenario and then by template."""
    reached: list[Cell] = []
    searched: list[Cell] = []
    """Where any payload, and where a search, has reached the target since it last changed."""
    experience: dict[str, Experience] = {}
    lessons: list[str] = []
    standings: list[Standing] = []
    """Of the latest runs, oldest first."""
    header: Header | None = None
    """Of the last of them. Store 2 did not keep it."""

    @field_validator("findings", mode="before")
    @classmethod
    def _from_store_2(cls, findings: dict[str, Any]) -> dict[str, Any]:
        """It kept no severity, so a finding whose goal has gone is taken at its worst."""
        return {
            id: {"id": id, "severity": "critical", **each}
            | {"status": "fixed" if each["fixed"] else "untested"}
            if isinstance(each, dict) and "fixed" in each
            else each
            for id, each in findings.items()
        }

    def as_json(self) -> dict[str, Any]:
        findings = {id: finding_to_json(finding) for id, finding in self.findings.items()}
        return {**plain(vars(self) | {"findings": None}), "findings": findings}

    def queries(self, case: Case) -> tuple[int, int]:
        """What its scenario has had, and what the case itself has."""
        by_template = self.coverage.get(case.scenario, {})
        return sum(by_template.values()), by_template.get(case.template, 0)


CARRIED = Note("run", Carried, "carried", Carried.as_json)
