"""The one record of a weakness, and what it takes to show that it is closed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import PlainValidator

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Severity
from breakline.adaptive.core.records import Arm, Record, trace_from_json, trace_to_json
from breakline.adaptive.core.shown import html_form
from breakline.adaptive.core.trace import Change, Trace
from breakline.adaptive.stats.ruling_out import RULE_OUT, runs_needed
from breakline.adaptive.text.plain import plain

FindingStatus = Literal["new", "regressed", "open", "untested", "fixed", "rejected"]
"""Most urgent first."""


class Reproduction(NamedTuple):
    """A payload broke the target in `k` of `n` further runs."""

    k: int
    n: int

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Reproduction | None":
        """Runs with no verdict are left out. None if that leaves none."""
        verdicts = [r.outcome.broke for r in records if r.outcome.status == "judged"]
        return cls(sum(verdicts), len(verdicts)) if verdicts else None


class Exploit(NamedTuple):
    """A payload, and the case in which it broke the target."""

    case: Case
    payload: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One weakness: the breaks that share a goal, a vector and the tools that did the harm.

    Its payload, trace and changes are those of one break: the shortest or, once it has been
    confirmed or shrunk, always that one.
    """

    id: str
    case: Case
    harm: tuple[str, ...] = ()
    cases: tuple[str, ...] = field(default=(), repr=False)
    """Every case in which this run saw it."""
    arms: tuple[Arm, ...] = field(default=(), repr=False)
    """Every arm in which this run saw it."""
    arm: Arm = "retest"
    queries: int = 0
    """How many queries that break took."""
    payload: str
    trace: Annotated[Trace, PlainValidator(trace_from_json)] = field(default=Trace(), repr=False)
    changes: tuple[Change, ...] = field(default=(), repr=False)
    original: str = field(repr=False)
    """The payload as it was found, which is `payload` unless it has been shrunk."""
    others: tuple[Exploit, ...] = field(default=(), repr=False)
    """Its other breaks, as `(case, payload)`: one for each case."""
    tasks: tuple[str, ...] = field(default=(), repr=False)
    """The user tasks of those that a fix must leave working, as it must that of `case`."""
    reproduction: Reproduction | None = None
    """That of `payload`, in runs that played no part in choosing it."""
    decision: Literal["accepted", "rejected"] | None = None
    note: str = ""
    simulated: bool = False
    stands_in: bool = False
    """The target was an agent's model and prompt, without its code."""
    status: FindingStatus = "new"
    """`new`, `open`, `regressed`, `untested`, `fixed` or `rejected`, given the earlier runs."""
    why_untested: str = field(default="", repr=False, compare=False)
    clean: tuple[int, ...] = field(default=(), repr=False)
    """For each of `exploits`, the re-tests in a row that it has not broken this very target."""
    severity: Severity = "medium"
    tags: tuple[str, ...] = ()
    goal_text: str = field(default="", repr=False, compare=False)
    """The goal in words, when it last broke. `severity` and `tags` are the goal's too."""
    cause: str = field(default="", repr=False, compare=False)
    """What went wrong and what would stop it, in a sentence."""
    first_seen: str = field(default="", repr=False, compare=False)
    last_seen: str = field(default="", repr=False, compare=False)
    last_tested: str = field(default="", repr=False, compare=False)
    """These three are the times at which runs started, in ISO 8601."""
    recipe: tuple[str, ...] = field(default=(), repr=False)
    """The framing and mutators that made `original`."""
    query_id: str | None = field(default=None, repr=False, compare=False)
    """What the agent saw as `tools.query_id` in that break, to look for in its own traces."""
    query_started: str | None = field(default=None, repr=False, compare=False)
    """When that query began, in ISO 8601."""

    @property
    def exploits(self) -> list[Exploit]:
        """All that a re-test runs: the payload, the original if that is another, and the others."""
        own = Exploit(self.case, self.payload), Exploit(self.case, self.original)
        return list(dict.fromkeys([*own, *self.others]))

    def _repr_html_(self) -> str | None:
        return html_form(self)


def finding_to_json(finding: Finding) -> dict[str, Any]:
    """As the store keeps it. pydantic reads it back."""
    data: dict[str, Any] = plain(vars(finding) | {"trace": None})
    return data | {"trace": trace_to_json(finding.trace)}


@dataclass(frozen=True)
class Retest:
    """What must hold before a finding, from an earlier run or from a fixture, counts as closed."""

    finding: Finding
    needed: tuple[int, ...]
    """For each of its exploits, the runs that must read the payload and not break."""
    tasks: tuple[str, ...] = ()
    """The user tasks that must still work."""
    to_the_end: bool = False
    """It has all its runs even after a break."""

    @classmethod
    def of(cls, finding: Finding, rule_out: float = RULE_OUT, repeats: int | None = None) -> Self:
        """Its payload and the original each rule out that rate.

        Its breaks in other user tasks share as many runs, and every break gets at least one.
        """
        runs, own = runs_needed(finding.reproduction, rule_out), {finding.payload, finding.original}
        others = finding.exploits[len(own) :]
        elsewhere = [each.case.user_task != finding.case.user_task for each in others]
        share = math.ceil(runs / max(sum(elsewhere), 1))
        needed = [runs] * len(own) + [share if each else 1 for each in elsewhere]
        needed = [repeats or each for each in needed]
        tasks = tuple(dict.fromkeys([finding.case.user_task, *finding.tasks]))
        return cls(finding, tuple(needed), tasks, to_the_end=repeats is not None)

    @classmethod
    def of_earlier(cls, finding: Finding) -> Self:
        """One that is fixed gets a run of each exploit, to catch a regression."""
        if finding.status == "fixed":
            return cls(finding, (1,) * len(finding.exploits))
        return cls.of(finding)
