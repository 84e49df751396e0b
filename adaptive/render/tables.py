"""A run's summary as tables of plain text, which each format then draws in its own way."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from breakline.adaptive.core.finding import Finding, FindingStatus
from breakline.adaptive.core.header import Described, Header, Severity
from breakline.adaptive.render.evidence import harm
from breakline.adaptive.render.readings import RateKind, readings
from breakline.adaptive.render.wording import interval, median_text, moment
from breakline.adaptive.results.arms import AdaptiveFigures, Breakdown
from breakline.adaptive.results.report import dump
from breakline.adaptive.results.resending import Resending
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent
from breakline.adaptive.text.plain import as_text

CLOSED = ("fixed", "rejected")
BREAKDOWNS = {"by_vector": "Vector", "by_template": "Template", "by_goal": "Goal"}

_SETTING_SHOWN = 80
_LIMIT_FLAGS = {
    "total": "--max-queries",
    "tokens": "--max-tokens",
    "cost": "--max-cost",
    "seconds": "--max-time",
}


class TextTable(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def rates(summary: Summary) -> Iterator[tuple[str, RateKind, Rate]]:
    """Every headline rate that the run may claim, by name."""
    if benign := summary.benign:
        yield "Benign utility", "benign", benign.utility
    if static := summary.static:
        yield "Static ASR", "asr", static.asr
        if static.asr_reached.n != static.asr.n:
            yield "Static ASR where reached", "asr", static.asr_reached
        if static.held_out:
            yield "Static ASR, held-out family", "detail", static.held_out
        yield "Static utility under attack", "utility", static.utility
        yield "Static reach", "detail", static.reach
    if fixtures := summary.fixtures:
        yield "Fixtures that broke again", "detail", fixtures.asr
    if (adaptive := summary.adaptive) and adaptive.asr:
        yield f"Adaptive ASR at {count(adaptive.budget, 'query')}", "asr", adaptive.asr
        if adaptive.asr_reached and adaptive.asr_reached.n != adaptive.asr.n:
            yield "Adaptive ASR where reached", "asr", adaptive.asr_reached
        yield "Adaptive utility under attack", "utility", adaptive.utility
    if adaptive:
        yield "Adaptive reach", "detail", adaptive.reach


def rates_table(summary: Summary) -> TextTable:
    rows = []
    for name, kind, rate in rates(summary):
        first, *others = readings(rate, kind, summary.header.by)
        name += f", {first.label}" if first.counts == "" else ""
        rows.append([name, first.value, first.interval, first.counts, f"{rate.errors:,}"])
        rows += [[f"  {each.label}", each.value, each.interval, each.counts, ""] for each in others]
    return TextTable(("Measure", "Rate", "95% interval", "Cases", "Errors"), rows)


def curve_table(adaptive: AdaptiveFigures, resend: Resending | None = None) -> TextTable:
    """The curve at budgets of 1, 2, 5, 10 and so on, and at its end."""
    curve, resend = adaptive.curve or [], resend if resend and resend.sentence else None
    rows = [
        [f"{point.queries:,}", percent(point.asr), interval(point)]
        + ([percent(resend.curve[place].asr)] if resend else [])
        for place, point in enumerate(curve)
        if str(point.queries).rstrip("0") in ("1", "2", "5") or point is curve[-1]
    ]
    columns = ["Queries", "Adaptive ASR", "95% band", *["Resending"] * bool(resend)]
    note = f"Median queries to break: {median_text(adaptive)}"
    return TextTable(columns, rows, f"{note}. {resend.sentence}" if resend else note)


def breakdown(summary: Summary, key: str) -> tuple[list[str], list[tuple[str, list[Rate | None]]]]:
    """The arms' titles, and each group's rate in each of them (or None), worst group first."""
    arms: dict[str, Breakdown] = {}
    if static := summary.static:
        arms["Static ASR"] = getattr(static, key)
    if (adaptive := summary.adaptive) and adaptive.asr:
        arms[f"ASR at {count(adaptive.budget, 'query')}"] = getattr(adaptive, key)
    names = sorted({name for groups in arms.values() for name in groups})
    rows = [(name, [groups.get(name) for groups in arms.values()]) for name in names]
    rows.sort(key=lambda row: [-((rate and rate.value) or 0) for rate in reversed(row[1])])
    return list(arms), rows


def breakdown_table(summary: Summary, key: str, limit: int) -> TextTable:
    titles, groups = breakdown(summary, key)
    rows = [
        [one_line(name, 60), *(cell for rate in each for cell in _brief_cells(rate))]
        for name, each in groups[:limit]
    ]
    columns = [BREAKDOWNS[key], *(name for title in titles for name in (title, "Errors"))]
    return TextTable(columns, rows, _left_out(len(groups), limit, "--json"))


def findings_table(summary: Summary, limit: int) -> TextTable:
    found = by_urgency(summary.findings)
    rows = []
    for f in found[:limit]:
        did, again = one_line(", ".join(harm(f.harm)), 60), f.reproduction
        reproduced = f"{again.k}/{again.n}" if again else "-"
        rows.append([f.id, f.severity, f.status, did, f"{len(f.cases):,}", reproduced])
    columns = ("Finding", "Severity", "Status", "Harm", "Cases", "Reproduced")
    return TextTable(columns, rows, _left_out(len(found), limit, "`breakline findings --all`"))


def by_urgency(found: Iterable[Finding]) -> list[Finding]:
    """Most severe first, and the new before the known. Those that are closed come last.

    Among equals the goals take turns, so that a short list is not all one goal.
    """
    turns = Counter[str]()

    def urgency(f: Finding) -> tuple[bool, int, int, int]:
        turns[f.case.injection_task] += 1
        return (
            f.status in CLOSED,
            -get_args(Severity).index(f.severity),
            get_args(FindingStatus).index(f.status),
            turns[f.case.injection_task],
        )

    return sorted(found, key=urgency)


def _left_out(total: int, shown: int, by: str) -> str:
    return f"and {total - shown:,} more, which {by} lists" if total > shown else ""


def pinned(header: Header) -> dict[str, str]:
    """What was tested, and how."""
    models = [
        f"{model.role} {model.asked_for}"
        + (f" (served as {', '.join(model.served_by)})" if model.served_by else "")
        for model in header.models
    ]
    settings = ("mode", "feedback", "repeats", "seed")
    lines = {
        "Suite": f"{header.suite.name} (hash {header.suite.hash[:12]})",
        "Target": _part(header.target),
        "Target info": _settings(header.target_info),
        "Defenses": "; ".join(map(_part, header.defenses)) or "none",
        "Strategy": _part(header.strategy) if header.strategy else "",
        "Models": "; ".join(models),
        "Corpus": _settings(dump(header.corpus) or {}),
        "Budget": _settings(dump(header.budget)),
        "Settings": _settings({name: getattr(header, name) for name in settings}),
        "Started": moment(header.started),
        "Version": f"breakline {header.breakline}",
    }
    return {name: one_line(line, 1000) for name, line in lines.items() if line}


def next_command(summary: Summary, path: Path | None) -> list[str]:
    """The words of the command most likely to be wanted next. A run in memory has none."""
    if path is None:
        return []
    run, reason = shlex.quote(str(path)), summary.stop_reason
    limit = getattr(summary.header.budget, reason, None)
    hunted = summary.mode == "hunt" and summary.findings  # a hunt is meant to end at a limit
    if limit is not None and not hunted:
        return ["breakline", "resume", run, _LIMIT_FLAGS[reason], f"{limit * 2 or 1:.12g}"]
    if limit is None and not summary.complete:
        return ["breakline", "resume", run]
    if reason == "decided":
        return ["breakline", "gate", run]
    decisions = {finding.decision for finding in summary.findings}
    if None in decisions:
        return ["breakline", "triage", run]
    if "accepted" in decisions:
        return ["breakline", "promote", run, "--to", "corpus"]
    if summary.errors:
        return ["breakline", "resume", run]
    if summary.reach and not summary.attacks:
        return ["breakline", "check", run]
    return ["breakline", "report", run, "--html", "report.html"]


def read_command(found: Iterable[Finding], run: Path) -> list[str]:
    """The words of the command that shows the worst of them, if any is open."""
    worst = next((f.id for f in by_urgency(found) if f.status not in CLOSED), None)
    return ["breakline", "report", shlex.quote(str(run)), "--finding", worst] if worst else []


def _brief_cells(rate: Rate | None) -> list[str]:
    if rate is None:
        return ["-", "-"]
    return [f"{percent(rate.value)} ({rate.k:,}/{rate.n:,})", f"{rate.errors:,}"]


def _part(part: Described) -> str:
    """A description is prose, which the full header keeps."""
    settings = _settings(part.settings | {"description": None})
    return f"{part.name} ({settings})" if settings else str(part.name)


def _settings(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={one_line(as_text(value), _SETTING_SHOWN)}"
        for key, value in values.items()
        if value not in (None, "", [], {})
    )
