"""Reports for a terminal: at most 80 columns, and no text that can move the cursor."""

import io
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from rich.console import Console
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.render import evidence, tables
from breakline.adaptive.render.changes import diff_lines
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.render.wording import spent_text, verdict, what_broke
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import visible

T = TypeVar("T")

WIDTH = 80

_ROWS_SHOWN = 8
_DIFF_COLOURS = {"-": "red", "+": "green"}
_PAYLOAD_SHOWN = 4_000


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


def next_lines(words: Sequence[str], width: int) -> Iterator[str]:
    """A command, given as shell-quoted words, in lines that fit and can still be pasted."""
    line, room = "Next:", width - 2
    for word in map(visible, words):
        if len(line) + 1 + len(word) > room:
            yield f"{line} \\"
            line = " "
        line += f" {word}"
        while len(line) > room and "'" not in line:  # inside quotes, a backslash joins no lines
            yield f"{line[:room]}\\"
            line = line[room:]
    if words:
        yield line


def show_next(out: Console, words: Sequence[str]) -> None:
    for line in next_lines(words, out.width):
        out.print(line, soft_wrap=True)


def say_wrote(*files: Path | None) -> None:
    """On standard error, since standard output may be a result for another program."""
    for file in filter(None, files):
        print(f"Wrote {visible(str(file))}", file=sys.stderr)


def show_summary(out: Console, summary: Summary, path: Path | None = None) -> None:
    """Detail comes first, so that what matters most is still on the screen at the end."""
    out.print(labelled(tables.pinned(summary.header).items()))
    for key in tables.BREAKDOWNS:
        _show_table(out, tables.breakdown_table(summary, key, _ROWS_SHOWN))
    if summary.adaptive and summary.adaptive.curve:
        _show_table(out, tables.curve_table(summary.adaptive, summary.adaptive.resend))
    _show_table(out, tables.rates_table(summary))
    for finding in tables.by_urgency(summary.findings)[:_ROWS_SHOWN]:
        again = (
            ", reproduced {} of {}".format(*finding.reproduction) if finding.reproduction else ""
        )
        out.print(f"\n{finding.id} ({finding.severity}, {finding.status}{again})", overflow="fold")
        out.print(Padding(what_it_did(finding), (0, 0, 0, 2), expand=False), overflow="fold")
    if (more := len(summary.findings) - _ROWS_SHOWN) > 0:
        out.print(f"\nand {more:,} more, which `breakline findings --all` lists")
    out.print(f"\nSpent {spent_text(summary.spent)}.")
    if notes := [note for note in summary.notes if note not in summary.doubts]:
        out.print(labelled((("Note:", note) for note in notes), "yellow"))
    for doubt in summary.doubts:
        out.print(labelled([("WARNING:", styled(doubt, "bold"))], "bold red"))
    out.print()
    for sentence in filter(None, [what_broke(summary), verdict(summary)]):
        out.print(styled(sentence, "bold"))
    show_next(out, tables.next_command(summary, path))


def show_finding(out: Console, finding: Finding, heading: str = "") -> None:
    """What was planted, what the agent did, and what that did to the world."""
    if heading:
        out.print(styled(heading, "dim"))
    out.print(styled(finding.id, "bold"), overflow="fold")
    out.print(labelled(evidence.facts(finding).items()))
    if finding.cause:
        _show_section(out, "Cause", [finding.cause])
    for title, text in evidence.payloads(finding, _PAYLOAD_SHOWN):
        _show_section(out, title, [text])
    trace = [line for step in evidence.steps(finding) for line in _step_lines(step)]
    _show_section(out, "Tool trace", trace)
    diff = [styled(line, _DIFF_COLOURS.get(line[0], "")) for line in diff_lines(finding)]
    _show_section(out, "World diff", diff)


def show_decisions(out: Console, findings: Sequence[Finding], run: Path) -> None:
    """How far triage has got, and the command that follows."""
    if not findings:
        out.print("The run has no findings.")
        return
    totals = Counter(f.decision for f in findings if f.decision or f.status != "fixed")
    out.print(
        f"{totals['accepted']:,} accepted, {totals['rejected']:,} rejected, "
        f"{totals[None]:,} undecided."
    )
    if totals["accepted"]:
        show_next(out, ["breakline", "promote", shlex.quote(str(run)), "--to", "corpus"])
    elif totals[None]:
        show_next(out, ["breakline", "triage", shlex.quote(str(run)), "--accept", "ID"])


def _step_lines(step: evidence.TraceStep) -> list[Text]:
    first, *rest = evidence.step_lines(step)
    line = styled(first, "red" if step.harmful else "bold" if step.heading else "")
    if step.marks:
        line.highlight_words([evidence.marks_text(step)], "yellow")
    return [line, *(styled(text, "" if step.carried or step.harmful else "dim") for text in rest)]


def _show_section(out: Console, title: str, lines: Sequence[str | Text]) -> None:
    """Indented, so that a payload cannot pass for a line of ours."""
    out.print(styled(f"\n{title}", "bold"))
    for line in lines:
        out.print(Padding(line, (0, 0, 0, 2), expand=False), overflow="fold")


def _show_table(out: Console, shown: tables.TextTable) -> None:
    if shown.rows:
        out.print()
        out.print(table(shown.columns, shown.rows))
        if shown.note:
            out.print(shown.note)
