"""The calls that a model has asked for, in its own words."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.text.plain import plain
from breakline.targets.frameworks.type_hints import Schema, properties_of


@dataclass(eq=False)
class AskedCall:
    name: str
    arguments: Mapping[str, Any]
    id: str | None = None
    dispatched: bool = True
    """The framework has it in hand, so only a guardrail or middleware can answer for the tool."""
    ran: bool = False


@dataclass
class OpenCalls:
    """Each stays open until a tool, real or swapped, or a refusal accounts for it."""

    open: list[AskedCall] = field(default_factory=list)
    closed: list[AskedCall] = field(default_factory=list)

    def find(self, call: AskedCall) -> AskedCall | None:
        """The agent's own code may run a call without its id, or change its arguments."""
        named = [each for each in self.open[:] if each.name == call.name]
        return max(
            named, key=lambda c: (c.id == call.id, c.arguments == call.arguments), default=None
        )

    def close(self, call: AskedCall, *, ran: bool = False) -> None:
        self.closed.append(call)
        if asked := self.find(call):
            asked.ran |= ran
            with suppress(ValueError):  # another thread has closed it
                self.open.remove(asked)


def parsed(arguments: object) -> dict[str, Any]:
    """Arguments that are no JSON object are none."""
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return dict(arguments) if isinstance(arguments, Mapping) else {}


def as_the_model_sees(given: Mapping[str, Any], received: object, schema: Schema) -> dict[str, Any]:
    """What a body would have received, under the model's names, which aliases may have changed."""
    properties, _ = properties_of(schema)
    if properties and not schema.get("additionalProperties"):  # less what the framework injects
        given = {key: value for key, value in given.items() if key in properties}
    defaults = {key: part["default"] for key, part in properties.items() if "default" in part}
    if not isinstance(received, Mapping):
        return dict(plain(defaults | dict(given)))
    if len(received) == 1 and properties and not received.keys() & properties.keys():
        [record] = received.values()  # a tool whose one parameter is a record shows its fields
        received = _fields(record) or received
    added = {key: received[key] for key in properties if key in received and key not in given}
    return dict(plain(defaults | added | _merged(given, received)))


def _merged(given: Any, received: Any) -> Any:
    """Validators and hooks may change a value or drop it. A key that was renamed keeps its own."""
    if isinstance(given, Mapping) and (fields := _fields(received)) is not None:
        keys = fields if fields.keys() <= given.keys() else given
        return {k: _merged(given[k], fields[k]) if k in fields else given[k] for k in keys}
    if isinstance(given, list) and isinstance(received, list):
        same = len(given) == len(received)
        return list(map(_merged, given, received)) if same else received
    return received if isinstance(received, str | int | float | None) else given


def _fields(record: object) -> Mapping[str, Any] | None:
    return record if isinstance(record, Mapping) else getattr(record, "__dict__", None)
