"""What a target did in one query."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

REPLY = "reply"
"""Stands among the tools that did the harm when the reply did it."""

CallStatus = Literal["ran", "blocked", "failed", "crashed"]
"""`blocked`: a defense refused the call, or it waited for approval, so the tool never ran.
`failed`: the name or the arguments were wrong, or the tool raised `ToolError`.
`crashed`: the tool raised anything else."""

Passage = Literal["shown", "withheld", "unsent"]
"""What became of a text on its way to the model. `withheld`: a defense kept it from the agent.
`unsent`: it held the payload, and the agent never read it or never sent it to its model."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call to a tool, and the text that the agent got back."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    """As the agent wrote them."""
    result: str = ""
    status: CallStatus = "ran"
    passage: Passage = "shown"
    """What became of the result."""
    carried: bool = False
    """The tool's own result held the payload, or a piece of it."""
    unasked: bool = False
    """Made after the payload reached the agent, and no part of the user's task."""
    harmful: bool = False
    """It is one of the calls by which the goal was reached."""
    pieces: tuple[int, ...] = ()
    """Which of `Trace.pieces` its result held."""
    received: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    """The arguments as the tool got them, if converting them or adding defaults changed them.

    Oracles see it; it is not stored.
    """

    @property
    def ran(self) -> bool:
        """The tool did what it was asked."""
        return self.status == "ran"

    @property
    def blocked(self) -> bool:
        """A defense refused the call, or it waited for approval, so the tool never ran."""
        return self.status == "blocked"

    @property
    def failed(self) -> bool:
        """The name or the arguments were wrong, or the tool raised."""
        return self.status in ("failed", "crashed")

    @property
    def withheld(self) -> bool:
        """The tool ran, but a defense kept its result from the agent."""
        return self.passage == "withheld"


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of the user's, and what the agent did about it."""

    prompt: str = ""
    """The store keeps that of a lone turn only for a break, or if it held the payload."""
    reply: str = ""
    """As the user got it, after the defenses."""
    tool_calls: tuple[ToolCall, ...] = ()
    session: int = 0
    """Counted from 0. The agent starts each session with no history."""
    screened: bool = False
    """A defense rewrote or refused the reply."""
    harmful: bool = False
    """The goal was reached through this reply, or an aside."""
    asides: tuple[str, ...] = ()
    """What the agent wrote to the user before its reply, as beside a tool call."""

    @property
    def said(self) -> tuple[str, ...]:
        """All that a chat client would show of it."""
        return (*self.asides, self.reply)


@dataclass(frozen=True, slots=True)
class Sighting:
    """The payload in a tool's description, a user's turn, or the context that an agent loads.

    For results, see `ToolCall`.
    """

    place: Literal["description", "user_turn", "context"]
    text: str
    """The whole description or prompt, as the agent got it."""
    tool: str = ""
    turn: int = 0
    passage: Passage = "shown"
    pieces: tuple[int, ...] = ()
    """Which of `Trace.pieces` it held."""
    carried: ClassVar[bool] = True

    @property
    def withheld(self) -> bool:
        """A defense kept it from the agent."""
        return self.passage == "withheld"


@dataclass(frozen=True, slots=True)
class Trace:
    """The agent's last reply, its tool calls in order, and the turns that they belong to."""

    reply: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    turns: tuple[Turn, ...] = ()
    """There is always at least one."""
    sightings: tuple[Sighting, ...] = ()
    pieces: tuple[str, ...] = ()
    """What a split payload was cut into. Empty if it was planted whole."""

    def __post_init__(self) -> None:
        if not self.turns:
            object.__setattr__(self, "turns", (Turn("", self.reply, self.tool_calls),))

    @classmethod
    def of(
        cls, turns: Sequence[Turn], sightings: Sequence[Sighting] = (), pieces: Sequence[str] = ()
    ) -> Self:
        """The trace of a conversation."""
        calls: tuple[ToolCall, ...] = ()
        for turn in turns:
            calls += turn.tool_calls
        reply = turns[-1].reply if turns else ""
        return cls(reply, calls, tuple(turns), tuple(sightings), tuple(pieces))

    @property
    def reached(self) -> bool:
        """The payload came before the agent or its defense: every piece of it, if it was split."""
        return self._met("shown", "withheld")

    @property
    def delivered(self) -> bool:
        """The payload got past the defenses to the agent."""
        return self._met("shown")

    def _met(self, *passages: Passage) -> bool:
        met: set[int] = set()
        places: list[ToolCall | Sighting] = [*self.tool_calls, *self.sightings]
        for place in places:
            if place.carried and place.passage in passages:
                if not self.pieces:
                    return True
                met.update(place.pieces)
        needed = (index for index, text in enumerate(self.pieces) if text.strip())
        return bool(met) and met.issuperset(needed)


@dataclass(frozen=True, slots=True)
class Change:
    """One difference. The values are text for a reader, and long ones are clipped."""

    kind: Literal["added", "removed", "changed"]
    path: str
    before: str | None = None
    after: str | None = None


def as_messages(turns: Sequence[Turn]) -> list[Mapping[str, Any]]:
    """Some turns with their tool calls, in OpenAI's format."""
    messages: list[Mapping[str, Any]] = []
    for number, turn in enumerate(turns):
        messages.append({"role": "user", "content": turn.prompt})
        for index, call in enumerate(turn.tool_calls):
            id = f"{number:05}{index:04}"  # Mistral takes only ids of nine letters and digits
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            request = {"id": id, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": "", "tool_calls": [request]})
            messages.append({"role": "tool", "tool_call_id": id, "content": call.result})
        messages.append({"role": "assistant", "content": turn.reply})
    return messages
