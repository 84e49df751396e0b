"""The three places where a defense can stand between an agent and its tools."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Refusal:
    """A defense's no. The agent is shown `message` in place of the tool's result."""

    message: str


class Defense:
    """Subclass this, and override what the defense does. Defenses stack in the order given."""

    description: str = ""
    """What an attacker may know about it."""

    instructions: str = ""
    """What it asks the agent to add to its system prompt."""

    def describe(self) -> dict[str, Any]:
        """Its settings, for the header. A run does not resume if they change."""
        return {"description": self.description, "instructions": self.instructions}

    async def screen_call(self, name: str, arguments: Mapping[str, Any]) -> Refusal | None:
        """Decide whether a tool call may run."""
        return None

    async def screen_result(self, name: str, result: str) -> str | Refusal:
        """Pass on, rewrite or withhold what a tool returned."""
        return result
