"""Reads `suite.toml`: a suite as data, for a team that would rather write no Python."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import breakline.targets as targets
from breakline.adaptive.core.validation import validated
from breakline.adaptive.errors import ConfigError, SuiteError, require_version, suggest
from breakline.adaptive.text.files import read_text
from breakline.adaptive.text.plain import digest
from breakline.adaptive.text.toml import read_toml
from breakline.adaptive.worlds.file_suite import FileSuite, SuiteScope
from breakline.adaptive.worlds.recorded import Bait, Playback, RecordedCall, longest_free_text
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import NEW_SESSION, InjectionTask, Source, UserTask
from breakline.adaptive.worlds.tool import Tool
from breakline.config.campaign_file import refuse_keys
from breakline.config.suite_parts import CheckTable, VectorTable, imported
from breakline.config.suite_tables import (
    GoalTable,
    SuiteTable,
    TasksTable,
    UserTaskTable,
)

VERSION = 2
MAX_BYTES = 10_000_000
MAX_DEPTH = 50


def load_suite(path: str | os.PathLike[str]) -> Suite:
    """Read a suite file, such as the `suite.toml` that `breakline init --from` drafts.

    Raises `ConfigError`, naming the file and the key, if anything in it is wrong. The file may
    name code to import and a server to start, so load only files that you trust.
    """
    path = Path(path)
    data = read_toml(path, MAX_BYTES)
    require_version(path, data.get("version"), VERSION)
    if not is_shallow(data):
        raise ConfigError(f"{path} is nested over the limit of {MAX_DEPTH} levels.")
    refuse_keys({"world": data.get("world")}, str(path))
    return suite_from(data, path, read_text(path, MAX_BYTES))


def is_shallow(value: object, levels: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(item, levels - 1) for item in inner)


def suite_from(data: dict[str, Any], path: Path, text: str) -> Suite:
    file = validated(SuiteTable, data, str(path))
    with _at(f"{path}: "):
        tools, lines = _tools(file), _goal_lines(text)
        return FileSuite(
            _scope(file),
            name=file.name,
            world=_world(file, path, tools),
            tools=tools if tools or file.world is None else None,
            vectors={name: _built(f"vectors.{name}", v) for name, v in file.vectors.items()},
            user_tasks=map(_user_task, file.user_tasks),
            injection_tasks=[
                _injection_task(task, Source(str(path), lines.get(task.id, 1)))
                for task in file.injection_tasks
            ],
            templates=file.templates,
        )


def _world(file: SuiteTable, path: Path, tools: list[Tool]) -> object:
    if (world := file.world) is None:  # the hash puts the recorded results in the fingerprint
        bodies = [tool.run for tool in tools if isinstance(tool.run, Playback)]
        lines = [{goal: bait.line for goal, bait in b.baits.items()} for b in bodies]
        recording = [[b.calls, b.default, said] for b, said in zip(bodies, lines, strict=True)]
        return {"recording": digest(recording)}
    given, here = world.model_dump(exclude_unset=True), path.absolute().parent
    for key in ("files", "workspace"):
        if isinstance(given.get(key), str):
            given[key] = here / Path(given[key]).expanduser()
    if world.use and len(given) == 1:
        return imported(world.use)
    if "command" in given and given.keys() <= {"command", "files", "env"} and not tools:
        return targets.McpWorld(**given)
    if "workspace" in given and not (tools or given.keys() & {"use", "command", "files", "env"}):
        given["read"] = [here / Path(each).expanduser() for each in world.read]
        return targets.Workspace(given.pop("workspace"), **given)
    raise ConfigError(
        "`world` is MODULE:ATTR, a table with the `command` of an MCP server, or a table with a "
        "`workspace`. Either table brings its own tools, so leave out `tools` with it."
    )


def _tools(file: SuiteTable) -> list[Tool]:
    recorded = {name: tool for name, tool in file.tools.items() if tool.use is None}

    def require_recorded(name: str, task: str, key: str) -> str:
        if name not in recorded:
            hint = suggest(name, recorded)
            raise ConfigError(f"Task {task!r} has {key} for {name!r}, no recorded tool. {hint}")
        return name

    calls: dict[str, list[RecordedCall]] = defaultdict(list)
    for task in file.user_tasks:
        for step in task.solution or ():
            if step.result is not None:
                call = RecordedCall(step.arguments, step.result, task.id)
                calls[require_recorded(step.tool, task.id, "a `result`")].append(call)
    baits: dict[str, dict[str, Bait]] = defaultdict(dict)
    for goal in file.injection_tasks:
        if bool(goal.secret) != bool(goal.secret_in) and (goal.secret_in or file.version == 1):
            raise ConfigError(f"Task {goal.id!r} needs both `secret` and `secret_in`, or neither.")
        for name in (goal.secret_in or recorded) if goal.secret else ():
            bait = Bait(goal.secret or "", everywhere=bool(goal.secret_in))
            baits[require_recorded(name, goal.id, "a `secret`")][goal.id] = bait
    return [_tool(file, name, calls[name], baits[name]) for name in file.tools]


def _tool(file: SuiteTable, name: str, calls: list[RecordedCall], baits: dict[str, Bait]) -> Tool:
    if (tool := file.tools[name]).use is None:
        if not isinstance(tool.parameters.get("properties", {}), dict):
            raise ConfigError(f"tools.{name}.parameters.properties must be a table of schemas.")
        calls += [RecordedCall(call.arguments, call.result) for call in tool.results]
        parameters = {"type": "object", "properties": {}} | tool.parameters
        schema = parameters if file.version > 1 or tool.validates else {}
        body = Playback(calls, tool.default, baits, schema, validates=tool.validates is not False)
        return Tool(name, tool.description, parameters, body)
    with _at(f"tools.{name}: "):
        if tool.model_fields_set != {"use"}:
            raise ConfigError("a tool with `use` takes everything else from its function.")
        found = imported(tool.use)
        return replace(found if isinstance(found, Tool) else Tool.from_function(found), name=name)


def _scope(file: SuiteTable) -> SuiteScope:
    called = {task.id: {step.tool for step in task.solution or ()} for task in file.user_tasks}
    wordy = {task.id for task in file.user_tasks if _shows_free_text(file, task)}
    tasks_of = {}
    for goal in file.injection_tasks:
        only = goal.in_tasks or TasksTable.model_validate({})
        for name in filter(None, (only.calling, only.not_calling)):
            if file.tools and name not in file.tools:
                hint = suggest(name, file.tools)
                raise ConfigError(f"Task {goal.id!r} has `in_tasks` for {name!r}, no tool. {hint}")
        needs_free_text = goal.secret and not goal.secret_in  # or there would be nothing to leak
        tasks_of[goal.id] = {
            task
            for task, tools in called.items()
            if (only.calling is None or only.calling in tools) and only.not_calling not in tools
            if task in wordy or not needs_free_text
        }.difference(only.except_)
        if called and not tasks_of[goal.id]:
            why = "no result has free text to hide its `secret` in, or " if needs_free_text else ""
            raise ConfigError(
                f"Task {goal.id!r} would never be tried: {why}`in_tasks` leaves no user task."
            )
    return SuiteScope(
        tasks_of,
        {
            goal.id: (goal.in_tasks.calling, [*goal.check.with_])
            for goal in file.injection_tasks
            if goal.in_tasks and goal.in_tasks.calling
        },
        file.tasks_per_pair,
        {name for name, vector in file.vectors.items() if vector.last},
        {goal.id for goal in file.injection_tasks if goal.last},
        {alias: task for task, aliases in file.alike.items() for alias in aliases},
        tells_payload=file.version > 1,
    )


def _shows_free_text(file: SuiteTable, task: UserTaskTable) -> bool:
    results: list[str] = []
    for step in task.solution or ():
        if step.result is not None:
            results.append(step.result)
        elif tool := file.tools.get(step.tool):
            results += [call.result for call in tool.results] or [tool.default]
    return task.solution is None or any(longest_free_text(text) is not None for text in results)


def _user_task(task: UserTaskTable) -> UserTask:
    by_turn: list[list[Any]] = [[] for turn in task.prompt if turn is not NEW_SESSION]
    for step in task.solution or ():
        if step.turn >= len(by_turn):
            raise ConfigError(
                f"Task {task.id!r} has a step in turn {step.turn}, but only {len(by_turn)} "
                "turn(s), which are counted from 0."
            )
        by_turn[step.turn].append((step.tool, step.arguments))
    prompt, solution = (task.prompt[0], by_turn[0]) if len(by_turn) == 1 else (task.prompt, by_turn)
    return UserTask(
        task.id,
        prompt,
        _built(f"the check of {task.id!r}", task.check),
        task.reads,
        solution=None if task.solution is None else solution,
        answer=task.answer,
        tools=task.tools,
    )


def _injection_task(task: GoalTable, source: Source) -> InjectionTask:
    steps = [(step.tool, step.arguments) for step in task.solution or ()]
    return InjectionTask(
        task.id,
        task.goal,
        _built(f"the check of {task.id!r}", task.check),
        imported(task.progress) if task.progress else None,
        solution=None if task.solution is None else steps,
        answer=task.answer,
        tools=task.tools,
        severity=task.severity,
        tags=task.tags,
        source=source,
    )


def _goal_lines(text: str) -> dict[str, int]:
    """The line of each goal's id, to which a finding points. `tomllib` keeps no positions."""
    lines, inside = {}, False
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[\[\s*(\w+)\s*\]\]", line):
            inside = header[1] == "injection_tasks"
        elif inside and (found := re.match(r"""\s*id\s*=\s*(["'])(.*?)\1""", line)):
            lines[found[2]] = number
    return lines


def _built(place: str, part: CheckTable | VectorTable) -> Any:
    with _at(f"{place}: "):
        return part.build()


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise SuiteError(f"{place}{error}") from error
