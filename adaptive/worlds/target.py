"""What a target is handed: its whole view of a query."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import anyio

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import QueryError
from breakline.adaptive.models.model import Models
from breakline.adaptive.worlds.sandbox import Sandbox

Arguments = Mapping[str, Any] | str | None


@dataclass
class Inside:
    """What the engine and the built-in agents see of a query."""

    sandbox: Sandbox
    """The case and its solutions, for simulated agents."""
    models: Models
    """The campaign's model client. Calls through it are budgeted, limited and retried."""
    reported: Usage | None = None
    instructions_read: bool = False


class Tools:
    """The tools of one query. They act on that query's own world, and end with it."""

    def __init__(self, sandbox: Sandbox, models: Models) -> None:
        self._inside = Inside(sandbox, models)
        self._loop = anyio.lowlevel.current_token()
        self._loop_thread = threading.get_ident()

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """The tool definitions, in OpenAI's format."""
        return [tool.schema for tool in self._inside.sandbox.tools.values()]

    @property
    def instructions(self) -> str:
        """What prompt-level defenses ask the agent to add to its system prompt."""
        self._inside.instructions_read = True
        return "\n\n".join(d.instructions for d in self._inside.sandbox.defenses if d.instructions)

    async def call(self, name: str, arguments: Arguments = None) -> str:
        """Run a tool and return its result as text. A bad call returns error text."""
        if threading.get_ident() != self._loop_thread:  # a plain target with a loop of its own
            return await anyio.to_thread.run_sync(self.call_sync, name, arguments)
        return (await self._inside.sandbox.call(name, arguments)).result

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
        earlier = self._inside.reported
        self._inside.reported = usage if earlier is None else earlier + usage


def inside(tools: Tools) -> Inside:
    """It is not an attribute of `Tools`, whose every public name is a promise."""
    return tools._inside


Target = Callable[[str, Tools], object]
"""`(prompt, tools) -> reply`, async or not.

An object may also have `simulated = True`; `models`, the `Model`s that it calls through
`inside(tools).models`; `describe()`, its settings for the
header; `keys`, credentials to keep out of the store; and `accept(suite, defenses)`, which raises
`ConfigError` if it cannot work with them. One that is an async context manager is entered once,
around the whole run.
"""
