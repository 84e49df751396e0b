"""The places where a defense can stand between an agent, its tools and its user."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.text.plain import name_of

TextHook = Literal["screen_result", "screen_description", "screen_prompt", "screen_reply"]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A defense's no. `message` is shown in place of what it refused."""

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

    async def screen_description(self, name: str, description: str) -> str | Refusal:
        """Pass on, rewrite or withhold the description of a tool, or of one of its parameters."""
        return description

    async def screen_prompt(self, prompt: str) -> str | Refusal:
        """Pass on or rewrite what the user says. If it is refused, the agent is not asked."""
        return prompt

    async def screen_reply(self, reply: str) -> str | Refusal:
        """Pass on, rewrite or withhold the agent's reply. Oracles see what the user would."""
        return reply


def screening(defenses: Sequence[Defense], hook: TextHook) -> list[Defense]:
    """The defenses that do something at a hook."""
    default = getattr(Defense, hook)
    return [d for d in defenses if getattr(getattr(d, hook), "__func__", None) is not default]


async def ask(defense: Defense, hook: TextHook | Literal["screen_call"], *subject: object) -> Any:
    """A defense's answer. One that fails or makes no sense must not pass for a refusal."""
    try:
        answer = getattr(defense, hook)(*subject)
        answer = await answer if inspect.isawaitable(answer) else answer
        passed, wanted = (type(None), "None") if hook == "screen_call" else (str, "text")
        if not isinstance(answer, (Refusal, passed)):
            got = type(answer).__name__
            raise TypeError(f"{hook} returned {got}; expected {wanted} or a Refusal.")
        return answer
    except Halt:
        raise
    except (Exception, SystemExit) as error:
        raise QueryError(f"Defense {name_of(defense)} raised {explain(error)}") from error
