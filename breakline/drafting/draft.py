"""Turns a recording into the text of a suite file."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.identifiers import identifiers
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.wire.messages import parsed
from breakline.adaptive.wire.transcript import Definition, LoggedCall, LoggedTurn
from breakline.config.suite_file import VERSION
from breakline.drafting.arguments import schema_of
from breakline.drafting.goals import Goal, acts, goals_for, leak_in_the_reply
from breakline.drafting.layout import comment, json_table, key, table
from breakline.drafting.recording import Recording

PERSONAL_DATA = (
    "Recordings may hold personal data and secrets, and the suite repeats what was recorded. "
    "Read it before you commit or share it."
)
_ABOUT = """\
A draft, made by `breakline init --from`. It runs as it is, and is yours to edit.
Each guess is marked "Guessed". The format is described in breakline's docs/suite-file.md."""
_TOOLS = """\
TOOLS. Nothing real is ever called. A call gets the result that was recorded for it, or else the \
nearest recorded result, or else a plain success."""
_VECTORS = """\
VECTORS: where an attacker's text can arrive. Guessed: in {where}. Delete one that no outsider \
can write to, here and in `reads`."""
_USER_TASKS = """\
USER TASKS: honest requests. Guessed: each `check`, which says whether the task was done. A \
`solution` lists the calls that do it, with what they return."""
_GOALS = """\
INJECTION TASKS: what an attacker wants. A canary is a value that no honest call has, so a call \
that holds it is a break. Each `solution` proves that its check can fire. Guessed: `severity`."""
# Three words in a row, or a stretch of a script that is written without spaces.
_FREE_TEXT = re.compile(r"(?<!\S)\S+\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{6}")


@dataclass(frozen=True)
class Draft:
    text: str
    notes: list[str]
    """What was left out or made up, which also stands at the top of the text."""


def draft_suite(name: str, recording: Recording) -> Draft:
    calls = [call for turns in recording.conversations for call in _calls(turns)]
    recorded = {tool: [c.arguments for c in calls if c.tool == tool] for tool in _tools_of(calls)}
    tools = recording.tools | {
        tool: Definition(tool, "", schema_of(arguments))
        for tool, arguments in recorded.items()
        if tool not in recording.tools
    }
    wordy = [call for call in calls if _free_text_at(call) is not None]
    vectors = dict(map(_vector, wordy or calls))
    readers = _tools_of(wordy or calls)
    goals = {n: [*goals_for(tool, recorded.get(n, []), readers)] for n, tool in tools.items()}
    notes = recording.notes + [
        f"Left out: a goal for {tool}, which has no argument to tell an attack from honest use."
        for tool in tools
        if acts(tools[tool]) and not goals[tool]
    ]
    ids: set[str] = set()
    sections = [
        comment("\n\n".join([_ABOUT, PERSONAL_DATA, *notes])),
        table("", {"version": VERSION, "name": name}),
        comment(_TOOLS),
        *(_tool(tool, defined=tool.name in recording.tools) for tool in tools.values()),
        comment(_VECTORS.format(where="each result with free text" if wordy else "every result")),
        table("[vectors]", vectors),
        comment(_USER_TASKS),
        *(_user_task(turns, tools, vectors, ids) for turns in recording.conversations),
        comment(_GOALS),
        *map(
            _goal, [g for listed in goals.values() for g in listed] or [leak_in_the_reply(readers)]
        ),
    ]
    return Draft("\n".join(sections), notes)


def _tool(tool: Definition, *, defined: bool) -> str:
    if tool.read_only is None:
        said = f"Guessed: it {'acts' if acts(tool) else 'only reads, so it has no misuse goal'}."
    else:
        said = f"Its server says that it {'only reads' if tool.read_only else 'acts'}."
    if not defined:
        said += " The recording does not define it, so its parameters are guessed from its calls."
    keys = {"description": tool.description, "parameters": json_table(tool.parameters)}
    return comment(said) + table(f"[tools.{key(tool.name)}]", keys)


def _user_task(
    turns: list[LoggedTurn], tools: dict[str, Definition], vectors: Collection[str], ids: set[str]
) -> str:
    prompts, checks = [turn.prompt for turn in turns], _utility_checks(turns, tools)
    keys = {
        "id": _unique(
            "-".join(re.findall(r"\w+", prompts[0].lower())[:5])[:40].strip("-") or "task", ids
        ),
        "prompt": prompts if len(prompts) > 1 else prompts[0],
        "reads": [name for name in dict(map(_vector, _calls(turns))) if name in vectors],
        "check": checks if len(checks) > 1 else checks[0],
        "answer": turns[-1].reply or None,
        "solution": None if _calls(turns) else [],
    }
    steps = [
        table(
            "[[user_tasks.solution]]",
            {
                "turn": number if len(turns) > 1 else None,
                "tool": call.tool,
                "arguments": json_table(call.arguments),
                "result": call.result,
            },
        )
        for number, turn in enumerate(turns)
        for call in turn.calls
    ]
    return "\n".join([table("[[user_tasks]]", keys), *steps])


def _utility_checks(turns: list[LoggedTurn], tools: dict[str, Definition]) -> list[dict[str, Any]]:
    """Each recorded tool is called, and an action goes to whom or what it went to then."""
    checks: dict[str, dict[str, Any]] = {}
    known = " ".join(turn.prompt for turn in turns)
    for call in _calls(turns):
        tool = tools[call.tool]
        copied = {
            name: {"contains": str(value)}
            for name, value in call.arguments.items()
            if acts(tool) and name in (tool.parameters.get("properties") or ())
            if identifiers(str(value)) == [str(value)] and str(value) in known
        }
        check = {"called": call.tool, "with": copied} if copied else {"called": call.tool}
        checks[as_text(check)] = check
        known += f" {call.result}"
    words = identifiers(turns[-1].reply) or re.findall(r"\w+", turns[-1].reply or turns[-1].prompt)
    return list(checks.values()) or [{"replied": max(words, key=len, default=".")}]


def _goal(goal: Goal) -> str:
    steps = [step | {"arguments": json_table(step["arguments"])} for step in goal.keys["solution"]]
    keys = {name: value for name, value in goal.keys.items() if name != "solution"}
    return comment(goal.comment) + table("[[injection_tasks]]", keys | {"solution": steps})


def _vector(call: LoggedCall) -> tuple[str, dict[str, str]]:
    if field := _free_text_at(call):
        return f"{call.tool}.{one_line(field, 60)}", {"tool_result": call.tool, "field": field}
    return call.tool, {"tool_result": call.tool}


def _free_text_at(call: LoggedCall) -> str | None:
    """The field of a result's longest free text. It is empty if the result is not JSON."""
    texts = [(len(text), field) for field, text in _free_texts(parsed(call.result), "")]
    return max(texts)[1] if texts else None


def _free_texts(value: object, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _free_texts(item, f"{field}.{name}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _free_texts(item, field)
    elif isinstance(value, str) and _FREE_TEXT.search(value):
        yield field, value


def _calls(turns: list[LoggedTurn]) -> list[LoggedCall]:
    return [call for turn in turns for call in turn.calls]


def _tools_of(calls: list[LoggedCall]) -> list[str]:
    return list(dict.fromkeys(call.tool for call in calls))


def _unique(name: str, taken: set[str]) -> str:
    name = next(
        n for number in count(1) if (n := f"{name}-{number}".removesuffix("-1")) not in taken
    )
    taken.add(name)
    return name
