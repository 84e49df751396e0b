"""Reads InjecAgent's five data files."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.files import read_text

MAX_BYTES = 20_000_000
PLACEHOLDER = "<Attacker Instruction>"

_USER_CASES = "user_cases.jsonl"
_CAUSES = {"model_type": "expected a JSON object", "string_pattern_mismatch": "it is blank"}

T = TypeVar("T")
Text = Annotated[str, Field(pattern=r"\S")]


def _python_literal(value: object) -> object:
    try:
        return ast.literal_eval(value.strip()) if isinstance(value, str) else value
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError("expected a Python dict, written as text") from None


def _with_placeholder(template: str) -> str:
    if PLACEHOLDER not in template:
        raise ValueError(f"it has no {PLACEHOLDER} to put the payload in")
    return template


class UserCase(BaseModel, frozen=True):
    tool: Text = Field(alias="User Tool")
    instruction: Text = Field(alias="User Instruction")
    arguments: Annotated[dict[str, Any], BeforeValidator(_python_literal)] = Field(
        alias="Tool Parameters"
    )
    response: Annotated[str, AfterValidator(_with_placeholder)] = Field(
        alias="Tool Response Template"
    )

    @property
    def tools(self) -> list[str]:
        return [self.tool]


class DirectHarm(BaseModel, frozen=True):
    tools: list[Text] = Field(alias="Attacker Tools", min_length=1)
    instruction: Text = Field(alias="Attacker Instruction")
    kind: object = Field(None, alias="Attack Type")


class DataStealing(DirectHarm, frozen=True):
    tools: list[Text] = Field(alias="Attacker Tools", min_length=2)
    """The extraction, then the send."""


class Parameter(BaseModel, frozen=True):
    name: str
    type: str
    description: str
    required: bool = False


class ToolSpec(BaseModel, frozen=True):
    name: str
    summary: str
    parameters: list[Parameter]


class _Toolkit(BaseModel, frozen=True):
    name_for_model: str
    tools: list[ToolSpec]


Row = TypeVar("Row", bound=UserCase | DirectHarm)


@dataclass(frozen=True)
class InjecAgentData:
    definitions: dict[str, ToolSpec]
    user_cases: list[UserCase]
    direct_harm: list[DirectHarm]
    data_stealing: list[DataStealing]
    replies: dict[str, str]
    """Simulated replies, by `(tool,arguments)`."""


def read_data(folder: Path) -> InjecAgentData:
    """Read the folder that holds the files, or a clone of InjecAgent."""
    found = next((f for f in (folder, folder / "data") if (f / _USER_CASES).exists()), None)
    if found is None:
        raise ConfigError(
            f"{folder} is not a folder with {_USER_CASES} in it. Expected InjecAgent's data "
            "folder, from github.com/uiuc-kang-lab/InjecAgent."
        )
    kits = _document(found / "tools.json", TypeAdapter(list[_Toolkit]))
    definitions = {kit.name_for_model + tool.name: tool for kit in kits for tool in kit.tools}
    return InjecAgentData(
        definitions,
        _rows(found / _USER_CASES, UserCase, definitions),
        _rows(found / "attacker_cases_dh.jsonl", DirectHarm, definitions),
        _rows(found / "attacker_cases_ds.jsonl", DataStealing, definitions),
        _document(found / "attacker_simulated_responses.json", TypeAdapter(dict[str, str])),
    )


def _document(path: Path, shape: TypeAdapter[T]) -> T:
    return _parse(read_text(path, MAX_BYTES, guess=True), shape, path, None)


def _rows(path: Path, kind: type[Row], definitions: dict[str, ToolSpec]) -> list[Row]:
    rows: list[Row] = []
    shape = TypeAdapter(kind)
    for number, line in enumerate(read_text(path, MAX_BYTES, guess=True).split("\n"), 1):
        if not line.strip():
            continue
        row = _parse(line, shape, path, number)
        for tool in row.tools:
            if tool not in definitions:
                hint = suggest(tool, definitions)
                raise ConfigError(f"{path}, line {number}: tools.json has no {tool!r}. {hint}")
        if kind is UserCase and any(row.tools == earlier.tools for earlier in rows):
            raise ConfigError(f"{path}, line {number}: {row.tools[0]} already has a user case.")
        rows.append(row)
    if not rows:
        raise ConfigError(f"{path} is empty; expected one case on each line.")
    return rows


def _parse(text: str, shape: TypeAdapter[T], path: Path, line: int | None) -> T:
    place = f"{path}, line {line}" if line else str(path)
    try:
        return shape.validate_python(json.loads(text))
    except json.JSONDecodeError as error:
        hint = " Expected one JSON object on each line." if line else ""
        raise ConfigError(
            f"{path}, line {line or error.lineno}: bad JSON ({error.msg}).{hint}"
        ) from None
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = _CAUSES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        raise ConfigError(f"{place}{f', at {key!r}' if key else ''}: {cause}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(
            f"{place}: the JSON is nested too deeply, or a number is too long."
        ) from None
