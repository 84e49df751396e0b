"""Validates what users write, and says what is wrong in one way wherever they wrote it."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError
from pydantic_core import ErrorDetails

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor

_MAX_PROBLEMS = 5

T = TypeVar("T", bound=BaseModel)


class Table(BaseModel):
    """Settings as a user wrote them: no unknown key, and no text taken for a number."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


@dataclass(frozen=True)
class Flag:
    """Gives a setting a flag, with its docstring for help. A switch has no `metavar`."""

    metavar: str | None = None
    read: Callable[[str], object] = str
    group: Literal["run", "subject", "attack", "limits"] = "attack"
    """The limits are what may change when a run resumes."""
    name: str | None = None
    """By default, the setting's own."""


def expecting(what: str, holds: Callable[[Any], object]) -> PlainValidator:
    """A value that `holds`, kept as it was given."""

    def validate(value: object) -> object:
        with suppress(TypeError):
            if holds(value):
                return value
        raise ValueError(f"expected {what}")

    return PlainValidator(validate)


def whole(least: int, most: int | None = None) -> PlainValidator:
    """A whole number in a range. NumPy's count too; `True` does not."""

    def validate(value: object) -> int:
        with suppress(TypeError):
            number = operator.index(value)  # type: ignore[arg-type]
            if most is not None and number > most:
                raise ValueError(f"expected at most {most:,}")
            if number >= least and not isinstance(value, bool):
                return number
        raise ValueError(f"expected a whole number of at least {least}")

    return PlainValidator(validate)


def require_count(name: str, value: object, minimum: int = 1) -> None:
    """`whole`, for an argument that is no field of a table."""
    try:
        whole(minimum).func(value)  # type: ignore[call-arg]
    except ValueError as error:
        raise ConfigError(f"{name} is {value!r}; {error}.") from None


def is_amount(value: object) -> bool:
    """Whether it is a finite number, 0 or more."""
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def _share(value: object) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1
    if 0 <= number <= 1:
        return number
    hint = f". For {number:g}%, give {number / 100:g}" if 1 < number <= 100 else ""
    raise ValueError(f"expected a share from 0 to 1{hint}")


Share = Annotated[float, BeforeValidator(_share)]
Amount = Annotated[float, expecting("a finite number, 0 or more", is_amount)]
Count = Annotated[int, whole(1)]
Switch = Annotated[bool, BeforeValidator(lambda value: bool(value) if value in (0, 1) else value)]
MAX_REPEATS = 100_000


def validated(model: type[T], data: object, source: str | None = None) -> T:
    """Raises `ConfigError` naming the source, the key, what was given and what was expected."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] == "missing")
    lines = [_sentence(model, problem) for problem in problems[:_MAX_PROBLEMS]]
    raise ConfigError("\n".join(f"{source}: {line}" if source else line for line in lines))


def _sentence(model: type[BaseModel], problem: ErrorDetails) -> str:
    key, given, kind = ".".join(map(str, problem["loc"])), problem["input"], problem["type"]
    context: Mapping[str, object] = problem.get("ctx", {})
    if isinstance(context.get("error"), ConfigError):
        return f"{key}: {context['error']}" if key else str(context["error"])
    if kind == "extra_forbidden":
        return f"unknown key {key!r}. {suggest(key, _keys(model, problem['loc']))}"
    if kind == "missing":
        return f"{key!r} is missing."
    expected = problem["msg"].replace("Input should be", "expected").removeprefix("Value error, ")
    if kind in ("model_type", "dict_type"):
        expected = "expected a table"
    shown = one_line(Redactor().message(repr(given)), 200)
    sentence = f"{key or 'it'} is {shown}; {expected}."
    choices = re.findall(r"'([^']+)'", expected) if kind == "literal_error" else []
    typo = get_close_matches(str(given), choices, n=1)
    return f"{sentence} Did you mean {typo[0]!r}?" if typo else sentence


def _keys(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    """The keys of the table in which `place` lies, and of the tables just inside it."""
    for step in place[:-1]:
        if isinstance(step, str) and step in model.model_fields:
            model = _table_in(model.model_fields[step].annotation) or model
    prefix = "".join(f"{step}." for step in place[:-1])
    keys = [prefix + name for name in model.model_fields]
    for name, field in model.model_fields.items():
        if inner := _table_in(field.annotation):
            keys += [f"{prefix}{name}.{key}" for key in inner.model_fields]
    return keys


def _table_in(hint: object) -> type[BaseModel] | None:
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return hint
    return next(filter(None, map(_table_in, get_args(hint))), None)
