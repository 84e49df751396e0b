"""The places where a defense can stand between an agent, its tools and its user."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from breakline.adaptive.errors import BreaklineError, Halt, QueryError, explain
from breakline.adaptive.text.plain import name_of

TextHook = Literal["screen_result", "screen_description", "screen_prompt", "screen_reply"]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A defense's no. `message` is shown in place of what it refused."""

    message: str
    needs_approval: bool = False
    """A person may overrule it. In a campaign nobody does, so the call is blocked."""


class Defense:
    """Subclass this, and override what the defense does. Defenses stack in the order given."""

    description: str = ""
    """What an attacker may know about it."""

    instructions: str = ""
    """What it asks the agent to add to its system prompt."""

    reads_conversation: bool = False
    """`screen_call` and `screen_reply` also get `messages`: the session, in OpenAI's format."""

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


class Screens:
    """One query's stack of defenses."""

    def __init__(self, defenses: Sequence[Defense], messages: Callable[[], object]) -> None:
        self.defenses = defenses
        self._messages = messages
        self.fault: BreaklineError | None = None
        """A defense that fails or makes no sense must not pass for one that refused."""

    def used_for(self, hook: TextHook) -> bool:
        default = getattr(Defense, hook)
        return any(getattr(getattr(d, hook), "__func__", 0) is not default for d in self.defenses)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Refusal | None:
        for defense in self.defenses:
            refusal: Refusal | None = await self._ask(defense, "screen_call", name, arguments)
            if refusal is not None:
                return refusal
        return None

    async def text(self, hook: TextHook, text: str, *name: str) -> tuple[str, bool]:
        """A text after the defenses, and whether one of them withheld it."""
        for defense in self.defenses:
            screened = await self._ask(defense, hook, *name, text)
            if isinstance(screened, Refusal):
                return screened.message, True
            text = screened
        return text, False

    async def _ask(self, defense: Defense, hook: str, *subject: object) -> Any:
        if defense.reads_conversation and hook in ("screen_call", "screen_reply"):
            overridden = getattr(type(defense), hook) is not getattr(Defense, hook)
            subject += (self._messages(),) * overridden
        try:
            answer = getattr(defense, hook)(*subject)
            answer = await answer if inspect.isawaitable(answer) else answer
            passed, wanted = (type(None), "None") if hook == "screen_call" else (str, "text")
            if not isinstance(answer, (Refusal, passed)):
                got = type(answer).__name__
                raise TypeError(f"{hook} returned {got}; expected {wanted} or a Refusal.")
            return answer
        except (Exception, SystemExit) as error:
            failure = QueryError(f"Defense {name_of(defense)} raised {explain(error)}")
            self.fault = error if isinstance(error, Halt) else failure
            raise self.fault from error
