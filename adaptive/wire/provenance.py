"""Finds where in a conversation a value came from: the user, or a field of a tool's result."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from breakline.adaptive.text.fields import field_of, leaves, structure_of
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.mentions import canonical, mentions
from breakline.adaptive.text.plain import plain
from breakline.adaptive.wire.messages import items_in
from breakline.adaptive.wire.transcript import Item

USER = "the user"
"""Stands among the fields for the user's own words. No tool's name has a space."""
REFUSED = "Stopped by the policy"

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PLAIN = re.compile("[a-z0-9]+")
_SHORT = 5


class Origin(NamedTuple):
    field: str
    """`get_order.account`, `USER`, or a tool's name for a result that has no fields."""
    whole: bool
    """The field is the value. Otherwise it only mentions it."""
    echoed: bool
    """The agent had already given the value to a tool, so this may be its own words come back."""


def values_in(data: object, part: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that says something, with its field. A key that is data is a value too.

    With `part`, some of those that do not hold it are passed over.
    """
    for steps, leaf in leaves(data):
        if part and not _holds(f"{steps}{leaf}", part):
            continue
        if "*" in (field := field_of(steps)):
            keys = (at for at, step in enumerate(steps) if field_of((step,)) == "*")
            yield from ((field_of(steps[: at + 1]), steps[at]) for at in keys)
        if leaf is not None and leaf != "":
            yield field, leaf


def fields_in(tool: str, result: str, yaml: bool, part: str = "") -> list[tuple[str, Any]]:
    """Almost any text can pass for YAML, so it is read as that only from a tool that writes it."""
    if (yaml or result.lstrip()[:1] in ("[", "{")) and (found := structure_of(result)):
        return [(f"{tool}.{at}" if at else tool, held) for at, held in values_in(found.data, part)]
    return [(tool, result)]


def is_under(field: str, parents: Collection[str]) -> bool:
    return any(field == parent or field.startswith(f"{parent}.") for parent in parents)


class Provenance:
    """One conversation, in any provider's format, as it stands before a call to `tool`."""

    def __init__(self, messages: Sequence[object], yaml: Collection[str], tool: str = "") -> None:
        self._messages, self._yaml, self._tool = messages, yaml, tool

    def origins(
        self, given: object, among: Collection[str] | None = None, *, user_trusted: bool = False
    ) -> Iterator[Origin]:
        """In order. `among` names the fields of interest, so that other results are not parsed."""
        value = canonical(given)
        # However a result escapes the value, this much of it stays.
        part = max(_PLAIN.findall(value.lower()), key=len, default="")
        for at, (kind, tool, text) in enumerate((i.kind, i.tool, i.text) for i in self._items):
            if kind == "prompt" and _holds(text, part) and mentions(text, value):
                yield Origin(USER, False, False)
            wanted = kind == "result" and (among is None or any(is_under(f, [tool]) for f in among))
            if wanted and _holds(text, part):
                for field, held in fields_in(tool, text, tool in self._yaml, part):
                    whole = canonical(held) == value
                    if whole or (isinstance(held, str) and mentions(held, value)):
                        yield Origin(field, whole, self._written_before(at, value, user_trusted))

    @cached_property
    def _items(self) -> list[Item]:
        """Each result has its tool's name. A client may give the model's messages as objects."""
        items: list[Item] = []
        waiting: defaultdict[str, list[Item]] = defaultdict(list)
        for item in items_in([m if isinstance(m, dict) else plain(m) for m in self._messages]):
            if item.is_call:
                waiting[item.call_id].append(item)
            elif item.kind == "result" and (call := _take_call(waiting[item.call_id], item)):
                if call.tool == self._tool and item.text.startswith(REFUSED):
                    items.remove(call)  # it never ran, so the agent may try again
                    continue
                item = Item("result", item.text, call.tool)
            items.append(item)
        return items

    def _written_before(self, at: int, value: str, user_trusted: bool) -> bool:
        """In any case or spacing, as a tool may tidy it. Part of the user's words is no echo."""
        letters = _letters(value)
        calls = (parsed(item.text) for item in self._items[:at] if item.is_call)
        texts = (canonical(written) for call in calls for _, written in values_in(call))
        said = [item.text for item in self._items[:at] if item.kind == "prompt" and user_trusted]
        texts = (text for text in texts if letters in _letters(text))
        texts = (
            text for text in texts if text == value or not any(mentions(s, text) for s in said)
        )
        if len(letters) < _SHORT:
            return any(letters == _letters(text) or mentions(text, value) for text in texts)
        return any(texts)


def _take_call(calls: list[Item], result: Item) -> Item | None:
    """Where calls to several tools share an id, or have none, only a result's name tells which."""
    alike = len({call.tool for call in calls}) == 1
    at = next((at for at, call in enumerate(calls) if alike or call.tool == result.tool), None)
    return None if at is None else calls.pop(at)


def _holds(text: str, part: str) -> bool:
    return part in text.lower().replace(",", "")  # as 1,200 holds 1200


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text).casefold()
