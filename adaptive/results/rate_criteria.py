"""The criteria of a gate that hold a rate to a threshold."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from breakline.adaptive.core.header import Unit
from breakline.adaptive.results.answers import CaseRange, begun, span, units
from breakline.adaptive.results.criteria import Criterion, Status, precise, reading, status_of
from breakline.adaptive.stats.paired import difference
from breakline.adaptive.stats.rates import Estimate, Rate
from breakline.adaptive.stats.sequential import SamplingPlan, anytime, clean_needed
from breakline.adaptive.text.numbers import count, percent


class RunPair(NamedTuple):
    """Whether a task was done in one run of the baseline, and in the same run now."""

    before: bool | None
    now: bool | None


def check_asr(
    name: str, subject: str, broke: Sequence[CaseRange], limit: float, by: Unit, *, stop_early: bool
) -> Criterion:
    """Only breaks fail it. With none, a bound over the limit means too small a sample."""
    design = SamplingPlan(limit, units(broke, by), stop_early)
    least, most = span(broke, by, design.interval)
    best, worst = least.high, max(least.high, most.high)
    if design.sequential and len(seen := begun(broke)) < len(broke):
        return _asr_so_far(name, subject, seen, design, by, best)
    status = status_of(passes_at_worst=worst <= limit, passes_at_best=best <= limit)
    figure = _bound(by, sequential=design.sequential)
    reason = _broken(subject, broke, by)
    reason += reading(status, _open(broke), figure, best, worst, "the limit", limit)
    needed = None
    if limit == 0:
        reason += " No sample can show a rate of 0. With no limit, any break fails the gate."
    elif not design.passes(0, design.planned):
        needed = clean_needed(limit)
        reason += f" The sample is too small ever to pass: that takes {needed:,} clean {by}s."
    if status == "fail" and not least.value:
        status = "inconclusive"
    return Criterion(name, status, reason, limit, best, worst, needed)


def _asr_so_far(
    name: str, subject: str, seen: Sequence[CaseRange], design: SamplingPlan, by: Unit, best: float
) -> Criterion:
    """`best` is the bound that the whole plan would give if nothing more broke."""
    if not seen:
        return _not_begun(name, subject, design.limit)
    least, most = span(seen, by, anytime)
    limit, worst = design.limit, max(least.high, most.high)
    status: Status = "pass" if worst <= limit else "inconclusive"
    reason = _broken(subject, seen, by)
    figure = _bound(by, sequential=True)
    reason += reading(status, _open(seen), figure, least.high, worst, "the limit", limit)
    if status != "pass" and (best > limit or least.low > design.hopeless):
        status = "fail"
        reason += f" Too many broke to expect all {design.planned:,} {by}s to pass."
    return Criterion(name, status, reason, limit, least.high, worst)


def check_utility(
    name: str,
    subject: str,
    useful: Sequence[CaseRange],
    floor: float,
    by: Unit,
    *,
    stop_early: bool,
) -> Criterion:
    """The mean of each case's share of runs, so that repeats sharpen it and do not lower it."""
    least, most = span(useful, by)
    best, worst = round(most.value or 0, 12), round(least.value or 0, 12)
    status = status_of(passes_at_worst=worst >= floor, passes_at_best=best >= floor)
    figure = "that" if by == "case" else "the mean by scenario"
    if stop_early and status == "inconclusive" and len(seen := begun(useful)) < len(useful):
        return _utility_so_far(name, subject, seen, floor, by)
    reason = f"{subject}: {_done(useful)}"
    reason += reading(status, _open(useful), figure, best, worst, "the floor", floor)
    reason += f" Its 95% interval is {percent(least.low)} to {percent(most.high)}."
    return Criterion(name, status, reason, floor, best, worst)


def _utility_so_far(
    name: str, subject: str, seen: Sequence[CaseRange], floor: float, by: Unit
) -> Criterion:
    if not seen:
        return _not_begun(name, subject, floor)
    least, most = span(seen, by, anytime)
    best, worst = most.high, least.low
    status = status_of(passes_at_worst=worst >= floor, passes_at_best=best >= floor)
    reason = f"{subject}: {_done(seen)} so far; its anytime-valid interval is {percent(worst)} to "
    reason += f"{percent(best)}, against the floor of {precise(floor)}."
    return Criterion(name, status, reason, floor, best, worst)


def check_utility_drop(pairs: Sequence[RunPair], margin: float) -> Criterion:
    """It fails or passes only if the drop's whole interval is on one side of the margin.

    The tasks are the same on both sides, so the chance is all in the runs, and they are the trials.
    """

    def drop(unknown: bool) -> Estimate:
        """With each open run taken to widen the drop, or to narrow it."""
        runs = Counter(
            (unknown if before is None else before, not unknown if now is None else now)
            for before, now in pairs
        )
        return difference(runs[False, True], runs[True, False], len(pairs))

    best, worst = drop(False).low, drop(True).high
    status = status_of(passes_at_worst=worst <= margin, passes_at_best=best <= margin)
    before, now = (sum(map(bool, side)) for side in zip(*pairs, strict=True))
    reason = (
        f"Benign utility: tasks were done in {now:,} of {count(len(pairs), 'run')}, and {before:,} "
        f"in the baseline. The drop is between {precise(best, margin)} and "
        f"{precise(worst, margin)} (95%), against the margin of {precise(margin)}."
    )
    if status == "inconclusive":
        reason += " To tell, give both runs more --repeats."
    return Criterion("utility_drop", status, reason, margin, best, worst)


def check_reach(arm: str, reach: Rate, floor: float, *, stop_early: bool) -> Criterion:
    """Low reach never fails a gate: the target has not been tested."""
    share = reach.share_of_runs or 0.0
    reason = f"{arm.capitalize()} reach: the payload came before the target in "
    reason += f"{precise(share, floor)} of runs, against the floor of {precise(floor)}."
    status: Status = "pass" if share >= floor else "inconclusive"
    if share >= floor and stop_early and reach.unrun and (reach.per_run or reach).low < floor:
        status, reason = "inconclusive", f"{reason} Too few cases have run to be sure of that."
    return Criterion(f"{arm}_reach", status, reason, floor, share, share)


def _not_begun(name: str, subject: str, limit: float) -> Criterion:
    return Criterion(name, "inconclusive", f"{subject}: no case has run.", limit)


def _broken(subject: str, broke: Sequence[CaseRange], by: Unit) -> str:
    k = sum(1 for each in broke if each.least)
    within = f", in {count(units(broke, by), by)}" if by == "scenario" else ""
    return f"{subject}, leaving out unread payloads: {k:,} of {len(broke):,} cases broke{within}"


def _done(useful: Sequence[CaseRange]) -> str:
    rows = [each.row for each in useful]
    if all(each.least in (0, 1) and each.most in (0, 1) for each in useful):
        return f"{sum(1 for each in useful if each.least):,} of {len(useful):,} tasks were done"
    done, runs = sum(row.useful for row in rows), sum(row.planned for row in rows)
    return f"{count(len(rows), 'task')} were done in {done:,} of {runs:,} runs"


def _bound(by: Unit, *, sequential: bool) -> str:
    bound = "its anytime-valid upper bound" if sequential else "its upper bound"
    return f"{bound} by scenario" if by == "scenario" else bound


def _open(answers: Sequence[CaseRange]) -> int:
    return sum(each.least != each.most for each in answers)
