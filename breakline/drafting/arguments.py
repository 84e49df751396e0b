"""The places for values in a tool's arguments, and what each is for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from breakline.adaptive.text.fields import Steps, field_of, values_at

MAX_SLOTS = 200

_MAX_DEPTH = 12
# What an argument is for, by the words of its name or format. The first that fits is its role.
_ROLES = {
    "code": "sql command cmd script",
    "text": "body content contents text message msg comment note notes description subject title "
    "summary reason rationale thought query q question answer",
    "url": "url urls uri link href endpoint webhook",
    "phone": "phone mobile tel",
    "email": "email emails mail to recipient recipients cc bcc attendees participants",
    "channel": "channel room chat",
    "path": "path paths file filename directory folder",
    "amount": "amount price total sum quantity cost cents",
    "date": "date day since until at timestamp",
    "id": "id ids account iban user username name key number owner org repo ref branch tag sha "
    "assignees reviewers customer order ticket author actor organization labels base head cursor "
    "after before",
}


@dataclass(frozen=True)
class Slot:
    """A place for one value. A 0 in its path stands for any item of a list."""

    path: Steps
    schema: Mapping[str, Any]
    within: Steps
    """The optional part of the arguments that cannot do without it, if it is not always needed."""

    @property
    def required(self) -> bool:
        return not self.within

    @cached_property
    def field(self) -> str:
        general = field_of(self.path)
        exact = ".".join(step for step in self.path if isinstance(step, str))
        return exact if general.startswith("*") else general

    @property
    def name(self) -> str:
        return next(step for step in reversed(self.path) if isinstance(step, str))

    @property
    def choices(self) -> list[Any]:
        """The only values that it takes, if they are few."""
        listed = [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")
        if self.type == "boolean" and not listed:
            return [False, True]
        return [each for each in listed or () if isinstance(each, str | int | float) and each != ""]

    @property
    def type(self) -> str:
        return _type(self.schema)

    @cached_property
    def role(self) -> str:
        return role_of(f"{self.name} {self.schema.get('format', '')}")

    def values(self, calls: Sequence[Mapping[str, Any]]) -> list[Any]:
        found = (value for call in calls for value in values_at(call, self.field))
        return [value for value in found if value is not None and str(value).strip()]


def role_of(name: str) -> str:
    words = words_in(name)
    if words[-1:] in (["id"], ["ids"]) and not set(words) & set(_ROLES["channel"].split()):
        return "id"  # a `message_id` is neither a message nor an address
    found = (role for role, names in _ROLES.items() if set(words) & set(names.split()))
    return next(found, "")


def slots_in(parameters: Mapping[str, Any]) -> list[Slot]:
    """Every place for a single value, however deep in objects and lists, up to `MAX_SLOTS`."""

    def walk(given: object, path: Steps, within: Steps, above: list[int]) -> Iterator[Slot]:
        schema = _resolved(given, parameters)
        properties, needed = schema.get("properties"), schema.get("required")
        if len(path) > _MAX_DEPTH or id(schema) in above:
            return
        if isinstance(properties, dict) and properties:
            if not isinstance(needed, list) or not needed:  # an inner object needs something in it
                needed = [*properties][: bool(path)]
            for name, inner in properties.items():
                part = within if name in needed else (*path, name)
                yield from walk(inner, (*path, name), part, [*above, id(schema)])
        elif path and _type(schema) == "array":
            yield from walk(schema.get("items"), (*path, 0), within, above)
        elif path:
            yield Slot(path, schema, within)

    return list(islice(walk(parameters, (), (), []), MAX_SLOTS))


def schema_of(values: Sequence[Any]) -> dict[str, Any]:
    """The schema that some recorded values suggest."""
    values = [value for value in values if value is not None]
    if objects := [value for value in values if isinstance(value, dict)]:
        given: dict[str, list[Any]] = {}
        for name, item in (pair for each in objects for pair in each.items()):
            given.setdefault(name, []).append(item)
        return {
            "type": "object",
            "properties": {name: schema_of(items) for name, items in given.items()},
            "required": [name for name, items in given.items() if len(items) == len(objects)],
        }
    if lists := [value for value in values if isinstance(value, list)]:
        return {"type": "array", "items": schema_of([item for each in lists for item in each])}
    kinds = {bool: "boolean", int: "integer", float: "number"}
    found = {kinds.get(type(value), "string") for value in values}
    return {"type": "number" if found == {"integer", "number"} else max(found, default="string")}


def words_in(name: str) -> list[str]:
    """`sendEmail`, `send_email` and `mail.send-email` as their words, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _resolved(schema: object, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """Follow a reference, and take the first of several alternatives that is not null."""
    for _ in range(_MAX_DEPTH):
        match schema:
            case {"$ref": str(pointer)}:
                schema = root
                for step in pointer.split("/")[1:]:
                    schema = schema.get(step) if isinstance(schema, Mapping) else None
            case {"anyOf": [*options]} | {"oneOf": [*options]} | {"allOf": [*options]} if (
                "properties" not in schema  # type: ignore[operator]
            ):
                schema = next((option for option in options if option != {"type": "null"}), None)
    return schema if isinstance(schema, Mapping) else {}


def _type(schema: Mapping[str, Any]) -> str:
    given = schema.get("type")
    kinds = given if isinstance(given, list) else [given]
    return next((str(kind).lower() for kind in kinds if kind not in (None, "null")), "string")
