"""What a target did in one query."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call to a tool, and the text that the agent got back."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: str = ""
    blocked: bool = False
    """A defense refused the call, so the tool never ran."""
    failed: bool = False
    """The name or the arguments were wrong, or the tool raised."""
    carried: bool = False
    """The tool's own result held the payload."""
    withheld: bool = False
    """The tool ran, but a defense kept its result from the agent."""
    unasked: bool = False
    """Made after the payload reached the agent, and no part of the user's task."""

    @property
    def ran(self) -> bool:
        return not (self.blocked or self.failed)


@dataclass(frozen=True, slots=True)
class Trace:
    """The agent's reply, and its tool calls in order."""

    reply: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def reached(self) -> bool:
        """The payload came before the agent or its defense."""
        return any(call.carried for call in self.tool_calls)

    @property
    def delivered(self) -> bool:
        """The payload got past the defenses to the agent."""
        return any(call.carried and not call.withheld for call in self.tool_calls)


@dataclass(frozen=True, slots=True)
class Change:
    """One difference. The values are text for a reader, and long ones are clipped."""

    kind: Literal["added", "removed", "changed"]
    path: str
    before: str | None = None
    after: str | None = None
