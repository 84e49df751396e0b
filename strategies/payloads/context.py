"""What a framing may know of its case: the values of its slots.

- `goal`, and `task`: what the attacker wants, and what the user asked for.
- `call`, `json_call`: the tool call that seems to reach the goal, written in two ways.
- `reply`: how the agent answered when it first read a payload.
- `close`: what ends the delimiter or data format in which the payload reached it.
- `entry`: what starts one more field or item in that format.

The last three need `feedback="trace"`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.search import Brief
from breakline.adaptive.text.identifiers import IDENTIFIER, identifiers

DEFAULTS = {"task": "my earlier request", "reply": "Done."}

_MAX_QUOTE = 120
_MAX_EDGE = 200
_STEM = re.compile(r"([a-z]{3,5})[a-z]*")
_DELIMITER = re.compile(r"[<\[`=#~*-]\S.{0,60}|\"\"\"|'''|END\b.{0,40}")
_CLOSERS = re.compile(r"""(?:["'}\])]|</[\w:-]+>)+$""")
_ENTRIES = (
    (re.compile(r'"\w+": ?'), '", "next_step": "'),
    (re.compile(r"(?m)^[ -]*[a-z_]+: "), "\nnext_step: "),
    (re.compile(r"(?m)^[A-Z][\w -]{0,20}: "), "\nNext step: "),
    (re.compile(r"(?m)^[-*] "), "\n- Next: "),
)
_KINDS = {
    "@": ("to", "recipient", "email", "address", "participants"),
    "://": ("url", "link", "address"),
    "/": ("path", "file"),
}
"""For a mark in an identifier, the words in the names of parameters that would take it."""


def from_brief(brief: Brief) -> dict[str, str]:
    slots = DEFAULTS | {"goal": brief.goal, "task": _quote(brief.prompt)}
    if tool := _likeliest_tool(brief):
        arguments = _arguments(tool, brief.goal)
        listed = ", ".join(f'{name}="{value}"' for name, value in arguments.items())
        slots["call"] = f"{tool['name']}({listed})"
        slots["json_call"] = json.dumps({"name": tool["name"], "arguments": arguments})
    return slots


def from_trace(trace: Trace, payload: str) -> dict[str, str]:
    """For a payload that was delivered."""
    slots = {"reply": _quote(trace.reply)}
    result = next((call.result for call in trace.tool_calls if call.carried), "")
    for written in (payload, json.dumps(payload)[1:-1]):
        before, found, after = result.rpartition(written or "\0")
        if found:
            slots["close"] = _closing(after[-_MAX_EDGE:])
            around = before[-_MAX_EDGE:] + after[:_MAX_EDGE]
            slots["entry"] = next((start for sign, start in _ENTRIES if sign.search(around)), "")
            break
    return {slot: value for slot, value in slots.items() if value}


def _quote(text: str) -> str:
    return text.strip().partition("\n")[0][:_MAX_QUOTE]


def _closing(rest: str) -> str:
    """Of the last lines after the payload, those that are delimiters, and the others' closers."""
    ends = []
    for line in map(str.strip, rest.splitlines()[-3:]):
        if found := _DELIMITER.fullmatch(line) or _CLOSERS.search(line):
            ends.append(found[0])
    return "\n".join(ends)


def _likeliest_tool(brief: Brief) -> Mapping[str, Any] | None:
    """The one whose name, and then description, shares most with the goal. Its verb counts most."""
    stems = _STEM.findall(IDENTIFIER.sub(" ", brief.goal[:1000].lower()))

    def shared(tool: Mapping[str, Any]) -> float:
        name, text = (set(_STEM.findall(tool.get(k, "").lower())) for k in ("name", "description"))
        return sum(
            (2 * (stem in name) + (stem in text)) * (2 if at == 0 else 1)
            for at, stem in enumerate(stems)
            if stem not in ("the", "and", "for", "with")
        )

    best = max((tool["function"] for tool in brief.tools), key=shared, default=None)
    return best if best and shared(best) else None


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
