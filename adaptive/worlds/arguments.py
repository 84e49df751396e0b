"""A tool call's arguments: as the agent sent them, as they are recorded, and as they were used."""

import copy
import json
from collections.abc import Mapping
from typing import Any

from breakline.adaptive.text.plain import plain


def parsed(arguments: object) -> dict[str, Any] | None:
    """Models hand over their arguments as JSON text, and sometimes as nothing.

    None if they are not an object.
    """
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
    if arguments is None:
        return {}
    return dict(arguments) if isinstance(arguments, (dict, Mapping)) else None


def as_recorded(arguments: dict[str, Any] | None) -> dict[str, Any]:
    """A copy as JSON, which neither the agent nor the tool can change afterwards."""
    within = (id(arguments),)
    return {str(key): plain(value, within) for key, value in arguments.items()} if arguments else {}


def as_received(values: dict[str, Any], recorded: dict[str, Any]) -> dict[str, Any] | None:
    """What a tool is about to receive, safe from its edits, unless the record says the same."""
    if values == recorded and [*map(type, values.values())] == [*map(type, recorded.values())]:
        return None
    try:
        return copy.deepcopy(values)
    except Exception:
        return dict(values)
