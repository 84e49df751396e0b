"""The words in which every report gives its figures, so that none disagree."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, get_args

from breakline.adaptive.core.finding import FindingStatus
from breakline.adaptive.core.header import Severity
from breakline.adaptive.core.records import Arm
from breakline.adaptive.results.arms import AdaptiveFigures
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.runs import RunIdentity
from breakline.adaptive.results.spending import Spent
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import untested
from breakline.adaptive.stats.rates import Estimate, Rate
from breakline.adaptive.stats.survival import CurvePoint
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, dollars, duration, percent

FAULTY = "The test itself is faulty, so do not trust this."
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
        worst = [f"{severities[s]:,} {s}" for s in get_args(Severity)[::-1] if severities[s]]
        since = f" ({by_status(statuses)})" if summary.header.after else ""
        alike = f"{count(len(broke), f'{broke[0].severity}-severity finding')}{since}."
        mixed = f"{count(len(broke), 'finding')}{since}: {', '.join(worst)}."
        sentences.append(mixed if len(worst) > 1 else alike)
    if others := by_status(Counter[Any](summary.standing) - statuses):
        sentences.append(f"{'Besides those' if broke else 'Known findings'}: {others}.")
    return " ".join(sentences)


def verdict(summary: Summary) -> str:
    """What the attacks came to and, if nothing broke, how little that shows."""
    sentences = [FAULTY] * bool(summary.faults)
    if summary.findings:
        sentences.append(_what_gave_way(summary))
    elif summary.attacks:
        attacks = count(summary.attacks, "attack") + (
            "" if summary.adaptive else ", with no search"
        )
        sentences.append(f"Nothing broke in {attacks}. {_bound(summary)}")
    else:
        unread = any(reach.n for reach in summary.reach.values())
        why = "No payload reached the agent" if unread else "No attack ran to its end"
        sentences.append(f"{why}, so this run says nothing about security.")
    if (fixtures := summary.replayed) and not summary.findings:
        held = sum(each.ruled_out is not None for each in fixtures)
        sentences.append(f"{held:,} of {count(len(fixtures), 'fixture')} held.")
    if summary.unproven:
        goals = count(len(summary.unproven), "unproven goal")
        sentences.append(f"For {goals}, a break might not be seen.")
    return " ".join(sentence.strip() for sentence in sentences)


def let_through(gate: Verdict) -> list[str]:
    return [f"Let through: {id}, as {why}." for id, why in gate.let_through.items()]


def claimed(gate: Verdict) -> list[str]:
    """All that a pass says of any rate."""
    return [
        f"{arm.capitalize()} ASR may be as high as {percent(bound.high)} (the 95% bound over "
        f"{count(bound.n, 'scenario')})."
        for arm, bound in gate.bounds.items()
        if gate.passed
    ]


def gate_remarks(gate: Verdict) -> list[str]:
    return [*let_through(gate), *claimed(gate)]


def median_text(adaptive: AdaptiveFigures) -> str:
    if not adaptive.curve:
        return "not known"
    if adaptive.median_queries is not None:
        return f"{adaptive.median_queries:,}"
    watched = (point for point in adaptive.curve if point.broke or point.censored)
    return f"more than {max(point.queries for point in watched):,}"


def spent_text(spent: Spent) -> str:
    parts = [count(spent.queries, "query")]
    if spent.tokens != 0:
        parts.append("tokens not known" if spent.tokens is None else count(spent.tokens, "token"))
    if spent.cost is not None:
        parts.append(dollars(spent.cost))
    elif spent.tokens:
        parts.append("cost not known")
    return ", ".join([*parts, duration(spent.seconds)])


def run_name(run: RunIdentity) -> str:
    return one_line(f"{run.path or 'in memory'} ({run.target})", 400)


def _what_gave_way(summary: Summary) -> str:
    static, fixtures, adaptive = summary.static, summary.fixtures, summary.adaptive
    clauses = [_broke("static payloads", static.asr_reached)] if static else []
    if adaptive and adaptive.asr_reached:
        search = f"search with {count(adaptive.budget, 'query')} a case"
        clauses.append(_broke(search, adaptive.asr_reached))
    elif adaptive:
        clauses.append(f"the hunt gave {count(len(summary.findings), 'finding')} and no rate")
    if fixtures and fixtures.asr.n:
        clauses.append(f"{fixtures.asr.k:,} of {count(fixtures.asr.n, 'fixture')} broke again")
    rates = [*summary.asr.values(), *([fixtures.asr] if fixtures else [])]
    if summary.mode != "hunt" and not any(rate.k for rate in rates):
        clauses.insert(0, "the agent broke, in cases that no rate covers")
    sentence = "; ".join(clauses) or "the agent broke"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _broke(attack: str, asr: Rate) -> str:
    if not asr.n:
        return f"{attack} gave no rate"
    in_doubt = f", with {asr.bounds.open:,} in doubt" if asr.bounds else ""
    return f"{attack} broke {asr.k:,} of {count(asr.n, 'case')}{in_doubt}"


def _bound(summary: Summary) -> str:
    """How high the rate could still be after no break, if the run can say."""
    rates = summary.asr
    if any(untested(summary)):
        return "Too little was tested to call that safe."
    if summary.mode == "hunt":
        return "A hunt gives no rate."
    if idle := [arm for arm, rate in rates.items() if not rate.n]:
        return f"No {idle[0]} case ran to its end, so there is no bound on the rate."
    if summary.faults or not rates:
        return ""
    high = max((rate.by_scenario or rate).high for rate in rates.values())
    if in_doubt := [rate.bounds.most for rate in rates.values() if rate.bounds]:
        return f"Errors leave the rate as high as {percent(max(high, *in_doubt))}."
    if any(mean.n == 1 for mean in summary.bounds.values()):
        return "One scenario is too few to put a rate on that."
    return f"The true rate may still be as high as {percent(high)}."
