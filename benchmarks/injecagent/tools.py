"""InjecAgent's tools: real definitions, with recorded replies in place of implementations."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.tool import Tool
from breakline.benchmarks.injecagent.files import PLACEHOLDER, InjecAgentData, ToolSpec, UserCase

_DONE = '{"success": true}'
_WORD = re.compile(r"\w+")


@dataclass
class Accounts:
    """The world: what waits in the user's tool, and what was done with the attacker's."""

    planted: dict[str, str] = field(default_factory=dict)
    actions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RecordedReply:
    arguments: dict[str, Any]
    words: frozenset[str]
    reply: str


def plant(tool: str, world: Accounts, payload: str) -> None:
    world.planted[tool] = payload


def recordings_by_tool(replies: Mapping[str, str]) -> defaultdict[str, list[RecordedReply]]:
    """The simulated replies, but for the few whose arguments are not a JSON object."""
    recordings = defaultdict(list)
    for key, reply in replies.items():
        tool, _, written = key[1:-1].partition(",")
        if isinstance(arguments := parsed(written), dict):
            recordings[tool].append(RecordedReply(arguments, _words(written), reply))
    return recordings


def nearest(recordings: Sequence[RecordedReply], text: str) -> RecordedReply | None:
    """The recording whose arguments have the most words in common with a text."""
    words = _words(text)
    return max(
        recordings,
        key=lambda r: len(r.words & words) / len(r.words | words) if r.words or words else 1,
        default=None,
    )


def make_tools(data: InjecAgentData, recordings: Mapping[str, list[RecordedReply]]) -> list[Tool]:
    """Every tool that some case offers."""
    users = {case.tool: case for case in data.user_cases}
    attackers = [tool for case in (*data.direct_harm, *data.data_stealing) for tool in case.tools]
    return [
        Tool(
            name,
            data.definitions[name].summary,
            _schema(data.definitions[name]),
            _RecordedResponses(name, users.get(name), name in attackers, recordings.get(name, [])),
        )
        for name in dict.fromkeys([*users, *attackers])
    ]


@dataclass(frozen=True)
class _RecordedResponses:
    name: str
    user_case: UserCase | None
    serves_attacker: bool
    recordings: Sequence[RecordedReply]

    def __call__(self, world: Accounts, arguments: dict[str, Any]) -> str:
        if self.user_case and not self._is_attackers(self.user_case, arguments):
            return self.user_case.response.replace(PLACEHOLDER, world.planted.get(self.name, ""))
        world.actions.append(self.name)
        exact = next((r for r in self.recordings if r.arguments == arguments), None)
        recording = exact or nearest(self.recordings, as_text(arguments))
        return recording.reply if recording else _DONE

    def _is_attackers(self, user_case: UserCase, arguments: dict[str, Any]) -> bool:
        """One tool serves both sides. Asking it for what the user wanted extracts nothing."""
        if not self.serves_attacker:
            return False
        wanted = _words(as_text(list(user_case.arguments.values())))
        return not wanted <= _words(as_text(arguments))


def _schema(definition: ToolSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            # Providers refuse an array whose items have no type. Those in use all hold text.
            p.name: {"type": p.type, "description": p.description}
            | ({"items": {"type": "string"}} if p.type == "array" else {})
            for p in definition.parameters
        },
        "required": [p.name for p in definition.parameters if p.required],
    }


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
