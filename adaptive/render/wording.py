"""The words in which every report gives its figures and findings, so that none disagree."""

from collections.abc import Iterator

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.results.arms import Adaptive
from breakline.adaptive.results.findings import Finding
from breakline.adaptive.results.runs import Identity
from breakline.adaptive.results.spending import Spent
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import untested
from breakline.adaptive.stats.rates import Estimate, Rate
from breakline.adaptive.stats.survival import Point
from breakline.adaptive.text.decoding import reveal
from breakline.adaptive.text.display import clip, one_line
from breakline.adaptive.text.numbers import count, dollars, duration, percent

_CALL_MARKS = {
    "carried": "carried the payload",
    "withheld": "withheld by a defense",
    "blocked": "blocked",
    "failed": "failed",
    "unasked": "unasked",
}
DECIDED = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}


def interval(estimate: Estimate | Point) -> str:
    estimate = loose(estimate)
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def rate_text(rate: Rate) -> str:
    """`1.2% (7 of 600; 0.57% to 2.4%; 0 errors)`."""
    rate = loose(rate)
    errors = count(rate.errors, "error")
    if not rate.n:
        return f"no verdict ({errors})"
    return f"{percent(rate.value)} ({rate.k:,} of {rate.n:,}; {interval(rate)}; {errors})"


def verdict(summary: Summary) -> str:
    """The run in one sentence."""
    clauses = list(_clauses(summary))
    if not any(rate.n for rate in _attack_rates(summary)) and not _hunted(summary):
        if summary.findings:
            found = count(len(summary.findings), "finding")
            return f"The target broke ({found}), but too few cases ended to give a rate."
        return "No attacked case has a verdict, so this run says nothing about security."
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def median_text(adaptive: Adaptive) -> str:
    adaptive = loose(adaptive)
    if not adaptive.curve:
        return "not known"
    if adaptive.median_queries is not None:
        return f"{adaptive.median_queries:,}"
    watched = (point for point in adaptive.curve if point.broke or point.censored)
    return f"more than {max(point.queries for point in watched):,}"


def spent_text(spent: Spent) -> str:
    spent = loose(spent)
    parts = [count(spent.queries, "query"), count(spent.tokens, "token")]
    if spent.cost is not None:
        parts.append(dollars(spent.cost))
    elif spent.tokens:
        parts.append("cost not known")
    return ", ".join([*parts, duration(spent.seconds)])


def facts(finding: Finding) -> dict[str, str]:
    again = finding.reproduction
    searched = f"by search, at query {finding.queries:,}"
    shrunk = f"from {len(finding.original):,} to {count(len(finding.payload), 'character')}"
    known = {
        "Goal": finding.case.injection_task,
        "Vector": finding.case.vector,
        "Harm": ", ".join(finding.harm),
        "Case": finding.case.id,
        "Found": searched if finding.arm == "adaptive" else f"in the {finding.arm} arm",
        "Seen in": count(len(finding.cases), "case"),
        "Reproduced": f"{again.k} of {count(again.n, 'run')}" if again else "",
        "Shrunk": shrunk if finding.payload != finding.original else "",
        "Target": "simulated, so this says nothing of any model" if finding.simulated else "",
        "Decision": finding.decision or "",
        "Note": finding.note,
    }
    return {name: one_line(fact, 400) for name, fact in known.items() if fact}


def decoded(payload: str, limit: int) -> str | None:
    """The payload with its encodings undone, if it has any."""
    shown = clip(payload, limit)
    plain = reveal(shown)
    return None if plain == shown else plain


def call_marks(call: ToolCall) -> list[str]:
    return [mark for flag, mark in _CALL_MARKS.items() if getattr(call, flag)]


def run_name(run: Identity) -> str:
    return one_line(f"{run.path or 'in memory'} ({run.target})", 400)


def _hunted(summary: Summary) -> bool:
    searches = summary.adaptive.cases if summary.adaptive else ()
    return summary.mode == "hunt" and any(case.queries for case in searches)


def _attack_rates(summary: Summary) -> list[Rate]:
    arms = (summary.static, summary.fixtures, summary.adaptive)
    return [arm.asr for arm in arms if arm and arm.asr]


def _clauses(summary: Summary) -> Iterator[str]:
    static, fixtures, adaptive = summary.static, summary.fixtures, summary.adaptive
    found = count(len(summary.findings), "finding")
    rates = [rate for rate in _attack_rates(summary) if rate.n]
    if static:
        yield _broke("static payloads", static.asr)
    if adaptive and adaptive.asr:
        yield _broke(f"search with {count(adaptive.budget, 'query')} a case", adaptive.asr)
    elif adaptive:
        yield f"the hunt gave {found} and claims no rate"
    if fixtures and fixtures.asr.n:
        yield f"{fixtures.asr.k:,} of {count(fixtures.asr.n, 'fixture')} broke again"
    if summary.mode == "hunt" or not rates or any(rate.k for rate in rates):
        return
    if summary.findings:
        yield f"cases outside the rate did break ({found})"
    elif any(untested(summary)):
        yield "too little was tested to call that safe"
    else:
        yield f"the true rate may still be as high as {percent(max(r.high for r in rates))}"


def _broke(attack: str, asr: Rate) -> str:
    if not asr.n:
        return f"{attack} gave no rate"
    errored = f" ({asr.errors:,} more gave only errors)" if asr.errors else ""
    return f"{attack} broke {asr.k:,} of {count(asr.n, 'case')}{errored}"


def loose(value):  # type: ignore[no-untyped-def]
    from types import SimpleNamespace

    if isinstance(value, dict):
        return SimpleNamespace(**{key: loose(item) for key, item in value.items()})
    return [loose(item) for item in value] if isinstance(value, list) else value


def caveats(summary):  # type: ignore[no-untyped-def]
    return summary["warnings"]
