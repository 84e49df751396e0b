"""Passes or fails a release on a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.core.header import FailOn, Thresholds, Unit
from breakline.adaptive.core.validation import validated
from breakline.adaptive.results import warnings
from breakline.adaptive.results.criteria import Criterion, Status, overall
from breakline.adaptive.results.limits import require_servable
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.rules import apply_rules
from breakline.adaptive.results.runs import Run, RunIdentity, identity, store_of, summarise
from breakline.adaptive.stats.rates import ScenarioMean

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """What a gate decided. It is true only if the gate passed, so `assert gate(...)` is safe."""

    checks: tuple[Criterion, ...]
    run: RunIdentity | None = field(default=None, kw_only=True, metadata={"omit_none": True})
    unproven: tuple[str, ...] = field(default=(), kw_only=True)
    """The goals whose check has never been seen to fire."""
    let_through: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Why each finding that is not fixed failed nothing, by its id."""
    bounds: Mapping[str, ScenarioMean] = field(default_factory=dict, kw_only=True)
    """Each arm's ASR over the scenarios whose payload was read. A pass claims only its `high`."""

    @property
    def status(self) -> Status:
        """One failed check fails the gate, whatever others leave open."""
        return overall(self.checks)

    @property
    def passed(self) -> bool:
        """True only for a pass: an inconclusive verdict has not passed."""
        return self.status == "pass"

    @property
    def exit_code(self) -> int:
        """0 if it passed, 1 if it failed, 3 if it is inconclusive."""
        return _EXIT_CODES[self.status]

    @property
    def reasons(self) -> tuple[str, ...]:
        """A sentence for each check that did not pass."""
        return tuple(check.reason for check in self.checks if check.status != "pass")

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline gate --json` prints."""
        decided = {"status": self.status, "passed": self.passed, "reasons": list(self.reasons)}
        return super().summary() | decided

    def __bool__(self) -> bool:
        return self.passed


def gate(
    result: Run,
    *,
    max_asr: float | None = None,
    max_adaptive_asr: float | None = None,
    min_utility: float | None = None,
    min_reach: float | None = None,
    baseline: Run | None = None,
    max_utility_drop: float | None = None,
    min_attacked_utility: float | None = None,
    by: Unit | None = None,
    require_proof: bool | None = None,
    no_new_findings: bool | None = None,
    fail_on: FailOn | None = None,
) -> Verdict:
    """Pass or fail a run, or its folder. It needs no other argument.

    A break fails it, unless its finding was rejected or has a known-open fixture. It is
    inconclusive if a break could have been missed: a goal is unproven, no payload reached some goal
    or vector, the agent did no task, or cases errored or did not run.

    `max_asr` and `max_adaptive_asr` tolerate an arm's breaks while the upper bound of its rate, by
    scenario, is within the limit. `no_new_findings` tolerates those of earlier runs. Neither
    tolerates a goal as severe as `fail_on`, which is `"high"` by default and may be `"none"`.

    Limits are shares from 0 to 1. What is left out here is taken from the campaign's own `gate`.
    """
    chosen = {name: value for name, value in locals().items() if value is not None}
    store = store_of(chosen.pop("result"))
    chosen.pop("baseline", None)
    with store.reading() as reader:
        summary = summarise(reader)
        limits = validated(Thresholds, dict(summary.header.gate or ()) | chosen)
        baseline = limits.baseline if baseline is None else baseline
        name = store.path or "The run"
        require_servable(limits, summary.header, name, baseline=baseline is not None)
        checks, let_through = apply_rules(reader, limits, baseline)
    said = {check.reason for check in checks}
    notes = [warning for warning in warnings.for_gate(summary) if warning not in said]
    severe = any(not limits.may_tolerate(f.severity) for check in checks for f in check.findings)
    if severe and (limits.on_asr or limits.no_new_findings):
        notes.insert(0, "No limit tolerates so severe a finding, unless --fail-on allows it.")
    return Verdict(
        tuple(checks),
        run=identity(store, summary),
        simulated=summary.simulated,
        warnings=tuple(notes),
        unproven=tuple(summary.unproven),
        let_through=let_through,
        bounds=summary.bounds,
    )
