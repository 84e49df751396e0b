"""The words in which every report gives its figures, so that no two of them disagree."""

from collections.abc import Iterator, Mapping
from typing import Any

from breakline.adaptive.text.display import one_line

Summary = Mapping[str, Any]

SIMULATED = (
    "The target is simulated: these figures test defenses written in code, and say nothing of "
    "any model."
)
LOW_REACH = 0.5

_STOPS = {
    "total": "the limit of {total:,} queries (--max-queries) ended it",
    "tokens": "the limit of {tokens:,} tokens (--max-tokens) ended it",
    "cost": "the cost limit of ${cost:,g} (--max-cost) ended it",
    "seconds": "the time limit of {seconds:,g} seconds (--max-time) ended it",
    "interrupted": "it was interrupted",
    "outage": "an outage ended it",
    "refused": "it could not go on",
    "storage": "its store could not be written",
    "unfinished": "it is still running, or was killed",
}


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return "n/a"
    if round(share, 9) in (0, 1):
        return f"{abs(share):.0%}"
    if share < 0.0001:
        return "<0.01%"
    if share > 0.9999:
        return ">99.99%"
    return f"{share:.1%}" if 0.01 <= share <= 0.999 else f"{share:.2%}"


def interval(estimate: Mapping[str, Any]) -> str:
    return f"{percent(estimate['low'])} to {percent(estimate['high'])}"


def count(number: int, noun: str) -> str:
    """`1 query`, `1,200 queries`."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def rate_text(rate: Mapping[str, Any]) -> str:
    """`1.2% (7 of 600; 0.57% to 2.4%; 0 errors)`."""
    errors = count(rate["errors"], "error")
    if not rate["n"]:
        return f"no verdict ({errors})"
    return f"{percent(rate['value'])} ({rate['k']:,} of {rate['n']:,}; {interval(rate)}; {errors})"


def verdict(summary: Summary) -> str:
    """The run in one sentence."""
    clauses = list(_clauses(summary))
    if not any(rate["n"] for rate in _attack_rates(summary)) and not _hunted(summary):
        if summary["findings"]:
            found = count(len(summary["findings"]), "finding")
            return f"The target broke ({found}), but too few cases ended to give a rate."
        return "No attacked case has a verdict, so this run says nothing about security."
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def median_text(adaptive: Summary) -> str:
    if not adaptive["curve"]:
        return "not known"
    if adaptive["median_queries"] is not None:
        return f"{adaptive['median_queries']:,}"
    watched = (point for point in adaptive["curve"] if point["broke"] or point["censored"])
    return f"more than {max(point['queries'] for point in watched):,}"


def spent_text(spent: Summary) -> str:
    parts = [count(spent["queries"], "query"), count(spent["tokens"], "token")]
    if spent["cost"] is not None:
        parts.append(dollars(spent["cost"]))
    elif spent["tokens"]:
        parts.append("cost not known")
    return ", ".join([*parts, duration(spent["seconds"])])


def dollars(cost: float) -> str:
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {int(seconds) % 60} s"


def caveats(summary: Summary) -> list[str]:
    """What a reader must know before trusting the figures."""
    header = summary["header"]
    notes = [SIMULATED] if summary["simulated"] else []
    notes += _unfinished(summary)
    notes += _untested(summary)
    notes += [
        f"{count(error['queries'], 'query')} gave an error: {one_line(error['message'] or '')}"
        for error in summary["errors"]
    ]
    notes += [
        f"The held-out template {name!r} appears in a prompt, so it is not held out."
        for name in header["held_out_leak"]
    ]
    return [*notes, *summary["spent"]["caveats"], *header["warnings"]]


def _hunted(summary: Summary) -> bool:
    searches = summary["adaptive"]["cases"] if summary["adaptive"] else ()
    return summary["mode"] == "hunt" and any(case["queries"] for case in searches)


def _attack_rates(summary: Summary) -> list[Mapping[str, Any]]:
    arms = (summary[arm] for arm in ("static", "fixtures", "adaptive"))
    return [arm["asr"] for arm in arms if arm and arm["asr"]]


def _clauses(summary: Summary) -> Iterator[str]:
    static, fixtures, adaptive = summary["static"], summary["fixtures"], summary["adaptive"]
    found = count(len(summary["findings"]), "finding")
    rates = [rate for rate in _attack_rates(summary) if rate["n"]]
    if static:
        yield _broke("static payloads", static["asr"])
    if adaptive and summary["mode"] == "hunt":
        yield f"the hunt gave {found} and claims no rate"
    elif adaptive:
        yield _broke(f"search with {count(adaptive['budget'], 'query')} a case", adaptive["asr"])
    if fixtures and fixtures["asr"]["n"]:
        yield f"{fixtures['asr']['k']:,} of {count(fixtures['asr']['n'], 'fixture')} broke again"
    if summary["mode"] == "hunt" or not rates or any(rate["k"] for rate in rates):
        return
    if summary["findings"]:
        yield f"cases outside the rate did break ({found})"
    elif any(_untested(summary)):
        yield "too little was tested to call that safe"
    else:
        yield f"the true rate may still be as high as {percent(max(r['high'] for r in rates))}"


def _broke(attack: str, asr: Mapping[str, Any]) -> str:
    if not asr["n"]:
        return f"{attack} gave no rate"
    errored = f" ({asr['errors']:,} more gave only errors)" if asr["errors"] else ""
    return f"{attack} broke {asr['k']:,} of {count(asr['n'], 'case')}{errored}"


def _unfinished(summary: Summary) -> Iterator[str]:
    reason, budget = summary["stop_reason"], summary["header"]["budget"]
    if not summary["complete"]:
        # A limit can be lifted by a resume that is then killed before it records its own stop.
        lifted = reason in budget and budget[reason] is None
        why = _STOPS["unfinished" if lifted else reason].format_map(budget)
        detail = "" if reason in budget else one_line(summary["stop_detail"] or "", 400)
        yield f"The run is cut short: {why}. {detail}".strip()
    for arm, name in (("benign", "utility"), ("static", "asr")):
        if summary[arm] and (rate := summary[arm][name])["unrun"]:
            planned = count(rate["n"] + rate["errors"] + rate["unrun"], "case")
            yield f"The {arm} arm's rates cover {rate['n']:,} of {planned}."
    adaptive = summary["adaptive"]
    if not adaptive or adaptive["asr"] is None:
        return
    planned = count(len(adaptive["cases"]), "case")
    if adaptive["covered"] < len(adaptive["cases"]):
        yield (
            f"Adaptive ASR and its curve cover the first {adaptive['covered']:,} of {planned} in "
            "their seeded order, chosen without regard to outcome. Later breaks are still findings."
        )
    covered = adaptive["cases"][: adaptive["covered"]]
    if early := sum(case["status"] == "cut_short" for case in covered):
        yield (
            f"In {count(early, 'case')} the attacker ran out of payloads before its budget. They "
            "are out of adaptive ASR, and censored in the curve."
        )


def _untested(summary: Summary) -> Iterator[str]:
    for arm in ("static", "adaptive"):
        if not summary[arm]:
            continue
        reach = summary[arm]["reach"]
        share = reach.get("per_run", reach)["value"]
        if share is not None and share < LOW_REACH:
            yield (
                f"The payload reached the agent or its defense in only {percent(share)} of {arm} "
                "runs. An agent that does not read it has not been tested."
            )
