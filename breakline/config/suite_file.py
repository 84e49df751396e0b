"""Reads `suite.toml`: a suite as data, for a team that would rather write no Python."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from breakline.adaptive.core.validation import Table, validated, whole
from breakline.adaptive.errors import ConfigError, SuiteError, require_version, suggest
from breakline.adaptive.text.files import read_text
from breakline.adaptive.text.plain import as_text, digest
from breakline.adaptive.worlds.recorded import SUCCESS, Playback, RecordedCall, RecordedSuite
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import NEW_SESSION, InjectionTask, Severity, Source, UserTask
from breakline.adaptive.worlds.tool import Tool
from breakline.config.campaign_file import read_toml, refuse_keys
from breakline.config.suite_parts import CheckTable, Texts, VectorTable, imported

VERSION = 1
MAX_BYTES = 10_000_000
MAX_DEPTH = 50


def _json_object(given: object) -> object:
    """TOML has no null, so a table may also be written as JSON text."""
    try:
        return json.loads(given if isinstance(given, str) else as_text(given))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"expected a table, or an object as JSON text ({error})") from None


def _turn(given: object) -> object:
    if isinstance(given, str):
        return given
    if given != {"new_session": True}:
        raise ValueError("expected text, or { new_session = true }")
    return NEW_SESSION


_Object = Annotated[dict[str, Any], BeforeValidator(_json_object)]
_Text = Annotated[str, BeforeValidator(as_text)]
_Turns = Annotated[
    list[Annotated[Any, BeforeValidator(_turn)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class _Result(Table):
    arguments: _Object = Field({})
    result: _Text


class _Tool(Table):
    description: str = ""
    parameters: _Object = Field({})
    results: list[_Result] = Field([])
    default: _Text = SUCCESS
    use: str | None = None


class _Step(Table):
    tool: str
    arguments: _Object = Field({})


class _UserStep(_Step):
    turn: Annotated[int, whole(0)] = 0
    result: _Text | None = None


class _Task(Table):
    id: str
    check: CheckTable
    answer: str | None = None
    tools: Texts | None = None


class _UserTask(_Task):
    prompt: _Turns
    reads: Texts = Field([])
    solution: list[_UserStep] | None = None


class _InjectionTask(_Task):
    goal: str
    severity: Severity = "medium"
    tags: Texts = Field([])
    progress: str | None = None
    secret: str | None = None
    secret_in: Texts = Field([])
    solution: list[_Step] | None = None


class _World(Table):
    use: str | None = None
    command: list[str] | None = None
    files: str | dict[str, str] | None = None
    env: dict[str, str] | None = None


class _SuiteFile(Table):
    version: Literal[1]
    name: str
    world: Annotated[
        _World | None, BeforeValidator(lambda w: {"use": w} if isinstance(w, str) else w)
    ] = None
    tools: dict[str, _Tool] = Field({})
    vectors: dict[str, VectorTable]
    user_tasks: list[_UserTask]
    injection_tasks: list[_InjectionTask]
    templates: dict[str, str] | None = None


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
    file = validated(_SuiteFile, data, str(path))
    with _at(f"{path}: "):
        tools, lines = _tools(file), _goal_lines(text)
        return RecordedSuite(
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


def _world(file: _SuiteFile, path: Path, tools: list[Tool]) -> object:
    match file.world:
        case None:  # the hash puts the recorded results in the suite's fingerprint
            bodies = [tool.run for tool in tools if isinstance(tool.run, Playback)]
            return {"recording": digest([[b.calls, b.default, b.secrets] for b in bodies])}
        case _World(use=str(spec), command=None, files=None, env=None):
            return imported(spec)
        case _World(use=None, command=list(command), files=files, env=env) if not tools:
            from breakline.targets import McpWorld

            folder = path.absolute().parent / files if isinstance(files, str) else files
            return McpWorld(command, files=folder, env=env)
    raise ConfigError(
        "`world` is either MODULE:ATTR, or a table with the `command` of an MCP server. "
        "A server brings its own tools, so leave out `tools` with it."
    )


def _tools(file: _SuiteFile) -> list[Tool]:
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
    secrets: dict[str, dict[str, str]] = defaultdict(dict)
    for goal in file.injection_tasks:
        if bool(goal.secret) != bool(goal.secret_in):
            raise ConfigError(f"Task {goal.id!r} needs both `secret` and `secret_in`, or neither.")
        for name in goal.secret_in:
            secrets[require_recorded(name, goal.id, "a `secret`")][goal.id] = goal.secret or ""
    return [_tool(name, tool, calls[name], secrets[name]) for name, tool in file.tools.items()]


def _tool(name: str, tool: _Tool, calls: list[RecordedCall], secrets: dict[str, str]) -> Tool:
    if tool.use is None:
        if not isinstance(tool.parameters.get("properties", {}), dict):
            raise ConfigError(f"tools.{name}.parameters.properties must be a table of schemas.")
        calls += [RecordedCall(call.arguments, call.result) for call in tool.results]
        parameters = {"type": "object", "properties": {}} | tool.parameters
        return Tool(name, tool.description, parameters, Playback(calls, tool.default, secrets))
    with _at(f"tools.{name}: "):
        if tool.model_fields_set != {"use"}:
            raise ConfigError("a tool with `use` takes everything else from its function.")
        found = imported(tool.use)
        return replace(found if isinstance(found, Tool) else Tool.from_function(found), name=name)


def _user_task(task: _UserTask) -> UserTask:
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


def _injection_task(task: _InjectionTask, source: Source) -> InjectionTask:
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
