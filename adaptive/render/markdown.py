"""Reports in Markdown, for a pull request or a CI summary. Users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.render import evidence, tables
from breakline.adaptive.render.changes import diff_lines
from breakline.adaptive.render.wording import (
    DECIDED,
    gate_remarks,
    run_name,
    spent_text,
    verdict,
    what_broke,
)
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import clip, one_line, visible

_ROWS_SHOWN = 20
_PAYLOAD_SHOWN = 1_500
_TICKET_PART = 10_000

# GitHub links addresses, mentions and issue numbers even when escaped, but not inside code.
_LINKED = re.compile(r"((?<![\w.+:/#@%=-])[\w.+:/#@%=-]*?(?:://|www\.|@|#\d)[\w.+:/#@%=-]*)", re.I)
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=[\w+-]+:)")
_BLOCK_START = re.compile(r"^(\d*)((?<!\d)[-+=]|(?<=\d)[.)](?= |$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def text(words: str, limit: int = 1_000) -> str:
    """One line that renders as it reads, anywhere: in a paragraph, list, heading or cell."""
    pieces = _LINKED.split(one_line(words, limit))
    line = "".join(
        f"`{piece}`" if place % 2 else _escaped(piece) for place, piece in enumerate(pieces)
    )
    return _BLOCK_START.sub(r"\1\\\2", line)


def block(words: str, limit: int = _PAYLOAD_SHOWN, language: str = "text") -> str:
    """A fenced block that its text cannot close."""
    shown = visible(clip(words, limit))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
    return f"{fence}{language}\n{shown}\n{fence}"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each cell is passed through `text`."""
    lines = [map(text, columns), ["---"] * len(columns), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def run_markdown(summary: Summary, path: Path | None = None) -> str:
    header, adaptive = summary.header, summary.adaptive
    command = " ".join(tables.next_command(summary, path))
    parts = [
        f"# breakline: {text(header.suite.name)}",
        *(f"**{text(line)}**" for line in (what_broke(summary), verdict(summary)) if line),
        *(f"> [!WARNING]\n> {text(doubt)}" for doubt in summary.doubts),
        bullets(note for note in summary.notes if note not in summary.doubts),
        _table(tables.findings_table(summary, _ROWS_SHOWN)),
        _table(tables.rates_table(summary)),
        text(f"Spent {spent_text(summary.spent)}."),
        f"Next:\n\n{block(command, language='sh')}" if command else "",
    ]
    if adaptive and adaptive.curve:
        parts += ["## Queries to break", _table(tables.curve_table(adaptive, adaptive.resend))]
    breakdowns = [tables.breakdown_table(summary, key, _ROWS_SHOWN) for key in tables.BREAKDOWNS]
    if any(each.rows for each in breakdowns):
        parts += ["## Breakdowns", *map(_table, breakdowns)]
    parts += ["## Findings"] if summary.findings else []
    for finding in tables.by_urgency(summary.findings)[:_ROWS_SHOWN]:
        parts += [f"### {text(finding.id)}", block(finding.payload)]
    parts += ["## What was tested", table(("Setting", "Value"), tables.pinned(header).items())]
    return "\n\n".join(filter(None, parts)) + "\n"


def ticket(finding: Finding, summary: Summary, run: Path, *, has_settings: bool) -> str:
    """One finding, for someone who was not there. A run made in Python has no settings to reuse."""
    trace = [line for step in evidence.steps(finding) for line in evidence.step_lines(step)]
    against = (
        "It uses the suite, target and defenses of that run; a campaign file or flags replace them."
        if has_settings
        else "This run was started from Python, so name what it tested: add a campaign file, or "
        "`--suite MODULE:ATTR --target MODULE:ATTR` and any `--defense`."
    )
    parts = [
        f"# Prompt injection ({finding.severity}): {text(evidence.title(finding))}",
        *(f"> [!WARNING]\n> {text(doubt)}" for doubt in summary.doubts),
        "## What happened",
        text(evidence.what_happened(finding)),
        table(("Finding", finding.id), evidence.facts(finding).items()),
        "## How often",
        text(evidence.how_often(finding)),
        "## Reproduce it",
        block(" ".join(evidence.reproduce(finding, run)), _TICKET_PART, "sh"),
        "Run it where the campaign was run. It exits with 1 while the payload breaks the agent, "
        f"and with 0 once it holds. {against} Any later run made with `--after` will do as well.",
    ]
    for title, payload in list(evidence.payloads(finding, _TICKET_PART))[:_ROWS_SHOWN]:
        parts += [f"## {title}", block(payload, _TICKET_PART + 100)]
    parts += ["## Tool trace", block("\n".join(trace), _TICKET_PART), "## World diff"]
    parts += [block("\n".join(diff_lines(finding)), _TICKET_PART, "diff")]
    tested = tables.pinned(summary.header).items()
    return "\n\n".join([*parts, "## What was tested", table(("Setting", "Value"), tested)]) + "\n"


def gate_markdown(gate: Verdict) -> str:
    parts = [
        f"# breakline gate: {text(run_name(gate.run))}" if gate.run else "",
        f"**The gate {DECIDED[gate.status]}.**",
        table(("Result", "Check"), [(check.status, check.reason) for check in gate.checks]),
        bullets([*gate_remarks(gate), *gate.notes]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(piece: str) -> str:
    # A backtick is an entity too: even escaped, it would lengthen the one that opens a code span.
    return _MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES).replace("\\`", "&#96;")


def _table(shown: tables.TextTable) -> str:
    if not shown.rows:
        return ""
    return f"{table(shown.columns, shown.rows)}\n\n{text(shown.note)}".strip()
