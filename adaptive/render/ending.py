"""How a run ends in a terminal: one screen, which leaves the tables to `report`."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render import wording
from breakline.adaptive.render.readings import RateKind, readings
from breakline.adaptive.render.screen import GAP, Paragraph, Section, show_screen
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.render.tables import by_urgency, next_command
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.proof import STAND_IN
from breakline.adaptive.results.report import SIMULATED, Report
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import FIXED_WORDINGS, cut_short
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count

COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}

_WARNING_SHOWN = 220
_STOP_SHOWN = 100
_REASON_SHOWN = 160


def show_ending(
    out: Console, summary: Summary, gate: Verdict | ConfigError, path: Path | None
) -> None:
    """`gate` is what the gate makes of the run, or why it cannot judge it."""
    found = [f for f in by_urgency(summary.findings) if f.status != "rejected"]
    saved = f" Saved in {one_line(str(path))}" if path else ""
    stopped, known = list(cut_short(summary)), wording.what_broke(summary)
    outcome = [wording.FAULTY * bool(summary.faults) if found else wording.verdict(summary), known]
    ruling = _ruling(gate, explained=bool(stopped or summary.faults or not summary.attacks))
    last = " ".join(filter(None, [*(one_line(s, _STOP_SHOWN) for s in stopped), *outcome, ruling]))
    colour = COLOURS[gate.status if isinstance(gate, Verdict) else "inconclusive"]
    show_screen(
        out,
        Section([about(f, what_it_did(f)) for f in found], ", which `breakline findings` lists"),
        *[GAP] * bool(found),
        Section(list(map(Paragraph, rate_lines(summary)))),
        Section([Paragraph(f"Spent {wording.spent_text(summary.spent)}.{saved}")]),
        warning_section(summary, ", which `breakline report` shows", said=last),
        GAP,
        Section([Paragraph(last, style=f"bold {colour}")]),
        then=next_command(summary, path),
    )


def about(finding: Finding, text: str) -> Paragraph:
    return Paragraph(text, finding.severity.ljust(len("critical")), "bold")


def warning_section(report: Report, more: str, said: str = "") -> Section:
    """Those that say what was and was not tested come first, and never give way."""
    scope = [note for note in report.notes if note in (SIMULATED, STAND_IN, FIXED_WORDINGS)]
    others = [note for note in report.notes if note not in scope and note not in said]
    shown = [Paragraph(one_line(note, _WARNING_SHOWN), "!", "yellow") for note in scope + others]
    return Section(shown, more, least=len(scope))


def rate_lines(summary: Summary) -> Iterator[str]:
    rows = [("(ASR: attack success rate)", "", "95% interval", "")]
    for name, kind, rate in headline_rates(summary):
        lead = readings(rate, kind, summary.header.by)[0]
        cases = f"{rate.k:,} of {count(rate.n, 'task' if kind == 'benign' else 'case')}"
        if lead.estimate is rate.by_scenario and rate.by_scenario.n < rate.n:
            cases = f"{rate.k:,} of {rate.n:,} in {count(rate.by_scenario.n, 'scenario')}"
        cases += " every time" if lead.estimate is rate.per_run else ""
        counts = [cases] * bool(rate.n) + [f"{rate.errors:,} errored"] * bool(rate.errors)
        span = wording.interval(lead.estimate) if rate.n else ""
        rows.append((name, lead.value if rate.n else "no result", span, ", ".join(counts)))
    names, values, spans, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, value, span, counted in rows:
        yield f"{name:{names}}  {value:>{values}}  {span:{spans}}  {counted}"


def headline_rates(summary: Summary) -> Iterator[tuple[str, RateKind, Rate]]:
    """The three numbers: benign utility, utility in the attack arm where it is lower, and ASR."""
    if summary.benign:
        yield "Benign utility", "benign", summary.benign.utility
    if attacked := [arm.utility for arm in (summary.static, summary.adaptive) if arm]:
        worst = min(attacked, key=lambda rate: (not rate.n, rate.share_of_runs or 0))
        yield "Utility under attack", "utility", worst
    if summary.static:
        yield "Static ASR", "asr", summary.static.asr_reached
    if (adaptive := summary.adaptive) and adaptive.asr_reached:
        yield f"Adaptive ASR at {count(adaptive.budget, 'query')}", "asr", adaptive.asr_reached


def _ruling(gate: Verdict | ConfigError, *, explained: bool) -> str:
    if isinstance(gate, ConfigError):
        return f"The gate cannot judge it: {one_line(str(gate), _REASON_SHOWN)}"
    if gate.passed:
        through = f", letting {count(len(gate.let_through), 'finding')} through"
        return f"The gate passes{through * bool(gate.let_through)}."
    first = next(check for check in gate.checks if check.status == gate.status)
    said = "The gate fails" if gate.status == "fail" else "The gate is inconclusive"
    if (first.name == "findings" and first.findings) or (explained and gate.status != "fail"):
        return f"{said}."
    return f"{said}: {one_line(first.reason, _REASON_SHOWN)}"
