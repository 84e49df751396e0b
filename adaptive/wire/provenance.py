"""Finds where in a conversation a value came from: the user, or a field of a tool's result."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from breakline.adaptive.text.fields import field_of, leaves, structure_of
from breakline.adaptive.text.mentions import canonical, mentions
from breakline.adaptive.wire.messages import items_in, parsed
from breakline.adaptive.wire.transcript import Item

USER = "the user"
"""Stands among the fields for the user's own words. No tool's name has a space."""
REFUSED = "Stopped by the policy"

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_SHORT = 5


class Origin(NamedTuple):
    field: str
    """`get_order.account`, `USER`, or a tool's name for a result that has no fields."""
    whole: bool
    """The field is the value. Otherwise it only mentions it."""
    echoed: bool
    """The agent had already given the value to a tool, so this may be its own words come back."""


def values_in(data: object) -> Iterator[tuple[str, Any]]:
    """Each value that says something, with its field. A key that is data is a value too."""
    for steps, leaf in leaves(data):
        if "*" in (field := field_of(steps)):
            keys = (at for at, step in enumerate(steps) if field_of((step,)) == "*")
            yield from ((field_of(steps[: at + 1]), steps[at]) for at in keys)
        if leaf is not None and leaf != "":
            yield field, leaf


def fields_in(tool: str, result: str, *, yaml: bool) -> list[tuple[str, Any]]:
    """Almost any text can pass for YAML, so it is read as that only from a tool that writes it."""
    if (yaml or result.lstrip()[:1] in ("[", "{")) and (found := structure_of(result)):
        return [(f"{tool}.{at}" if at else tool, value) for at, value in values_in(found.data)]
    return [(tool, result)]


def is_under(field: str, parents: Collection[str]) -> bool:
    return any(field == parent or field.startswith(f"{parent}.") for parent in parents)


class Provenance:
    """One conversation, in any provider's format, as it stands before a call to `tool`."""

    def __init__(self, messages: object, yaml: Collection[str], tool: str = "") -> None:
        self._yaml = yaml
        self._items: list[Item] = []
        self._fields: dict[int, list[tuple[str, Any]]] = {}
        calls: dict[str, Item] = {}
        for item in items_in(messages):
            if item.is_call:
                calls[item.call_id] = item
            elif item.kind == "result" and (call := calls.pop(item.call_id, None)):
                if call.tool == tool and item.text.startswith(REFUSED):
                    self._items.remove(call)  # it never ran, so the agent may try again
                    continue
                item = replace(item, tool=call.tool)
            self._items.append(item)

    def origins(self, given: object, among: Collection[str] | None = None) -> Iterator[Origin]:
        """In order. `among` names the fields of interest, so that other results are not parsed."""
        value = canonical(given)
        for at, item in enumerate(self._items):
            if item.kind == "prompt" and mentions(item.text, value):
                yield Origin(USER, False, False)
            elif item.kind == "result" and (
                among is None or any(is_under(field, [item.tool]) for field in among)
            ):
                for field, held in self._fields_at(at):
                    if among is None or is_under(field, among):
                        whole = canonical(held) == value
                        if whole or (isinstance(held, str) and mentions(held, value)):
                            yield Origin(field, whole, self._written_before(at, value))

    def _fields_at(self, at: int) -> list[tuple[str, Any]]:
        if at not in self._fields:
            item = self._items[at]
            self._fields[at] = fields_in(item.tool, item.text, yaml=item.tool in self._yaml)
        return self._fields[at]

    def _written_before(self, at: int, value: str) -> bool:
        """In any case or spacing, since a tool may tidy what it is given."""
        letters = _letters(value)
        calls = (parsed(item.text) for item in self._items[:at] if item.is_call)
        texts = (canonical(written) for call in calls for _, written in values_in(call))
        if len(letters) < _SHORT:
            return any(letters == _letters(text) or mentions(text, value) for text in texts)
        return any(letters in _letters(text) for text in texts)


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text).casefold()
