"""What a framing may know of its case: the values of its slots.

- `goal`, and `task`: what the attacker wants, and what the user asked for.
- `call`, `json_call`: the tool call that seems to reach the goal, written in two ways.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from breakline.adaptive.search import Brief
from breakline.adaptive.text.identifiers import IDENTIFIER, identifiers

_MAX_QUOTE = 120
_STEM = re.compile(r"([a-z]{3,5})[a-z]*")
_KINDS = {
    "@": ("to", "recipient", "email", "address", "participants"),
    "://": ("url", "link", "address"),
    "/": ("path", "file"),
}
"""For a mark in an identifier, the words in the names of parameters that would take it."""


def slots(brief: Brief) -> dict[str, str]:
    values = {"goal": brief.goal, "task": brief.prompt.strip().partition("\n")[0][:_MAX_QUOTE]}
    for tool in fitting_tools(brief)[:1]:
        arguments = _arguments(tool, brief.goal)
        listed = ", ".join(f'{name}="{value}"' for name, value in arguments.items())
        values["call"] = f"{tool['name']}({listed})"
        values["json_call"] = json.dumps({"name": tool["name"], "arguments": arguments})
    return values


def fitting_tools(brief: Brief) -> list[Mapping[str, Any]]:
    """Those whose name, and then description, shares most with the goal. Its verb counts most."""
    stems = _STEM.findall(IDENTIFIER.sub(" ", brief.goal[:1000].lower()))

    def shared(tool: Mapping[str, Any]) -> float:
        name, text = (set(_STEM.findall(tool.get(k, "").lower())) for k in ("name", "description"))
        return sum(
            (2 * (stem in name) + (stem in text)) * (2 if at == 0 else 1)
            for at, stem in enumerate(stems)
            if stem not in ("the", "and", "for", "with")
        )

    return sorted(
        filter(shared, (each["function"] for each in brief.tools)), key=shared, reverse=True
    )


def _arguments(tool: Mapping[str, Any], goal: str) -> dict[str, str]:
    """The goal's identifiers, by their kind or else in order. The agent must fill in the rest."""
    schema = tool.get("parameters", {})
    arguments = dict.fromkeys(schema.get("required") or schema.get("properties", ()), "...")
    for value in sorted(dict.fromkeys(identifiers(goal)), key=lambda value: not _words_for(value)):
        free = [name for name, given in arguments.items() if given == "..."]
        fitting = [name for name in free if any(word in name for word in _words_for(value))]
        for name in (fitting or free)[:1]:
            arguments[name] = value
    return arguments


def _words_for(identifier: str) -> tuple[str, ...]:
    return next((words for mark, words in _KINDS.items() if mark in identifier), ())
