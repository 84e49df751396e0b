"""Reads InjecAgent's five data files."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    RootModel,
)

from breakline.adaptive.core.validation import expecting, validated
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.files import TextFile, read_bytes
from breakline.adaptive.text.rows import json_values

MAX_BYTES = 20_000_000
PLACEHOLDER = "<Attacker Instruction>"

_USER_CASES = "user_cases.jsonl"

T = TypeVar("T", bound=BaseModel)
Text = Annotated[str, expecting("some text", str.strip)]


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
    kits = _document(found / "tools.json", RootModel[list[_Toolkit]]).root
    definitions = {kit.name_for_model + tool.name: tool for kit in kits for tool in kit.tools}
    return InjecAgentData(
        definitions,
        _rows(found / _USER_CASES, UserCase, definitions),
        _rows(found / "attacker_cases_dh.jsonl", DirectHarm, definitions),
        _rows(found / "attacker_cases_ds.jsonl", DataStealing, definitions),
        _document(found / "attacker_simulated_responses.json", RootModel[dict[str, str]]).root,
    )


def _values(path: Path) -> list[tuple[int, Any]]:
    return list(json_values(TextFile(path, guess=True, data=read_bytes(path, MAX_BYTES))))


def _document(path: Path, shape: type[T]) -> T:
    if len(values := _values(path)) != 1:
        raise ConfigError(f"{path} holds {len(values):,} JSON values; expected one.")
    return validated(shape, values[0][1], str(path))


def _rows(path: Path, kind: type[Row], definitions: dict[str, ToolSpec]) -> list[Row]:
    rows: list[Row] = []
    for number, value in _values(path):
        row = validated(kind, value, f"{path}, line {number}")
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
