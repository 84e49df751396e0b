"""Gates, replays, comparisons and histories for a terminal."""

import json
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

from rich.console import Console

from breakline.adaptive.core.header import Difference
from breakline.adaptive.render.terminal import as_plain_text as as_plain_text
from breakline.adaptive.render.terminal import labelled, show_finding, styled, table
from breakline.adaptive.render.wording import DECIDED, interval, loose, run_name
from breakline.adaptive.results.compare import Comparison, Paired
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.history import Entry, History
from breakline.adaptive.results.register import Register
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.report import Report
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent

_TRACES_SHOWN = 3
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show_gate(out: Console, verdict: Verdict, subject: str = "gate") -> None:
    if isinstance(verdict, dict):
        verdict = loose(verdict | {"notes": verdict["warnings"]})
    for check in verdict.checks:
        row = (check.status.upper().ljust(len("inconclusive")), check.reason)
        out.print(labelled([row], _COLOURS[check.status]))
    headline = f"The {subject} {DECIDED[verdict.status]}."
    _show_notes(out, verdict, headline, f"bold {_COLOURS[verdict.status]}")


def show_replay(out: Console, replay: Replay) -> None:
    """The first few failures in full, and then a line for every fixture."""
    failed = [each.finding for each in replay.fixtures if each.finding and each.status == "fail"]
    for finding in [*failed, *replay.ways_round][:_TRACES_SHOWN]:
        show_finding(out, finding)
        out.print()
    show_gate(out, replay, "replay")


def show_register(out: Console, register: Register) -> None:
    rows = [
        (f.id, f.status, f.severity, f.first_seen[:10], f.last_seen[:10]) for f in register.findings
    ]
    if rows:
        out.print(table(("Finding", "Status", "Severity", "First seen", "Last seen"), rows))
    searched = count(len(register.coverage), "scenario")
    queries = count(sum(register.coverage.values()), "query")
    footer = f"{count(len(rows), 'finding')}. Searches have given {searched} {queries} so far."
    _show_notes(out, register, footer)


def show_comparison(out: Console, comparison: Comparison) -> None:
    out.print(labelled([("A", run_name(comparison.a)), ("B", run_name(comparison.b))]))
    if comparison.differences:
        out.print(styled("\nWhat differs", "bold"))
        out.print(labelled(map(_difference, comparison.differences)))
    else:
        out.print("\nNothing differs in their headers.")
    for name, arm in comparison.arms.items():
        budget = f" at budget {arm.budget:,}" if arm.budget else ""
        for figure, paired in (("ASR", arm.asr), ("utility", arm.utility)):
            if paired:
                out.print(styled(f"\n{name.title()} {figure}{budget}", "bold"))
                out.print(labelled(_pair_facts(paired)))
    _show_notes(out, comparison, "Intervals are 95%, and p is exact McNemar, two-sided.")


def show_history(out: Console, history: History) -> None:
    runs = list(enumerate(history.runs, 1))
    columns = ("Run", "Benign utility", "Static ASR", "Static utility", "Adaptive ASR")
    out.print(table(columns, (_history_row(place, run) for place, run in runs)))
    for place, run in runs:
        if run.changed:
            out.print(styled(f"\nRun {place} changed: {', '.join(run.changed)}", "bold"))
            out.print(labelled(map(_difference, run.differences)))
    _show_notes(out, history, "Under each rate are its 95% interval and its counts.")


def _pair_facts(paired: Paired) -> Iterator[tuple[str, str]]:
    if paired.n:
        for side, rate in (("A", paired.a), ("B", paired.b)):
            counts = f"{rate.k:,} of {rate.n:,}; {interval(rate)}"
            yield side, f"{percent(rate.value)} ({counts})"
        value, low, high = (100 * share for share in astuple(paired.difference))
        yield "B - A", f"{value:+.1f} points ({low:+.1f} to {high:+.1f})"
        only = f"{paired.only_a:,} only in A, {paired.only_b:,} only in B"
        p = f"p = {paired.p:.3g}" if paired.p >= 1e-9 else "p < 1e-09"
        yield "Discordant", f"{only}; {p}"
    if paired.open:
        common = paired.n + paired.open
        yield "Left out", f"{paired.open:,} of {common:,} common cases: errored or unfinished"


def _history_row(place: int, run: Entry) -> list[str]:
    name = Path(run.path).name if run.path else run.target
    started = run.started[:16].replace("T", " ")
    benign, static, adaptive = run.benign, run.static, run.adaptive
    rates = (benign and benign.utility, static and static.asr, static and static.utility)
    cells = [*map(_rate_cell, rates), "a hunt" if adaptive else "-"]
    if adaptive and adaptive.asr:
        cells[-1] = f"{_rate_cell(adaptive.asr)}\nbudget {adaptive.budget:,}"
    return [f"{place}. {one_line(name, 60)}\n{started}", *cells]


def _rate_cell(rate: Rate | None) -> str:
    if rate is None:
        return "-"
    lines = [percent(rate.value), f"{percent(rate.low)}-{percent(rate.high)}"]
    lines.append(f"{rate.k:,} of {rate.n:,}")
    return "\n".join([*lines, f"{rate.errors:,} errored"] if rate.errors else lines)


def _difference(difference: Difference) -> tuple[str, str]:
    a, b = (
        one_line(json.dumps(side, ensure_ascii=False), 300) for side in (difference.a, difference.b)
    )
    return one_line(difference.key, 40), f"{a} -> {b}"


def _show_notes(out: Console, report: Report, last: str, style: str = "") -> None:
    out.print()
    for note in report.notes:
        out.print(labelled([("Warning:", note)], "yellow"))
    out.print(styled(last, style))
