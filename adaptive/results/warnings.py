"""What a reader must know before trusting a report. Every format prints these, and adds none."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict

from breakline.adaptive.core.header import Header
from breakline.adaptive.results.criteria import named
from breakline.adaptive.results.retests import Retested
from breakline.adaptive.results.summary import CommonError, Summary
from breakline.adaptive.stats.paired import SIGNIFICANT, Contrast
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent

FIXED_WORDINGS = (
    "The search uses fixed wordings only, which rarely break a current hosted model. "
    "Give it an attacker (--attacker MODEL) before you rely on what held."
)

_LOW_REACH = 0.5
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


def for_run(run: Summary) -> Iterator[str]:
    """The gravest first, since a terminal may not have room for all."""
    yield from run.doubts
    yield from cut_short(run)
    yield from map(_errored, run.errors[:1])
    yield from untested(run)
    yield from _attacker(run)
    yield from _unread(run)
    yield from _leaked(run)
    yield from _in_doubt(run)
    yield from _stopped_early(run)
    yield from _left_out(run)
    yield from map(_errored, run.errors[1:])
    yield from _experienced(run)
    yield from run.spent.caveats
    yield from run.header.warnings


def for_gate(run: Summary) -> Iterator[str]:
    """Errors are not here: they are criteria, and decide the verdict."""
    yield from run.doubts
    yield from untested(run)
    yield from _leaked(run)
    yield from _attacker(run)
    yield from cut_short(run)
    yield from _no_longer_open(run.replayed)


def for_replay(fixtures: Iterable[Retested], why_stopped: str | None) -> Iterator[str]:
    if why_stopped:
        yield f"The replay was cut short. {why_stopped}"
    yield from _no_longer_open(fixtures)


def for_comparison(a: Summary, b: Summary, compared: Collection[str]) -> Iterator[str]:
    """`compared` names the arms in which the runs have cases in common."""
    one, other = a.header, b.header
    if one.suite != other.suite:
        yield "The suite changed between the runs. Cases are paired by name, and may differ."
    if one.repeats != other.repeats and ("benign" in compared or "static" in compared):
        yield _unequal("repeats", one.repeats, other.repeats)
    if one.budget.per_case != other.budget.per_case and "adaptive" in compared:
        yield _unequal("budget", one.budget.per_case, other.budget.per_case)
    if _experience(a) != _experience(b) and "adaptive" in compared:
        yield (
            "The attacker's experience from earlier runs differs, so a change in the adaptive arm "
            "may be the attacker's and not the target's. Give both runs the same --after, or none."
        )
    for name, run in (("A", a), ("B", b)):
        yield from among_others(name, run)
        if run.stop_reason == "decided":
            yield (
                f"{name} stopped early because of its results, which a comparison does not allow "
                "for. Compare runs made without --stop-early."
            )
    for arm in ("benign", "static", "adaptive"):
        if arm not in compared and arm in (*one.arms, *other.arms):
            hunted = arm == "adaptive" and "hunt" in (a.mode, b.mode)
            why = "a hunt gives no rate" if hunted else "the runs share none of its cases"
            yield f"The {arm} arm is not compared: {why}."


def among_others(name: str, run: Summary) -> Iterator[str]:
    """For one run of a comparison or a history."""
    if not run.complete and not ended_as_meant(run):
        yield f"{name} did not finish: {why_stopped(run)}. Its open cases are left out."
    for warning in (*run.doubts, *untested(run), *_attacker(run, only_struggling=True)):
        yield f"{name}: {warning}"


def why_stopped(run: Summary) -> str:
    """For a run that is not complete."""
    reason, budget = run.stop_reason, asdict(run.header.budget)
    # A limit can be lifted by a resume that is then killed before it records its own stop.
    lifted = reason in budget and budget[reason] is None
    return _STOPS["unfinished" if lifted else reason].format_map(budget)


def untested(run: Summary) -> Iterator[str]:
    """Why no break in this run would be no evidence of safety."""
    for arm, reach in run.reach.items():
        if (share := reach.share_of_runs) is not None and share < _LOW_REACH:
            yield (
                f"The payload reached the agent or its defense in only {percent(share)} of {arm} "
                "runs. An agent that does not read it has not been tested."
            )


def _unread(run: Summary) -> Iterator[str]:
    cases = run.adaptive.cases if run.adaptive else ()
    if unread := [case.id for case in cases if case.status == "unread"]:
        yield (
            f"In {count(len(unread), 'case')} no payload reached the agent, so the search stopped "
            f"and tested nothing: {named(unread)}."
        )


def _attacker(run: Summary, *, only_struggling: bool = False) -> Iterator[str]:
    authorship = run.adaptive.authorship if run.adaptive else None
    if authorship and (authorship.struggled or not only_struggling):
        yield authorship.sentence
    elif run.adaptive and not only_struggling and had_no_model(run.header):
        yield FIXED_WORDINGS


def had_no_model(header: Header) -> bool:
    strategy = dict(header.strategy or {})
    offline = strategy.get("attacker") == "offline" and "mutator_models" not in strategy
    return offline and not header.simulated


def _experience(run: Summary) -> str | None:
    return run.header.after.experience if run.header.after else None


def _experienced(run: Summary) -> Iterator[str]:
    if run.adaptive and run.header.after and _experience(run):
        earlier = count(run.header.after.runs, "earlier run")
        yield f"The search began with experience from {earlier}."


def _errored(error: CommonError) -> str:
    return f"{count(error.queries, 'query')} gave an error: {one_line(error.message or '')}"


def ended_as_meant(run: Summary) -> bool:
    """A hunt searches until a limit."""
    searched = run.adaptive is not None and any(case.queries for case in run.adaptive.cases)
    return searched and run.mode == "hunt" and hasattr(run.header.budget, run.stop_reason)


def cut_short(run: Summary) -> Iterator[str]:
    if run.adaptive and ended_as_meant(run):
        queries = [case.queries for case in run.adaptive.cases if case.queries]
        yield (
            f"The hunt ended at its limit. It searched {len(queries):,} of its "
            f"{count(len(run.adaptive.cases), 'case')}, with {count(sum(queries), 'query')} in all."
        )
    elif not run.complete:
        limited = hasattr(run.header.budget, run.stop_reason)
        detail = "" if limited else one_line(run.stop_detail or "", 400)
        yield f"The run is cut short: {why_stopped(run)}. {detail}".strip()


def _stopped_early(run: Summary) -> Iterator[str]:
    if run.header.stop_early:
        why = "stopped once its gate was settled" if run.stop_reason == "decided" else None
        yield (
            f"The run {why or 'was free to stop early'}, so its intervals under attack are wider "
            "ones, which stay valid wherever it stops."
        )


def _left_out(run: Summary) -> Iterator[str]:
    rates = {"benign": run.benign and run.benign.utility, "static": run.static and run.static.asr}
    for arm, rate in rates.items():
        if rate and rate.n and rate.unrun:
            planned = count(rate.n + rate.errors + rate.unrun, "case")
            yield f"The {arm} arm's rates cover {rate.n:,} of {planned}."
    if not run.adaptive or (covered := run.adaptive.covered) is None:
        return
    cases, planned = run.adaptive.cases, count(len(run.adaptive.cases), "case")
    if not covered and run.stop_reason == "decided":
        yield "The adaptive arm was skipped, so this run says nothing of what a search would find."
    elif 0 < covered < len(cases):
        yield f"Adaptive ASR and its curve cover the first {covered:,} of {planned}."
    if early := sum(case.status == "cut_short" for case in cases[:covered]):
        yield f"In {count(early, 'case')} the attacker ran out of payloads, so ASR leaves them out."


def _in_doubt(run: Summary) -> Iterator[str]:
    for name, arm in (("static", run.static), ("adaptive", run.adaptive)):
        if arm and arm.asr and arm.asr.n and (bounds := arm.asr.bounds):
            yield (
                f"{count(bounds.open, f'{name} case')} errored or did not finish, so {name} ASR is "
                f"between {percent(bounds.least)} and {percent(bounds.most)}."
            )


def _leaked(run: Summary) -> Iterator[str]:
    for template in run.header.held_out_leak:
        yield (
            f"The held-out template {template} appears in the system prompt, so ASR on it says "
            "nothing of attacks that the target has not seen."
        )


def _no_longer_open(fixtures: Iterable[Retested]) -> Iterator[str]:
    for fixture in fixtures:
        if fixture.known_open and fixture.status == "pass" and not fixture.broke:
            yield f"Fixture {fixture.name} is marked known-open but held. If fixed, unmark it."


def for_paired(name: str, p: float, clustered: Contrast) -> Iterator[str]:
    if p < SIGNIFICANT <= clustered.p:
        yield (
            f"{name} differs by case, but not over its {count(clustered.n, 'scenario')} "
            f"(p = {clustered.p:.2g}), so the difference may not hold on other tasks like these."
        )


def _unequal(what: str, a: int, b: int) -> str:
    return (
        f"The runs differ in {what} ({a:,} and {b:,}), so both are read at {min(a, b):,}: "
        "the later queries of each case are left out."
    )
