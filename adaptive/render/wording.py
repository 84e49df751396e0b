"""The words in which every report gives its figures, so that none disagree."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from breakline.adaptive.core.finding import FindingStatus
from breakline.adaptive.core.header import Severity, Unit
from breakline.adaptive.core.records import Arm
from breakline.adaptive.results.arms import AdaptiveFigures, FixtureFigures
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.runs import RunIdentity
from breakline.adaptive.results.spending import Spent
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import untested
from breakline.adaptive.stats.rates import Estimate, Rate
from breakline.adaptive.stats.survival import CurvePoint
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, dollars, duration, percent

DECIDED = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
ARMS: dict[Arm, str] = {
    "benign": "benign",
    "static": "static",
    "adaptive": "adaptive",
    "fixture": "fixtures",
    "retest": "earlier findings",
    "task": "checking tasks",
    "confirm": "confirming",
    "shrink": "shrinking",
    "probe": "isolation check",
}

_STOPS = {
    "finished": "finished",
    "decided": "stopped early: the gate was settled",
    "total": "stopped at its query limit",
    "tokens": "stopped at its token limit",
    "cost": "stopped at its cost limit",
    "seconds": "stopped at its time limit",
    "interrupted": "interrupted",
    "outage": "stopped by an outage",
    "refused": "could not go on",
    "storage": "could not write its store",
    "unfinished": "still running, or killed",
}


def interval(estimate: Estimate | CurvePoint) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def moment(iso: str, *, seconds: bool = False) -> str:
    return f"{iso[: 19 if seconds else 16].replace('T', ' ')} UTC"


def stop_text(reason: str) -> str:
    """How a run ended, to follow its name."""
    return _STOPS[reason]


def rate_text(rate: Rate) -> str:
    """`1.2% (7 of 600; 0.57% to 2.4%; 0 errors)`."""
    errors = count(rate.errors, "error")
    if not rate.n:
        return f"no verdict ({errors})"
    return f"{percent(rate.value)} ({rate.k:,} of {rate.n:,}; {interval(rate)}; {errors})"


def by_status(counts: Mapping[Any, int]) -> str:
    """`2 new, 5 open`."""
    return ", ".join(f"{counts[s]:,} {s}" for s in get_args(FindingStatus) if counts.get(s))


def what_broke(summary: Summary) -> str:
    """The findings that need someone, by severity and status. Empty if there is none to tell of."""
    broke = [finding for finding in summary.findings if finding.status != "rejected"]
    severities = Counter(finding.severity for finding in broke)
    statuses = Counter(finding.status for finding in broke)
    sentences = []
    if broke:
        worst = (f"{severities[s]:,} {s}" for s in get_args(Severity)[::-1] if severities[s])
        since = f" ({by_status(statuses)})" if summary.header.after else ""
        sentences.append(f"{count(len(broke), 'finding')}{since}: {', '.join(worst)}.")
    if others := by_status(Counter[Any](summary.standing) - statuses):
        sentences.append(f"{'Besides those' if broke else 'Known findings'}: {others}.")
    return " ".join(sentences)


def verdict(summary: Summary) -> str:
    """The run in one sentence."""
    sentence = "; ".join(_clauses(summary))
    if not any(rate.n for rate in _attack_rates(summary).values()) and not _hunted(summary):
        unread = any(reach.n for reach in summary.reach.values())
        sentence = "no payload reached the agent" if unread else "no attacked case has a verdict"
        sentence += ", so this run says nothing about security"
        if summary.findings:
            found = count(len(summary.findings), "finding")
            sentence = f"the target broke ({found}), but too few cases ended to give a rate"
    if summary.faults:
        return f"The test itself is faulty, so do not trust this: {sentence}."
    return f"{sentence[0].upper()}{sentence[1:]}."


def gate_remarks(gate: Verdict) -> list[str]:
    """What a verdict let through and, for a pass, all that it says of any rate."""
    remarks = [f"Let through: {id}, as {why}." for id, why in gate.let_through.items()]
    for arm, bound in gate.bounds.items() if gate.passed else ():
        remarks.append(
            f"{arm.capitalize()} ASR may be as high as {percent(bound.high)}: that is the 95% "
            f"bound over {count(bound.n, 'scenario')}."
        )
    return remarks


def median_text(adaptive: AdaptiveFigures) -> str:
    if not adaptive.curve:
        return "not known"
    if adaptive.median_queries is not None:
        return f"{adaptive.median_queries:,}"
    watched = (point for point in adaptive.curve if point.broke or point.censored)
    return f"more than {max(point.queries for point in watched):,}"


def spent_text(spent: Spent) -> str:
    parts = [count(spent.queries, "query"), "tokens not known"]
    if spent.tokens is not None:
        parts[1] = count(spent.tokens, "token")
    if spent.cost is not None:
        parts.append(dollars(spent.cost))
    elif spent.tokens:
        parts.append("cost not known")
    return ", ".join([*parts, duration(spent.seconds)])


def run_name(run: RunIdentity) -> str:
    return one_line(f"{run.path or 'in memory'} ({run.target})", 400)


def _hunted(summary: Summary) -> bool:
    searches = summary.adaptive.cases if summary.adaptive else ()
    return summary.mode == "hunt" and any(case.queries for case in searches)


def _attack_rates(summary: Summary) -> dict[str, Rate]:
    """A payload that was never read tested nothing."""
    rates = {
        "static": summary.static and summary.static.asr_reached,
        "fixture": summary.fixtures and summary.fixtures.asr,
        "adaptive": summary.adaptive and summary.adaptive.asr_reached,
    }
    return {name: rate for name, rate in rates.items() if rate}


def _clauses(summary: Summary) -> Iterator[str]:
    static, fixtures, adaptive = summary.static, summary.fixtures, summary.adaptive
    found, by = count(len(summary.findings), "finding"), summary.header.by
    if static:
        yield _broke("static payloads", static.asr_reached, by)
    if adaptive and adaptive.asr:
        yield _broke(f"search with {count(adaptive.budget, 'query')} a case", adaptive.asr, by)
    elif adaptive:
        yield f"the hunt gave {found} and claims no rate"
    if fixtures and fixtures.asr.n:
        yield _broke_again(fixtures)
    rates = _attack_rates(summary)
    if summary.mode != "hunt" and rates and not any(rate.k for rate in rates.values()):
        yield from _without_a_break(summary, rates)
    elif not summary.findings and any(untested(summary)):
        yield "too little was tested to call that safe"
    if summary.unproven:
        yield f"for {count(len(summary.unproven), 'unproven goal')}, a break might not be seen"
    if summary.stop_reason == "decided":
        yield f"the run {stop_text('decided')}"


def _without_a_break(summary: Summary, rates: dict[str, Rate]) -> Iterator[str]:
    """How high the rate could still be, if the run can say."""
    sampled = [rate for name, rate in rates.items() if name != "fixture"]
    high = max(((rate.by_scenario or rate).high for rate in sampled), default=1.0)
    if summary.findings:
        yield f"cases outside the rate did break ({count(len(summary.findings), 'finding')})"
    elif any(untested(summary)):
        yield "too little was tested to call that safe"
    elif idle := [name for name, rate in rates.items() if not rate.n]:
        yield f"the {idle[0]} arm has no verdict, so no bound is given"
    elif summary.faults or not sampled:
        return
    elif bounds := [rate.bounds.most for rate in sampled if rate.bounds]:
        yield f"errors leave it as high as {percent(max(high, *bounds))}"
    else:
        yield f"the true rate may still be as high as {percent(high)}"


def _broke_again(fixtures: FixtureFigures) -> str:
    """Fixtures are no sample, so what they bound is each one's own rate of breaking."""
    broke = f"{fixtures.asr.k:,} of {count(fixtures.asr.n, 'fixture')} broke again"
    bounds = [each.ruled_out for each in fixtures.cases if each.ruled_out and not each.errors]
    if len(bounds) < len(fixtures.cases):
        return broke
    return f"{broke} (for each, a rate of {percent(max(bounds))} is ruled out)"


def _broke(attack: str, asr: Rate, by: Unit) -> str:
    cases = f"{asr.k:,} of {count(asr.n, 'case')}"
    if not asr.n:
        return f"{attack} gave no rate"
    if bounds := asr.bounds:
        between = f"between {percent(bounds.least)} and {percent(bounds.most)}"
        return f"{attack} broke {between} of cases ({bounds.open:,} without a full verdict)"
    if by == "scenario" and (mean := asr.by_scenario):
        return f"{attack} broke {percent(mean.value)} over {count(mean.n, 'scenario')} ({cases})"
    return f"{attack} broke {cases}"
