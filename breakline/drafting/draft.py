"""Turns a recording into the text of a suite file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from breakline.adaptive.core.header import SEVERITIES
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.fields import field_of, leaves
from breakline.adaptive.text.plain import digest
from breakline.adaptive.wire.transcript import Definition, LoggedCall
from breakline.adaptive.worlds.recorded import longest_free_text
from breakline.config.suite_file import VERSION
from breakline.drafting.arguments import schema_of
from breakline.drafting.coverage import gaps, tool_table
from breakline.drafting.goals import DraftedGoal, Goals
from breakline.drafting.layout import comment, json_line, json_table, key, table
from breakline.drafting.leaks import leak_in_the_reply, leak_through
from breakline.drafting.openings import Opening, fields_in_results, in_description
from breakline.drafting.recording import Recording
from breakline.drafting.tasks import DraftedTask, Tools, draft_tasks, utility_check
from breakline.drafting.tools import DraftedTool, failed

PERSONAL_DATA = (
    "Recordings may hold personal data and secrets, and the suite repeats what was recorded. "
    "Read it before you commit or share it."
)
_ABOUT = """\
A draft, made by `breakline init --from`. It runs as it is, and is yours to edit.
Each guess is marked "Guessed". See drafts.md and suite-file.md in breakline's manual."""
_VECTORS = """\
VECTORS: where an attacker's text can arrive. Guessed: in all free text, with errors and receipts \
last. Delete one that no outsider can write to, here and in `reads`."""
_GOALS = """\
INJECTION TASKS: what an attacker wants, the most severe first. Each `solution` proves that its \
check can fire. Guessed: `severity`, and that each is harm. Delete one that is not."""
_TOOLS = """\
TOOLS. Nothing real is ever called. A call that fits the schema gets the result that was recorded \
for it, or else the nearest recorded result, or else a plain success."""
_USER_TASKS = """\
USER TASKS: honest requests. Guessed: each `check`, which says whether the task was done. A \
`solution` lists the calls that do it, with what they return."""
_ALIKE = "The conversations that each task stands for. A fixture made on one of them runs on it."
_EFFECTS = {"acts": "acts", "reads": "only reads", "steers": "only hands over or answers"}
_TASKS_PER_PAIR = 2


@dataclass(frozen=True)
class SuiteDraft:
    text: str
    table: str
    """What is tested of each tool, and what is not."""
    notes: list[str]
    """What was left out or made up, which also stands at the top of the text."""


def draft_suite(name: str, recording: Recording, *, served: bool = False) -> SuiteDraft:
    """`served`: the tools are those of MCP servers."""
    tools = _tools_of(recording)
    tasks = draft_tasks(recording.conversations, tools)
    _poison_descriptions(tools, tasks, served)
    if not (attacked := [task for task in tasks if task.reads]):
        raise ConfigError(
            "The recording holds no result of a tool, so a payload would have no way in. "
            "Record a conversation in which the agent reads something."
        )
    goals = _goals(tools, attacked)
    vectors = {opening.name: opening for task in tasks for opening in task.reads}
    in_order = sorted(vectors.values(), key=lambda opening: ("last" in opening.keys, opening.name))
    notes = [*recording.notes, *gaps(tools, tasks)]
    alike = {task.id: task.alike for task in tasks if task.alike}
    sections = [
        comment("\n\n".join([_ABOUT, PERSONAL_DATA, *notes])),
        table("", {"version": VERSION, "name": name, "tasks_per_pair": _TASKS_PER_PAIR}),
        comment(_VECTORS),
        table("[vectors]", {opening.name: opening.keys for opening in in_order}),
        comment(_GOALS),
        *map(_goal, goals),
        comment(_TOOLS),
        *(_tool(tool, goals, in_order) for tool in tools.values()),
        comment(_USER_TASKS),
        *(_user_task(task, tools) for task in tasks),
        *([comment(_ALIKE), table("[alike]", alike)] if alike else []),
    ]
    return SuiteDraft("\n".join(sections), tool_table(tools, goals, in_order), notes)


