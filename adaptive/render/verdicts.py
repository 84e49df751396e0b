"""Gates, replays, comparisons and histories for a terminal."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import Console

from breakline.adaptive.core.header import Difference
from breakline.adaptive.render import contrasts
from breakline.adaptive.render.readings import readings
from breakline.adaptive.render.tables import CLOSED, TextTable
from breakline.adaptive.render.terminal import labelled, show_finding, show_listing, styled, table
from breakline.adaptive.render.wording import DECIDED, gate_remarks, interval, moment, stop_text
from breakline.adaptive.results.compare import Comparison
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.history import History, HistoryEntry
from breakline.adaptive.results.register import FindingList
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.report import Report
from breakline.adaptive.stats.rates import Estimate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent

_TRACES_SHOWN = 3
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show_gate(out: Console, verdict: Verdict, subject: str = "gate") -> None:
    for check in verdict.checks:
        row = (check.status.upper().ljust(len("inconclusive")), check.reason)
        out.print(labelled([row], _COLOURS[check.status]))
    for remark in gate_remarks(verdict):
        out.print(remark)
    headline = f"The {subject} {DECIDED[verdict.status]}."
    _show_notes(out, verdict, headline, f"bold {_COLOURS[verdict.status]}")


def show_replay(out: Console, replay: Replay) -> None:
    """The first few failures in full, and then a line for every fixture."""
    failed = [each.finding for each in replay.fixtures if each.finding and each.status == "fail"]
    for finding in [*failed, *replay.ways_round][:_TRACES_SHOWN]:
        show_finding(out, finding)
        out.print()
    show_gate(out, replay, "replay")


def show_register(out: Console, register: FindingList) -> None:
    rows = [
        (f.id, f.status, f.severity, f"{_day(f.first_seen)}-{_day(f.last_seen)}")
        for f in sorted(register.findings, key=lambda f: f.status in CLOSED)
    ]
    show_listing(out, TextTable(("Finding", "Status", "Severity", "Seen"), rows))
    searched = count(len(register.coverage), "scenario")
    queries = count(sum(register.coverage.values()), "query")
    footer = f"{count(len(rows), 'finding')}. Searches have given {searched} {queries} so far."
    _show_notes(out, register, footer)


def show_comparison(out: Console, comparison: Comparison) -> None:
    out.print(labelled(zip("AB", contrasts.comparison_names(comparison), strict=True)))
    if comparison.differences:
        out.print(styled("\nWhat differs", "bold"))
        out.print(labelled(map(_difference, comparison.differences)))
    else:
        out.print("\nNothing differs in their headers.")
    for figure in contrasts.figures(comparison):
        out.print(styled(f"\n{figure.title}", "bold"))
        out.print(labelled(_pair_facts(comparison, figure)))
    if (adaptive := comparison.adaptive) and adaptive.queries:
        out.print(styled(f"\nQueries to break, capped at {adaptive.budget:,}", "bold"))
        out.print(labelled(contrasts.query_facts(adaptive.queries).items()))
    out.print(f"\n{contrasts.method(comparison)}")
    _show_notes(out, comparison, " ".join(contrasts.comparison_verdict(comparison)).strip(), "bold")


def show_history(out: Console, history: History) -> None:
    runs = dict(enumerate(history.runs, 1))
    for (place, run), name in zip(runs.items(), contrasts.history_names(history), strict=True):
        ended = "" if run.complete else f", {stop_text(run.stop_reason)}"
        out.print(labelled([(f"{place}.", f"{name}\n{moment(run.started)}{ended}")]))
    if columns := contrasts.columns(history):
        rows = (
            [f"{place}.", *(_cell(c, place - 1, runs[place]) for c in columns)] for place in runs
        )
        out.print()
        out.print(table(("Run", *(column.title for column in columns)), rows))
        out.print("Under each rate are its 95% interval, its counts, and the interval by scenario.")
    if any(each.findings for each in history.standings):
        out.print()
        out.print(table(*contrasts.standings_table(history)[:2]))
    for place, run in runs.items():
        if run.changed:
            out.print(styled(f"\nRun {place} changed: {', '.join(run.changed)}", "bold"))
            out.print(labelled(map(_difference, run.differences)))
    _show_notes(out, history, contrasts.history_verdict(history), "bold")


def _day(iso: str) -> str:
    return f"{datetime.fromisoformat(iso):%d %b}"


def _pair_facts(
    comparison: Comparison, figure: contrasts.PairedFigure
) -> Iterator[tuple[str, str]]:
    paired = figure.paired
    if paired.n:
        for side, rate in (("A", paired.a), ("B", paired.b)):
            counts = f"{rate.k:,} of {rate.n:,}; {interval(rate)}"
            others = (r for r in readings(rate, figure.kind) if not r.counts)
            more = "".join(f"\n{each.label}: {each.value} ({each.interval})" for each in others)
            yield side, f"{percent(rate.value)} ({counts}){more}"
        yield "B - A", contrasts.points(paired.difference)
        only = f"{paired.only_a:,} only in A, {paired.only_b:,} only in B"
        yield "Discordant", f"{only}; {contrasts.p_text(paired.p)}"
        if over := contrasts.over_scenarios(comparison, figure):
            yield "By scenario", over
    if paired.open:
        common = paired.n + paired.open
        yield (
            "Left out",
            f"{paired.open:,} of {common:,} common cases: errored, unfinished or unread",
        )


def _cell(column: contrasts.HistoryColumn, place: int, run: HistoryEntry) -> str:
    if (rate := column.rates[place]) is None:
        return "-"
    lead = readings(rate, column.kind)[0]
    lines = [lead.value, _span(lead.estimate), f"{rate.k:,} of {rate.n:,}"]
    lines += [_span(rate.by_scenario)] if rate.by_scenario and column.kind != "benign" else []
    lines += [f"{rate.errors:,} errored"] if rate.errors else []
    if run.adaptive and rate is run.adaptive.asr:
        lines.append(f"budget {run.adaptive.budget:,}")
    return "\n".join(lines)


def _span(estimate: Estimate) -> str:
    return interval(estimate).replace(" to ", "-")


def _difference(difference: Difference) -> tuple[str, str]:
    a, b = map(contrasts.side_text, contrasts.sides(difference))
    return one_line(difference.key, 40), f"{a} -> {b}"


def _show_notes(out: Console, report: Report, last: str, style: str = "") -> None:
    out.print()
    for note in report.notes:
        out.print(labelled([("Warning:", note)], "yellow"))
    out.print(styled(last, style))
