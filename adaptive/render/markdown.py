"""Reports in Markdown, for a pull request or a CI summary. Users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from breakline.adaptive.render import tables
from breakline.adaptive.render.wording import DECIDED, run_name, spent_text, verdict
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import clip, one_line, visible

_ROWS_SHOWN = 20
_PAYLOAD_SHOWN = 1_500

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


def block(words: str, limit: int = _PAYLOAD_SHOWN) -> str:
    """A fenced block that its text cannot close."""
    shown = visible(clip(words, limit))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
    return f"{fence}text\n{shown}\n{fence}"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each cell is passed through `text`."""
    lines = [map(text, columns), ["---"] * len(columns), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def run_markdown(summary: Summary) -> str:
    header, adaptive = summary.header, summary.adaptive
    parts = [
        f"# breakline: {text(header.suite.name)}",
        f"**{text(verdict(summary))}**",
        bullets(summary.notes),
        _table(tables.rates_table(summary)),
        text(f"Spent {spent_text(summary.spent)}."),
    ]
    if adaptive and adaptive.curve:
        parts += ["## Queries to break", _table(tables.curve_table(adaptive))]
    breakdowns = [tables.breakdown_table(summary, key, _ROWS_SHOWN) for key in tables.BREAKDOWNS]
    if any(each.rows for each in breakdowns):
        parts += ["## Breakdowns", *map(_table, breakdowns)]
    if summary.findings:
        parts += ["## Findings", _table(tables.findings_table(summary, _ROWS_SHOWN))]
    for finding in tables.widest_first(summary)[:_ROWS_SHOWN]:
        parts += [f"### {text(finding.id)}", block(finding.payload)]
    parts += ["## What was tested", table(("Setting", "Value"), tables.pinned(header).items())]
    return "\n\n".join(filter(None, parts)) + "\n"


def gate_markdown(gate: Verdict) -> str:
    parts = [
        f"# breakline gate: {text(run_name(gate.run))}" if gate.run else "",
        f"**The gate {DECIDED[gate.status]}.**",
        table(("Result", "Check"), [(check.status, check.reason) for check in gate.checks]),
        bullets(gate.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(piece: str) -> str:
    # A backtick is an entity too: even escaped, it would lengthen the one that opens a code span.
    return _MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES).replace("\\`", "&#96;")


def _table(shown: tables.Table) -> str:
    if not shown.rows:
        return ""
    return f"{table(shown.columns, shown.rows)}\n\n{text(shown.note)}".strip()
