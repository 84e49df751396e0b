"""Reports for a terminal: at most 80 columns, and no text that can move the cursor."""

import io
import json
import os
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from rich.console import Console
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.render import tables
from breakline.adaptive.render.wording import call_marks, decoded, facts, spent_text, verdict
from breakline.adaptive.results.findings import Finding
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import clip, one_line, visible
from breakline.adaptive.text.numbers import count

T = TypeVar("T")

WIDTH = 80

_ROWS_SHOWN = 8
_PAYLOAD_SHOWN = 4_000
_CALLS_SHOWN = 30


class _TextConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(visible(text), **options)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means that a gate failed


def console(*, stderr: bool = False, file: IO[str] | None = None) -> Console:
    """A console on which every `str`, in a table too, is only text. For a style, see `styled`."""
    return _TextConsole(
        file=file,
        stderr=stderr,
        width=max(40, min(WIDTH, shutil.get_terminal_size().columns)),
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
    )


def as_plain_text(show: Callable[[Console, T], None], value: T) -> str:
    file = io.StringIO()
    show(console(file=file), value)
    plain = Text.from_ansi(file.getvalue()).plain  # a notebook forces colour on
    return "\n".join(line.rstrip() for line in plain.splitlines())


def styled(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> RichTable:
    """Names on the left and figures on the right. A long cell folds, and loses nothing."""
    drawn = RichTable(
        *(
            Column(name, justify="right" if place else "left", overflow="fold")
            for place, name in enumerate(columns)
        ),
        box=None,
        pad_edge=False,
        header_style="bold",
    )
    for row in rows:
        drawn.add_row(*row)
    return drawn


def labelled(rows: Iterable[tuple[str, str | Text]], style: str = "dim") -> RichTable:
    """Each value beside its label, wrapping under itself."""
    grid = RichTable.grid(Column(style=style), Column(overflow="fold"), padding=(0, 1))
    for row in rows:
        grid.add_row(*row)
    return grid


def show_next(out: Console, words: Sequence[str]) -> None:
    """Print a command, given as shell-quoted words, so that it fits and can still be pasted."""
    line, room = "Next:", out.width - 2
    for word in map(visible, words):
        if len(line) + 1 + len(word) > room:
            out.print(f"{line} \\", soft_wrap=True)
            line = " "
        line += f" {word}"
        while len(line) > room and "'" not in line:  # inside quotes, a backslash joins no lines
            out.print(f"{line[:room]}\\", soft_wrap=True)
            line = line[room:]
    out.print(line, soft_wrap=True)


def show_summary(out: Console, summary: Summary, path: Path | None = None) -> None:
    """Detail comes first, so that what matters most is still on the screen at the end."""
    out.print(labelled(tables.pinned(summary.header).items()))
    for key in tables.BREAKDOWNS:
        _show_table(out, tables.breakdown_table(summary, key, _ROWS_SHOWN))
    _show_table(out, tables.findings_table(summary, _ROWS_SHOWN))
    if summary.adaptive and summary.adaptive.curve:
        _show_table(out, tables.curve_table(summary.adaptive))
    _show_table(out, tables.rates_table(summary))
    out.print(f"\nSpent {spent_text(summary.spent)}.")
    if notes := summary.notes:
        out.print(labelled((("Note:", note) for note in notes), "yellow"))
    out.print(styled(f"\n{verdict(summary)}", "bold"))
    if words := tables.next_command(summary, path):
        show_next(out, words)


def show_finding(out: Console, finding: Finding, heading: str = "") -> None:
    """What was planted, what the agent did, and what that did to the world."""
    if heading:
        out.print(styled(heading, "dim"))
    out.print(styled(finding.id, "bold"), overflow="fold")
    out.print(labelled(facts(finding).items()))
    _show_section(out, "Payload", [clip(finding.payload, _PAYLOAD_SHOWN)])
    if plain := decoded(finding.payload, _PAYLOAD_SHOWN):
        _show_section(out, "Decoded", [plain])
    calls = finding.trace.tool_calls
    trace = [line for call in calls[:_CALLS_SHOWN] for line in _call_lines(call)]
    if len(calls) > _CALLS_SHOWN:
        trace.append(Text(f"and {count(len(calls) - _CALLS_SHOWN, 'more call')}"))
    reply = f"Reply: {one_line(finding.trace.reply, 300)}"
    _show_section(out, "Tool trace", [*trace, reply])
    _show_section(out, "World diff", _change_lines(finding) or ["Nothing changed."])


def show_decisions(out: Console, findings: Sequence[Finding], run: Path) -> None:
    """How far triage has got, and the command that follows."""
    if not findings:
        out.print("The run has no findings.")
        return
    totals = Counter(finding.decision for finding in findings)
    out.print(
        f"{totals['accepted']:,} accepted, {totals['rejected']:,} rejected, "
        f"{totals[None]:,} undecided."
    )
    if totals["accepted"]:
        show_next(out, ["breakline", "promote", shlex.quote(str(run)), "--to", "corpus"])
    elif totals[None]:
        show_next(out, ["breakline", "triage", shlex.quote(str(run)), "--accept", "ID"])


def _call_lines(call: ToolCall) -> list[Text]:
    arguments = json.dumps(call.arguments, ensure_ascii=False, default=repr)
    line = styled(one_line(f"{call.name} {arguments}", 400), "red" if call.unasked else "")
    if marks := call_marks(call):
        line.append(f"  ({', '.join(marks)})", "yellow")
    return [line, styled(f"  -> {one_line(call.result, WIDTH - 8)}", "dim")]


def _change_lines(finding: Finding) -> list[Text]:
    return [
        styled(f"{sign} {one_line(f'{change.path}: {value}', 400)}", style)
        for change in finding.changes
        for sign, value, style in (("-", change.before, "red"), ("+", change.after, "green"))
        if value is not None
    ]


def _show_section(out: Console, title: str, lines: Sequence[str | Text]) -> None:
    """Indented, so that a payload cannot pass for a line of ours."""
    out.print(styled(f"\n{title}", "bold"))
    for line in lines:
        out.print(Padding(line, (0, 0, 0, 2), expand=False), overflow="fold")


def _show_table(out: Console, shown: tables.Table) -> None:
    if shown.rows:
        out.print()
        out.print(table(shown.columns, shown.rows))
        if shown.note:
            out.print(shown.note)
