"""Comparisons, gates and histories for a terminal, a pull request and a CI server."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from breakline.adaptive.render import junit, markdown
from breakline.adaptive.render.terminal import console, labelled, styled, table
from breakline.adaptive.render.wording import SIMULATED, Summary, interval, percent
from breakline.adaptive.text.display import one_line

_FIGURES = (
    ("Benign utility", "benign", "utility"),
    ("Static ASR", "static", "asr"),
    ("Static utility", "static", "utility"),
    ("Adaptive ASR", "adaptive", "asr"),
    ("Adaptive utility", "adaptive", "utility"),
)
_HEADLINES = {
    "pass": "The gate passed.",
    "fail": "The gate failed.",
    "inconclusive": "The gate is inconclusive.",
}
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_JUNIT: dict[str, junit.Status] = {"pass": "passed", "fail": "failure", "inconclusive": "error"}


def as_plain_text(show: Callable[[Console, Summary], None], summary: Summary) -> str:
    file = io.StringIO()
    show(console(file=file), summary)
    plain = Text.from_ansi(file.getvalue()).plain  # a notebook forces colour on
    return "\n".join(line.rstrip() for line in plain.splitlines())


def show_comparison(out: Console, summary: Summary) -> None:
    out.print(labelled((name.upper(), _name(summary[name])) for name in "ab"))
    if summary["differences"]:
        out.print(styled("\nWhat differs", "bold"))
        out.print(labelled(map(_difference, summary["differences"])))
    else:
        out.print("\nNothing differs in their headers.")
    for title, arm, name in _FIGURES:
        if summary[arm]:
            budget = f" at budget {summary[arm]['budget']:,}" if arm == "adaptive" else ""
            out.print(styled(f"\n{title}{budget}", "bold"))
            out.print(labelled(_pair_facts(summary[arm][name])))
    _show_notes(out, _notes(summary), "Intervals are 95%, and p is exact McNemar, two-sided.")


def show_gate(out: Console, summary: Summary) -> None:
    for check in summary["checks"]:
        row = (check["status"].upper().ljust(len("inconclusive")), check["reason"])
        out.print(labelled([row], _COLOURS[check["status"]]))
    status = summary["status"]
    _show_notes(out, _notes(summary), _HEADLINES[status], f"bold {_COLOURS[status]}")


def gate_markdown(summary: Summary) -> str:
    rows = [(check["status"], check["reason"]) for check in summary["checks"]]
    parts = [
        f"# breakline gate: {markdown.text(_name(summary['run']))}",
        f"**{_HEADLINES[summary['status']]}**",
        markdown.table(("Result", "Check"), rows),
        markdown.bullets(_notes(summary)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def gate_junit(summary: Summary) -> str:
    """A test for each check. One that is inconclusive is an error, so CI does not show it green."""
    checks = [
        junit.Check("breakline.gate", c["name"], _JUNIT[c["status"]], c["reason"], c["reason"])
        for c in summary["checks"]
    ]
    notes = {f"Note {place}": note for place, note in enumerate(_notes(summary), 1)}
    return junit.junit_xml("breakline gate", checks, notes)


def show_history(out: Console, summary: Summary) -> None:
    runs = list(enumerate(summary["runs"], 1))
    columns = ("Run", "Benign utility", "Static ASR", "Static utility", "Adaptive ASR")
    out.print(table(columns, (_history_row(place, run) for place, run in runs)))
    for place, run in runs:
        if run["changed"]:
            out.print(styled(f"\nRun {place} changed: {', '.join(run['changed'])}", "bold"))
            out.print(labelled(map(_difference, run["differences"])))
    notes = [SIMULATED] if summary["simulated"] else []
    notes += [f"Run {n} did not finish ({r['stop_reason']})." for n, r in runs if not r["complete"]]
    _show_notes(out, notes, "Under each rate are its 95% interval and its counts.")


def _pair_facts(paired: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if paired["n"]:
        for side in "ab":
            rate = paired[side]
            counts = f"{rate['k']:,} of {rate['n']:,}; {interval(rate)}"
            yield side.upper(), f"{percent(rate['value'])} ({counts})"
        value, low, high = (100 * paired["difference"][key] for key in ("value", "low", "high"))
        yield "B - A", f"{value:+.1f} points ({low:+.1f} to {high:+.1f})"
        only = f"{paired['only_a']:,} only in A, {paired['only_b']:,} only in B"
        p = f"p = {paired['p']:.3g}" if paired["p"] >= 1e-9 else "p < 1e-09"
        yield "Discordant", f"{only}; {p}"
    if paired["open"]:
        common = paired["n"] + paired["open"]
        yield "Left out", f"{paired['open']:,} of {common:,} common cases: errored or unfinished"


def _history_row(place: int, run: Mapping[str, Any]) -> list[str]:
    name = Path(run["path"]).name if run["path"] else run["target"]
    started = run["started"][:16].replace("T", " ")
    cells = [_rate_cell(run[arm] and run[arm][figure]) for _, arm, figure in _FIGURES[:-1]]
    if run["adaptive"]:
        hunt = run["mode"] == "hunt"
        cells[-1] = "a hunt" if hunt else f"{cells[-1]}\nbudget {run['adaptive']['budget']:,}"
    return [f"{place}. {one_line(name, 60)}\n{started}", *cells]


def _rate_cell(rate: Mapping[str, Any] | None) -> str:
    if rate is None:
        return "-"
    lines = [percent(rate["value"]), f"{percent(rate['low'])}-{percent(rate['high'])}"]
    lines.append(f"{rate['k']:,} of {rate['n']:,}")
    return "\n".join([*lines, f"{rate['errors']:,} errored"] if rate["errors"] else lines)


def _difference(difference: Mapping[str, Any]) -> tuple[str, str]:
    a, b = (one_line(json.dumps(difference[side], ensure_ascii=False), 300) for side in "ab")
    return one_line(difference["key"], 40), f"{a} -> {b}"


def _name(run: Mapping[str, Any]) -> str:
    return one_line(f"{run['path'] or 'in memory'} ({run['target']})", 400)


def _notes(summary: Summary) -> list[str]:
    return [*([SIMULATED] if summary["simulated"] else []), *summary["warnings"]]


def _show_notes(out: Console, notes: Iterable[str], last: str, style: str = "") -> None:
    out.print()
    for note in notes:
        out.print(labelled([("Warning:", note)], "yellow"))
    out.print(styled(last, style))
