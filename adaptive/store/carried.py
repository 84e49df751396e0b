"""What a run takes over from the one before it. It grows with the suite, and not with time."""

from typing import Any, Literal

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Stored
from breakline.adaptive.core.trace import Change
from breakline.adaptive.search import Experience
from breakline.adaptive.store.notes import Note, Review

Status = Literal["new", "regressed", "open", "untested", "fixed", "rejected"]
"""Of a finding, most urgent first."""
Cell = tuple[str, str]
"""A goal and a vector."""


class KnownFinding(Stored):
    """A finding as it stood when the earlier run ended."""

    case: Case
    harm: tuple[str, ...]
    payload: str
    original: str
    recipe: tuple[str, ...]
    trace: dict[str, Any]
    changes: tuple[Change, ...]
    query_id: str | None
    query_started: str | None = None
    reproduction: tuple[int, int] | None
    first_seen: str
    last_seen: str
    last_tested: str
    """These three are the times at which runs started."""
    fixed: bool
    clean: tuple[int, ...]
    """For each of `payloads`, the re-tests in a row that it has not broken this very target."""
    needed: int
    """How many of those rule it out."""

    @property
    def payloads(self) -> list[str]:
        return list(dict.fromkeys([self.payload, self.original]))


class Standing(Stored):
    """How many findings had each status when a run ended."""

    started: str
    findings: dict[Status, int]


class Carried(Stored):
    findings: dict[str, KnownFinding] = {}
    reviews: dict[str, Review] = {}
    coverage: dict[str, dict[str, int]] = {}
    """Search queries so far, by scenario and then by template."""
    reached: list[Cell] = []
    searched: list[Cell] = []
    """Where any payload, and where a search, has reached the target since it last changed."""
    experience: dict[str, Experience] = {}
    standings: list[Standing] = []
    """Of the latest runs, oldest first."""

    def queries(self, case: Case) -> tuple[int, int]:
        """What its scenario has had, and what the case itself has."""
        by_template = self.coverage.get(case.scenario, {})
        return sum(by_template.values()), by_template.get(case.template, 0)


CARRIED = Note("run", Carried, "carried")