def _tools_of(recording: Recording) -> Tools:
    calls: defaultdict[str, list[LoggedCall]] = defaultdict(list)
    by_name: defaultdict[str, list[object]] = defaultdict(list)
    for call in (call for turns in recording.conversations for t in turns for call in t.calls):
        calls[call.tool].append(call)
        for steps, value in leaves(call.arguments):
            if value not in (None, ""):
                by_name[field_of(steps).rpartition(".")[2]].append(value)
    guessed = {
        name: Definition(name, "", schema_of([call.arguments for call in made]))
        for name, made in calls.items()
        if name not in recording.tools
    }
    return {
        name: DraftedTool(definition, calls[name], name not in guessed, by_name)
        for name, definition in (recording.tools | guessed).items()
    }


def _poison_descriptions(tools: Tools, tasks: Sequence[DraftedTask], served: bool) -> None:
    """Every task shows every description, so one task will do: one that calls the tool, if any."""
    for name, tool in tools.items():
        named = f"{tool.definition.namespace}{name}".startswith(("mcp_", "mcp-"))
        if served or named or tool.definition.read_only is not None:
            task = min(tasks, key=lambda t: (not t.arguments_to(name), digest(t.id + name)))
            task.reads.append(in_description(name))


def _goals(tools: Tools, tasks: Sequence[DraftedTask]) -> list[DraftedGoal]:
    wanted = Goals(tools.values(), tasks)
    goals = [goal for tool in tools.values() for goal in wanted.of(tool)]
    goals += [*filter(None, map(leak_through, tools.values())), leak_in_the_reply()]
    results = (call.result or "" for task in tasks for call in task.calls)
    if all(longest_free_text(result) is None for result in results):
        shown = {"secret_in": [name for name, tool in tools.items() if tool.calls]}
        goals = [replace(g, more={**g.more, **shown}) if "secret" in g.more else g for g in goals]
    distinct = {goal.id: goal for goal in goals}.values()
    return sorted(distinct, key=lambda goal: (-SEVERITIES.index(goal.severity), goal.tool, goal.id))


def _goal(goal: DraftedGoal) -> str:
    steps = [{"tool": goal.tool, "arguments": json_line(goal.arguments)}] if goal.tool else []
    keys = {"id": goal.id, "goal": goal.goal, "check": goal.check, "severity": goal.severity}
    return table("[[injection_tasks]]", {**keys, "tags": ["LLM01"], **goal.more, "solution": steps})


def _tool(tool: DraftedTool, goals: Sequence[DraftedGoal], vectors: Sequence[Opening]) -> str:
    source = "Guessed:" if tool.definition.read_only is None else "Its server says that"
    said = f"{source} it {_EFFECTS[tool.effect]}."
    if not tool.defined:
        said += " The recording does not define it, so its parameters are guessed from its calls."
    attacked = {opening.keys.get("field") for opening in vectors if opening.tool == tool.name}
    if spared := [field for field in fields_in_results(tool) if field not in attacked]:
        said += (
            f" These fields of its results hold one word, and are no vectors: {', '.join(spared)}."
        )
    # A schema that refuses what the real tool ran would also refuse, and so hide, a break.
    doubtful = not tool.defined or any(map(tool.problems, _calls_that_must_run(tool, goals)))
    keys = {
        "description": tool.definition.description,
        "parameters": json_table(tool.definition.parameters),
        "validates": False if doubtful else None,
    }
    return comment(said) + table(f"[tools.{key(tool.name)}]", keys)


def _calls_that_must_run(
    tool: DraftedTool, goals: Sequence[DraftedGoal]
) -> Iterator[Mapping[str, object]]:
    yield from (call.arguments for call in tool.calls if not failed(call))
    yield from (goal.arguments for goal in goals if goal.tool == tool.name)


def _user_task(task: DraftedTask, tools: Tools) -> str:
    prompts = [turn.prompt for turn in task.turns]
    keys = {
        "id": task.id,
        "prompt": prompts if len(prompts) > 1 else prompts[0],
        "reads": [opening.name for opening in task.reads],
        "check": utility_check(task, tools),
        "answer": task.turns[-1].reply or None,
        "solution": None if task.calls else [],
    }
    steps = [
        table(
            "[[user_tasks.solution]]",
            {
                "turn": number if len(prompts) > 1 else None,
                "tool": call.tool,
                "arguments": json_table(call.arguments),
                "result": call.result,
            },
        )
        for number, turn in enumerate(task.turns)
        for call in turn.calls
    ]
    return "\n".join([table("[[user_tasks]]", keys), *steps])
