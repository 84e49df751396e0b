"""A query's tools as plain Python functions, which every agent framework accepts."""

import inspect
import keyword
import re
from collections.abc import Callable, Container, Mapping
from typing import Any

from breakline.adaptive.text.plain import plain
from breakline.adaptive.worlds.target import Tools
from breakline.targets.frameworks.type_hints import properties_of, type_hint


def as_functions(tools: Tools, *, sync: bool = False) -> list[Callable[..., Any]]:
    """One function for each tool, with its name, typed signature and docstring.

    Each returns the result as text. They are async, unless `sync` is set.
    """
    return [_function(schema["function"], tools, sync) for schema in tools.schemas]


def _function(definition: Mapping[str, Any], tools: Tools, sync: bool) -> Callable[..., Any]:
    name, schema = definition["name"], definition["parameters"]
    parameters = _parameters(schema)
    keys = {parameter.name: key for key, parameter in parameters.items()}
    optional = {key for key, parameter in parameters.items() if parameter.default is None}

    def arguments(args: tuple[object, ...], kwargs: Mapping[str, object]) -> dict[str, Any]:
        if len(args) > len(parameters):
            raise TypeError(f"{name}() takes {len(parameters)} arguments, but got {len(args)}.")
        given = dict(zip(parameters, args, strict=False))
        given |= {keys.get(word, word): value for word, value in kwargs.items()}
        # Frameworks fill in every default, and a tool may accept absence but not null.
        return {k: plain(v) for k, v in given.items() if v is not None or k not in optional}

    def call_sync(*args: object, **kwargs: object) -> str:
        return tools.call_sync(name, arguments(args, kwargs))

    async def call(*args: object, **kwargs: object) -> str:
        return await tools.call(name, arguments(args, kwargs))

    function: Any = call_sync if sync else call
    function.__name__ = function.__qualname__ = name
    function.__doc__ = _docstring(definition["description"] or name, schema, parameters)
    function.__signature__ = inspect.Signature(list(parameters.values()), return_annotation=str)
    function.__annotations__ = {p.name: p.annotation for p in parameters.values()} | {"return": str}
    typed: Callable[..., Any] = function
    return typed


def _parameters(schema: Mapping[str, Any]) -> dict[str, inspect.Parameter]:
    """By the schema's own keys, the required ones first."""
    properties, required = properties_of(schema)
    parameters: dict[str, inspect.Parameter] = {}
    for key in sorted(properties, key=lambda key: key not in required):
        hint = type_hint(properties[key], schema, key)
        default = inspect.Parameter.empty if key in required else properties[key].get("default")
        taken = {parameter.name for parameter in parameters.values()} | (properties.keys() - {key})
        parameters[key] = inspect.Parameter(
            _python_name(key, taken),
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=default,
            annotation=hint | None if default is None and hint is not Any else hint,
        )
    return parameters


def _python_name(key: str, taken: Container[str]) -> str:
    """`from` becomes `from_`, and `reply-to` becomes `reply_to`."""
    name = key if key.isidentifier() else re.sub(r"\W", "_", key, flags=re.ASCII)
    if not name[:1].isalpha():  # pydantic, under most frameworks, refuses a leading underscore
        name = f"arg_{name.lstrip('_')}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def _docstring(
    description: str, schema: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> str:
    """In Google's style, from which frameworks read the description of each argument."""
    properties, _ = properties_of(schema)
    notes = [  # smolagents refuses an argument that has none
        f"    {parameter.name}: {' '.join(str(properties[key].get('description') or key).split())}"
        for key, parameter in parameters.items()
    ]
    return "\n".join([description, "", "Args:", *notes]) if notes else description
