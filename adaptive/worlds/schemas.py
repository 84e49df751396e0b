"""Holds a call's arguments to a tool's JSON schema."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from breakline.adaptive.text.fields import replaced
from breakline.adaptive.text.plain import plain

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_CONVERSIONS = 100
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def violations(schema: Mapping[str, Any], value: object) -> list["ValidationError"]:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With a registry of its own, it never fetches what a `$ref` names.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        return list(validator.iter_errors(value))
    except Exception:  # a broken schema blames no agent
        return []


def coerced(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """The arguments as a lenient framework would pass them on, and what is still wrong.

    Refusing a call that the real tool would run hides a break. So `"5000"` is a number, null is
    an argument left out, and what has a default or may be null is never missing.
    """
    values, seen = plain(arguments), set()
    if not (errors := violations(schema, values)):
        return values, []
    if any(error.instance is None for error in _nested(errors)):
        values = _without_nulls(values)
    for _ in range(_MAX_CONVERSIONS):
        errors = [error for error in violations(schema, values) if not _is_forgiven(error)]
        options = ((tuple(e.absolute_path), new) for e in _nested(errors) for new in _readings(e))
        if (option := next((o for o in options if o[0] and o[0] not in seen), None)) is None:
            break
        seen.add(option[0])
        values = replaced(values, *option)
    return values, [f"{'.'.join(map(str, e.path))}: {e.message}".lstrip(": ") for e in errors]


def _is_forgiven(error: "ValidationError") -> bool:
    schema, given = cast(Any, error.schema), cast(Any, error.instance)
    if error.validator == "required":
        missing = set(schema["required"]).difference(given)
        return all(_may_be_left_out(schema.get("properties", {}).get(name)) for name in missing)
    wrong = {inner.schema_path[0] for inner in error.context if not _is_forgiven(inner)}
    return any(inner.schema_path[0] not in wrong for inner in error.context)  # one of an `anyOf`


def _may_be_left_out(schema: object) -> bool:
    return isinstance(schema, dict) and (
        "default" in schema
        or bool(schema.get("nullable"))
        or any("null" in str(option.get("type")) for option in (schema, *schema.get("anyOf", ())))
    )


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _nested(errors: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    for error in errors:
        yield error
        yield from _nested(error.context)


def _readings(error: "ValidationError") -> Iterator[object]:
    """What a value of the wrong type may have been meant as."""
    given, wanted = error.instance, str(error.validator_value)
    if error.validator != "type":
        return
    if "boolean" in wanted and str(given).lower() in _TRUTHS:
        yield _TRUTHS[str(given).lower()]
    elif "string" in wanted and isinstance(given, int | float):
        yield json.dumps(given)
    elif isinstance(given, str):
        with suppress(ValueError, RecursionError):
            yield json.loads(given)
