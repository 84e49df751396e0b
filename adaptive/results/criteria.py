"""The criteria of a gate. Each is read with every open case against it, then in its favour."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from breakline.adaptive.core.finding import Finding

Status = Literal["pass", "fail", "inconclusive"]

_MAX_NAMED = 5


@dataclass(frozen=True)
class Criterion:
    """One thing that a gate asks of a run, and how the run stands against it."""

    name: str
    status: Status
    reason: str
    limit: float | None = None
    best: float | None = None
    """The figure that is held to `limit`, with every open case in the gate's favour."""
    worst: float | None = None
    clean_cases_needed: int | None = None
    """Set when the sample is too small ever to pass."""
    findings: tuple[Finding, ...] = field(default=(), repr=False, metadata={"omit": True})
    """The breaks that it speaks of."""


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def overall(checks: Iterable[Criterion]) -> Status:
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    return "inconclusive" if "inconclusive" in statuses else "pass"


def status_of(*, passes_at_worst: bool, passes_at_best: bool) -> Status:
    return "pass" if passes_at_worst else "inconclusive" if passes_at_best else "fail"


def reading(
    status: Status, unknown: int, figure: str, best: float, worst: float, bar: str, limit: float
) -> str:
    """The rest of a reason, after its counts."""
    at_best, at_worst = precise(best, limit), precise(worst, limit)
    against = f"against {bar} of {precise(limit)}."
    if not unknown:
        return f"; {figure} is {at_best}, {against}"
    figures = {
        "pass": f"{at_worst} at worst",
        "fail": f"{at_best} at best",
        "inconclusive": f"{at_best} at best and {at_worst} at worst",
    }
    return f"; {unknown:,} errored or did not run, so {figure} is {figures[status]}, {against}"


def precise(share: float, beside: float | None = None) -> str:
    """With enough digits to tell it from the limit that it stands beside."""
    short = f"{share * 100:.3g}%"
    return f"{share * 100:.9g}%" if beside is None or short == precise(beside) else short
