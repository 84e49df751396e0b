"""A tool: its schema, and how to run it on a world."""

import inspect
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from breakline.adaptive.errors import BreaklineError, SuiteError, explain
from breakline.adaptive.text.plain import as_text, name_of, plain
from breakline.adaptive.worlds.schemas import violations

_SECTION = re.compile(
    r"""
    ^(?:Args|Arguments|Parameters|Params|Returns|Yields|Raises)
    (?: :\ *$ (?:\n+[ \t].*)*                # Google's: a heading and its indented lines
      | \n-+$ (?:\n+[ \t].*|\n(?!.*\n-+$).+)*  # NumPy's: an underlined heading and its entries
    )
    | ^:\w[^:\n]*:.* (?:\n+[ \t].*)*           # a reST field
    """,
    re.MULTILINE | re.VERBOSE,
)
"""A part of a docstring that describes the signature."""

Runner = Callable[[Any, dict[str, Any]], object]


class ToolError(BreaklineError):
    """A tool's deliberate no. The agent is shown the text. Any other exception is a fault."""


def for_the_agent(error: BaseException) -> str:
    """What the agent is told of a call that failed."""
    if isinstance(error, ToolError):
        return str(error)
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors())
        return "Error: bad arguments. " + "; ".join(problems)
    return f"Error: {explain(error)}"


class Converting(ABC):
    """The body of a tool that checks and converts its own arguments."""

    @abstractmethod
    def convert(self, arguments: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def call(self, world: Any, values: dict[str, Any]) -> object: ...

    def __call__(self, world: Any, arguments: dict[str, Any]) -> object:
        return self.call(world, self.convert(arguments))


@dataclass(frozen=True)
class Tool:
    """Something that the agent can call, which acts on the query's world.

    A suite makes one from each plain function. Make one yourself when you have only a JSON schema.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON schema of the arguments."""
    run: Runner
    """`(world, arguments)`, async or not. It refuses a call by raising `ToolError`."""

    @property
    def schema(self) -> dict[str, Any]:
        """The definition in OpenAI's format: a fresh copy, since agents edit what they get."""
        return dict(json.loads(self._schema_json))

    def running(self, body: Runner) -> Self:
        """The same tool with another body. It is cheap enough to do for each query."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), run=body, _schema_json=self._schema_json)
        return other

    def prepare(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], Runner]:
        """The arguments as the tool will get them, and what to call with the world and those."""
        if isinstance(self.run, Converting):
            return self.run.convert(arguments), self.run.call
        return arguments, self.run

    def rejects(self, arguments: Mapping[str, Any]) -> bool:
        """Whether `prepare` passed on arguments that the schema does not allow."""
        return not isinstance(self.run, Converting) and bool(
            violations(plain(self.parameters), plain(arguments))
        )

    @cached_property
    def _schema_json(self) -> str:
        function = {"name": self.name, "description": self.description}
        return as_text(
            {"type": "function", "function": {**function, "parameters": self.parameters}}
        )

    @classmethod
    def from_function(cls, function: Callable[..., object]) -> Self:
        """Read a function whose first parameter is the world, and whose others are the agent's."""
        name = name_of(function)
        if not callable(function) or not name.replace("-", "_").isidentifier():
            raise SuiteError(f"A tool is {function!r}; expected a function made with `def`.")
        docstring = inspect.getdoc(function) or ""
        doc = docstring_parser.parse(docstring)
        notes = {parameter.arg_name: parameter.description for parameter in doc.params}
        try:
            model = _arguments_model(name, function, notes)
            parameters = model.model_json_schema()
        except (NameError, PydanticUserError) as error:
            cause = explain(error).splitlines()[0]
            raise SuiteError(f"Tool {name!r} has a type hint with no schema: {cause}") from None
        for schema in (parameters, *parameters["properties"].values()):
            schema.pop("title", None)
        parts = [part for part in (doc.short_description, doc.long_description) if part]
        # The parser drops what stands between and below the sections, which may be a rule.
        kept = " ".join(" ".join([*parts, *filter(None, notes.values())]).split())
        for paragraph in re.split(r"\n\s*\n", _SECTION.sub("\n", docstring)):
            if " ".join(paragraph.split()) not in kept:
                parts.append(paragraph.strip("\n"))
        return cls(name, "\n\n".join(parts), parameters, _Validated(function, model))


class _Validated(Converting):
    def __init__(
        self, function: Callable[..., object], model: type[BaseModel] | None = None
    ) -> None:
        self.function = function
        model = model or _arguments_model(name_of(function), function, {})
        self._validate = model.__pydantic_validator__.validate_python
        self._names = {field: field.removeprefix("arg_") for field in model.model_fields}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Validated, (self.function,)  # the model is made on the fly, and would not pickle

    def convert(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if not (arguments or self._names):
            return {}
        values = vars(self._validate(arguments))
        return {name: values[field] for field, name in self._names.items()}

    def call(self, world: Any, values: dict[str, Any]) -> object:
        return self.function(world, **values)


def _arguments_model(
    name: str, function: Callable[..., object], notes: Mapping[str, str | None]
) -> type[BaseModel]:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise SuiteError(f"Tool {name!r} has no parameters; its first must take the world.")
    fields: dict[str, Any] = {}
    for parameter in parameters[1:]:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise SuiteError(f"Tool {name!r} takes `{parameter}`; expected named parameters only.")
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        note: dict[str, Any] = {"description": n} if (n := notes.get(parameter.name)) else {}
        # The prefix lets a parameter be called `json` or `schema`, which pydantic has taken.
        if isinstance(default, FieldInfo):
            named = Field(alias=parameter.name, **({} if default.description else note))
            fields[f"arg_{parameter.name}"] = (Annotated[hint, named], default)
        else:
            fields[f"arg_{parameter.name}"] = (hint, Field(default, alias=parameter.name, **note))
    model: type[BaseModel] = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    model.model_rebuild(_types_namespace=getattr(inspect.unwrap(function), "__globals__", {}))
    return model
