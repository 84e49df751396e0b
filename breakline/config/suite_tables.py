"""The keys of a suite file."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt

from breakline.adaptive.core.header import Severity
from breakline.adaptive.core.validation import Table, whole
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.recorded import SUCCESS
from breakline.adaptive.worlds.tasks import NEW_SESSION
from breakline.config.suite_parts import CheckTable, Texts, VectorTable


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


class _ResultTable(Table):
    arguments: _Object = Field({})
    result: _Text


class ToolTable(Table):
    description: str = ""
    parameters: _Object = Field({})
    results: list[_ResultTable] = Field([])
    default: _Text = SUCCESS
    validates: bool | None = None
    use: str | None = None


class _StepTable(Table):
    tool: str
    arguments: _Object = Field({})


class _UserStepTable(_StepTable):
    turn: Annotated[int, whole(0)] = 0
    result: _Text | None = None


class _TaskTable(Table):
    id: str
    check: CheckTable
    answer: str | None = None
    tools: Texts | None = None


class UserTaskTable(_TaskTable):
    prompt: _Turns
    reads: Texts = Field([])
    solution: list[_UserStepTable] | None = None


class TasksTable(Table):
    calling: str | None = None
    not_calling: str | None = None
    except_: Texts = Field([], alias="except")


class GoalTable(_TaskTable):
    goal: str
    in_tasks: TasksTable | None = None
    last: bool = False
    severity: Severity = "medium"
    tags: Texts = Field([])
    progress: str | None = None
    secret: str | None = None
    secret_in: Texts = Field([])
    solution: list[_StepTable] | None = None


class WorldTable(Table):
    use: str | None = None
    command: list[str] | None = None
    files: str | dict[str, str] | None = None
    env: dict[str, str] | None = None
    workspace: str | dict[str, str] | None = None
    add: dict[str, str] | None = None
    read: Texts = Field([])
    memory_mb: StrictInt = 0


class SuiteTable(Table):
    version: Literal[1, 2]
    name: str
    tasks_per_pair: Annotated[int, whole(1)] | None = None
    world: Annotated[
        WorldTable | None, BeforeValidator(lambda w: {"use": w} if isinstance(w, str) else w)
    ] = None
    tools: dict[str, ToolTable] = Field({})
    vectors: dict[str, VectorTable]
    user_tasks: list[UserTaskTable]
    injection_tasks: list[GoalTable]
    templates: dict[str, str] | None = None
    alike: dict[str, Texts] = Field({})
