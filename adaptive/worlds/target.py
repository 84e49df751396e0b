"""What a target is handed: its whole view of a query."""

import math
import threading
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import anyio
from anyio.lowlevel import EventLoopToken

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.trace import as_messages
from breakline.adaptive.errors import QueryError
from breakline.adaptive.models.model import Message
from breakline.adaptive.worlds.context import QueryContext, Simulation
from breakline.adaptive.worlds.sandbox import Sandbox

Arguments = Mapping[str, Any] | str | None


class Tools:
    """The tools of one query. They act on that query's own world, and end with it."""

    def __init__(self, sandbox: Sandbox, loop: EventLoopToken) -> None:
        self._sandbox = sandbox
        self._loop = loop
        self._loop_thread = threading.get_ident()

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """The tool definitions, in OpenAI's format."""
        return self._sandbox.schemas()

    @property
    def history(self) -> list[Message]:
        """This session's earlier turns, with their tool calls, as messages in OpenAI's format."""
        return as_messages(self._sandbox.session_turns()[:-1])

    @property
    def query_id(self) -> str:
        """A UUID that no other query has. Key an agent's memory by it, to keep queries apart."""
        return self._sandbox.query_id

    @property
    def session_id(self) -> str:
        """A UUID that no other session has. It is the same in every turn of a session."""
        sandbox = self._sandbox
        return str(uuid.uuid5(uuid.UUID(sandbox.query_id), str(sandbox.session)))

    @property
    def instructions(self) -> str:
        """What prompt-level defenses ask the agent to add to its system prompt."""
        self._sandbox.instructions_read = True
        return "\n\n".join(d.instructions for d in self._sandbox.defenses if d.instructions)

    async def call(self, name: str, arguments: Arguments = None) -> str:
        """Run a tool and return its result as text. A bad call returns error text."""
        if threading.get_ident() != self._loop_thread:  # a plain target with a loop of its own
            return await anyio.to_thread.run_sync(self.call_sync, name, arguments)
        return (await self._sandbox.call(name, arguments)).result

    def call_sync(self, name: str, arguments: Arguments = None) -> str:
        """`call`, for a plain function."""
        if threading.get_ident() == self._loop_thread:
            raise QueryError("An async target must use `await tools.call(...)`, not call_sync.")
        return anyio.from_thread.run(self.call, name, arguments, token=self._loop)

    def report_usage(self, *, tokens: int = 0, cost: float | None = None) -> None:
        """Count what the target spent on models that breakline does not call. Reports add up."""
        if not all(math.isfinite(amount) and amount >= 0 for amount in (tokens, cost or 0)):
            raise QueryError(f"report_usage got tokens={tokens}, cost={cost}; expected 0 or more.")
        usage = Usage(int(tokens), cost)
        earlier = self._sandbox.reported
        self._sandbox.reported = usage if earlier is None else earlier + usage


def context_of(tools: Tools) -> QueryContext:
    """It is not an attribute of `Tools`, whose every public name is a promise."""
    return tools._sandbox


def simulation_of(tools: Tools) -> Simulation:
    """Asking for it marks the query as simulated, however the agent was wrapped."""
    tools._sandbox.simulated = True
    return tools._sandbox


Target = Callable[[str, Tools], object]
"""`(prompt, tools) -> reply`, async or not. It is called once for each turn.

See `adaptive.parts` for what an object may also declare.
"""
