"""A conversation with a model, whichever format it was written in."""

from dataclasses import dataclass, field
from typing import Any, Literal

WireFormat = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]


class Malformed(Exception):
    """A record that is not what its keys say. Whoever knows the file and line adds them."""


@dataclass(frozen=True)
class Item:
    """One thing that happened in a conversation."""

    kind: Literal[
        "system", "prompt", "reply", "call", "other call", "result", "reference", "unknown"
    ]
    """An "other call" is to a tool with no schema, such as a provider's shell. A "reference"
    stands for an item of an earlier answer."""
    text: str
    """What was said, a call's arguments, its result, or what could not be read."""
    tool: str = ""
    call_id: str = ""
    namespace: str = ""
    id: str = ""
    """What a reference to it says."""

    @property
    def is_call(self) -> bool:
        return self.kind in ("call", "other call")


@dataclass(frozen=True)
class Definition:
    """A tool, as the agent is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool | None = None
    """What an MCP server's annotations say, if they do."""
    namespace: str = ""


@dataclass(frozen=True)
class Transcript:
    """One request to a model and its answer. A stored conversation is all request."""

    asked: list[Item]
    answer: list[Item] = field(default_factory=list)
    model: str = ""
    tools: list[Definition] = field(default_factory=list)
    other_tools: list[str] = field(default_factory=list)
    """The names of those with no schema."""
    must_call: bool = False
    """The model was not allowed to answer with text."""
    follows: str = ""
    """The earlier answer or conversation that the provider puts before this request."""
    ids: tuple[str, ...] = ()
    """What a later request's `follows` may call this one."""

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(item.text for item in self.asked if item.kind == "system")


@dataclass
class LoggedCall:
    tool: str
    arguments: dict[str, Any]
    result: str | None = None
    steers: bool = False
    """The log shows that it only handed over to another agent, or gave the final answer."""


@dataclass
class LoggedTurn:
    prompt: str
    calls: list[LoggedCall] = field(default_factory=list)
    reply: str = ""
