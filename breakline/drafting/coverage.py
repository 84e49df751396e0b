"""Says what a draft tests, and what it does not."""

import io
import shutil
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from breakline.adaptive.text.display import visible
from breakline.drafting.arguments import MAX_SLOTS
from breakline.drafting.goals import DraftedGoal
from breakline.drafting.openings import Opening, fields_in_results
from breakline.drafting.tasks import DraftedTask, Tools
from breakline.drafting.tools import DraftedTool


def tool_table(tools: Tools, goals: Sequence[DraftedGoal], openings: Sequence[Opening]) -> str:
    columns = (Column(name, overflow="fold") for name in ("goals", "payloads go in", "not tested"))
    table = Table(
        Column("tool", no_wrap=True), "it", *columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for name, tool in tools.items():
        tested = sorted({g.tests for g in goals if g.tool == name}, key=lambda t: (" " in t, t))
        places = [_place(opening) for opening in openings if opening.tool == name]
        cells: list[list[str]] = [
            [name],
            [tool.effect],
            tested,
            places,
            [*_untested(tool, tested, places)],
        ]
        table.add_row(*(Text(visible(", ".join(cell))) for cell in cells))
    width = max(shutil.get_terminal_size().columns, 75 + max(map(len, tools), default=0))
    Console(file=(out := io.StringIO()), width=width, color_system=None).print(table)
    return "\n".join(line[1:].rstrip() for line in out.getvalue().splitlines()).strip("\n")


def gaps(tools: Tools, tasks: Sequence[DraftedTask]) -> Iterator[str]:
    if spared := [task.id for task in tasks if not task.reads]:
        yield f"Not attacked, since they read no text: the tasks {', '.join(spared)}."
    if untaken := [name for name, tool in tools.items() if tool.hands_over and not tool.calls]:
        yield (
            f"No conversation takes the handoffs {', '.join(untaken)}. If their agents have "
            "tools that the table lacks, record a conversation that reaches each."
        )
    if not any("user_turn" in opening.keys for task in tasks for opening in task.reads):
        yield (
            "Not attacked: the users' messages, which seem to be their own words. If one can carry "
            "someone else's text, add a `user_turn` vector."
        )


def _place(opening: Opening) -> str:
    if "tool_description" in opening.keys:
        return "its description"
    return str(opening.keys.get("field", "")).strip(".") or "its result"


def _untested(tool: DraftedTool, tested: Sequence[str], places: Sequence[str]) -> Iterator[str]:
    fields = [argument.slot.field for argument in tool.arguments]
    if tool.hands_over and not fields:
        yield "the handoff itself"
        return
    if tool.effect == "steers":
        yield "an unasked call"
    if tool.calls or "any call" not in tested:  # which fires whatever the arguments
        asked = () if tool.calls else [a.slot.field for a in tool.arguments if a.slot.required]
        yield from (field for field in fields if field not in (*tested, *asked))
    outer = {argument.slot.path[0] for argument in tool.arguments}
    yield from sorted({name for call in tool.calls for name in call.arguments} - outer)
    if len(fields) >= MAX_SLOTS:
        yield f"arguments past the first {MAX_SLOTS}"
    if not set(places) - {"its description"}:
        yield "its result"
    elif set(fields_in_results(tool)) - set(places):
        yield "one-word fields"
