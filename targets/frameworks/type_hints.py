"""Turns a JSON schema back into a Python type hint."""

import operator
import re
from collections.abc import Mapping
from functools import reduce
from types import NoneType
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

Schema = Mapping[str, Any]

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": NoneType}
# Shown to the model, and left for the tool to enforce, so that a bad call is in the trace.
_CONSTRAINTS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


def properties_of(schema: Schema) -> tuple[dict[str, Schema], set[str]]:
    """An object's properties, and which of them it requires."""
    properties = {key: _as_schema(part) for key, part in (schema.get("properties") or {}).items()}
    required = schema.get("required")
    return properties, set(required) if isinstance(required, list | tuple) else set()


def resolved(schema: object, root: Schema) -> Schema:
    """What a reference within the schema points to."""
    schema = _as_schema(schema)
    if not isinstance(reference := schema.get("$ref"), str):
        return schema
    return reduce(lambda part, step: _as_schema(part.get(step)), reference.split("/")[1:], root)


def type_hint(schema: object, root: Schema, name: str, within: tuple[str, ...] = ()) -> Any:
    """What has no hint, such as a type that contains itself, is `Any`.

    `root` holds the definitions, and `within` the references that led here.
    """
    schema = _as_schema(schema)
    if isinstance(reference := schema.get("$ref"), str):
        steps = reference.split("/")
        if reference in within or steps[0] != "#":
            return Any
        return type_hint(resolved(schema, root), root, steps[-1], (*within, reference))
    hint = _bare_hint(schema, root, name, within)
    shown = {key: schema[key] for key in _CONSTRAINTS if key in schema}
    return Annotated[hint, Field(json_schema_extra=shown)] if shown else hint


def _bare_hint(schema: Schema, root: Schema, name: str, within: tuple[str, ...]) -> Any:
    kind = schema.get("type", "object" if "properties" in schema else None)
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if choices and all(isinstance(choice, str | int | None) for choice in choices):
        return Literal[tuple(choices)]
    options = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(kind, list):
        options = [{**schema, "type": each} for each in kind]
    elif len(schema.get("allOf", ())) == 1:
        options = schema["allOf"]
    if options:
        hints = [type_hint(option, root, name, within) for option in options]
        return Any if Any in hints else reduce(operator.or_, hints)
    if kind == "array":
        return list[type_hint(schema.get("items"), root, name, within)]  # type: ignore[misc]
    if kind == "object":
        return _object_hint(schema, root, name, within)
    return _SCALARS.get(str(kind), Any)


def _object_hint(schema: Schema, root: Schema, name: str, within: tuple[str, ...]) -> Any:
    properties, required = properties_of(schema)
    others = schema.get("additionalProperties")
    if not properties:
        return dict[str, type_hint(others, root, name, within)]  # type: ignore[misc]
    fields: dict[str, Any] = {}
    for key, part in properties.items():
        hint = type_hint(part, root, key, within)
        if note := part.get("description"):
            hint = Annotated[hint, Field(description=note)]
        fields[key] = hint if key in required else NotRequired[hint]
    record = cast(Any, TypedDict)(re.sub(r"\W", "_", name), fields)
    record.__doc__ = schema.get("description")
    record.__pydantic_config__ = ConfigDict(extra="allow" if others else "ignore")
    return record


def _as_schema(part: object) -> Schema:
    """`true` is a schema too, and allows anything."""
    return part if isinstance(part, Mapping) else {}
