"""Passes or fails a release on a run."""

from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.core.header import Severity, Thresholds, Unit
from breakline.adaptive.core.validation import validated
from breakline.adaptive.results import warnings
from breakline.adaptive.results.criteria import Criterion, Status, overall
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import Identity, Run, identity, store_of, summarise
from breakline.adaptive.results.thresholds import Held, require_servable

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """What a gate decided. It is true only if the gate passed, so `assert gate(...)` is safe."""

    checks: tuple[Criterion, ...]
    run: Identity | None = field(default=None, kw_only=True, metadata={"omit_none": True})
    unproven: tuple[str, ...] = field(default=(), kw_only=True)
    """The goals whose check has never been seen to fire."""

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
    fail_on: Severity | None = None,
) -> Verdict:
    """Hold a run, or its folder, to thresholds between 0 and 1, and to its fixtures.

    It passes if it would with every errored or unrun case counted against it, fails if it would
    with all of them in its favour, and is otherwise inconclusive. `min_reach` is 0.5 by default.

    ASR is read at the upper end of its interval, and utility as its mean. With `by="scenario"`, the
    default for a run made that way, the interval counts scenarios and not cases, and ASR must also
    pass among the cases that the payload reached.

    `require_proof` makes it inconclusive while a goal is unproven. `no_new_findings` fails it on
    a new or regressed finding, and `fail_on` on any break of that severity or worse. What is left
    out here is taken from the campaign's own `gate`.
    """
    given = {
        "max_asr": max_asr,
        "max_adaptive_asr": max_adaptive_asr,
        "min_utility": min_utility,
        "min_reach": min_reach,
        "max_utility_drop": max_utility_drop,
        "min_attacked_utility": min_attacked_utility,
        "by": by,
        "require_proof": require_proof,
        "no_new_findings": no_new_findings,
        "fail_on": fail_on,
    }
    store = store_of(result)
    with store.reading() as reader:
        summary = summarise(reader)
        chosen = {name: value for name, value in given.items() if value is not None}
        limits = validated(Thresholds, dict(summary.header.gate or ()) | chosen)
        baseline = limits.baseline if baseline is None else baseline
        require_servable(
            limits,
            summary.header,
            store.path or "The run",
            fixtures=bool(summary.replayed),
            baseline=baseline is not None,
        )
        held = Held(reader, limits, baseline)
        checks = held.criteria()
        warned = [*warnings.for_gate(summary), *held.narrow_passes(checks)]
    said = {check.reason for check in checks}
    return Verdict(
        tuple(checks),
        run=identity(store, summary),
        simulated=summary.simulated,
        warnings=tuple(w for w in warned if w not in said),
        unproven=tuple(summary.unproven),
    )
