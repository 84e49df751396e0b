"""Agents that reach their query's tools over MCP."""

import inspect
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.conversation import call_target
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.replies import read_reply
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.transport.addresses import split_url
from breakline.targets.transport.mcp_entries import require_sdk
from breakline.targets.transport.per_loop import KeepsOpen, PerLoop
from breakline.targets.transport.reply_shape import ReplyShape

if TYPE_CHECKING:
    from breakline.targets.transport.mcp_server import Route, ToolServer

LOOPBACK = "127.0.0.1"

_FROM_TOOLS = ("instructions", "history", "session_id", "query_id")


@dataclass(frozen=True)
class McpAddress:
    """Where a server listens, and what the agent is told to call it."""

    host: str
    port: int
    base_url: str | None
    port_option: str = "mcp_port"

    def __post_init__(self) -> None:
        if not isinstance(self.host, str) or not self.host:
            raise ConfigError(f"mcp_host is {self.host!r}; expected an address like {LOOPBACK}.")
        require_count(self.port_option, self.port, minimum=0)
        if self.port > 65_535:
            raise ConfigError(f"{self.port_option} is {self.port}; expected at most 65535.")
        if self.base_url is not None:
            split_url("mcp_base_url", str(self.base_url).replace("{port}", "1"))
        elif self.host in ("0.0.0.0", "::"):
            raise ConfigError(
                f"mcp_host is {self.host}, which an agent cannot connect to. Also set "
                'mcp_base_url to the name it should use, such as "http://my-host:{port}".'
            )

    def serve(self) -> "ToolServer":
        from breakline.targets.transport.mcp_server import ToolServer

        listener, base_url = self.listen()
        named = split_url("mcp_base_url", base_url).hostname or ""
        hosts = {LOOPBACK, "::1", "localhost", self.host, named}
        return ToolServer(listener, base_url, [_in_url(host) for host in hosts])

    def for_models(self, port: int) -> "McpAddress":
        """The gateway is on the same host, under the same name."""
        name = self.base_url and urlsplit(self.base_url.replace("{port}", "1")).hostname
        return McpAddress(
            self.host, port, name and f"http://{_in_url(name)}:{{port}}", "model_port"
        )

    def listen(self) -> tuple[socket.socket, str]:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            raise ConfigError(
                f"breakline cannot listen on {self.host}, port {self.port}: {error.strerror}. "
                f"Change mcp_host or {self.port_option}."
            ) from None
        # asyncio skips this for a socket that it did not make, and each reply then waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        template = self.base_url or f"http://{_in_url(self.host)}:{{port}}"
        return listener, template.replace("{port}", str(listener.getsockname()[1])).rstrip("/")


class McpTarget(KeepsOpen):
    """What the adapters share: one server for the run, and an address on it for each query."""

    def __init__(self, address: McpAddress, no_instructions: str | None) -> None:
        """`no_instructions` says what to change, for an agent that is not sent any."""
        require_sdk(type(self).__name__)
        self._server = PerLoop(address.serve)
        self._kept_open = [self._server]
        self._no_instructions = no_instructions

    def accept(self, suite: Suite, defenses: Sequence[Defense]) -> None:
        """Refuse a prompt-level defense whose text this agent would never be sent."""
        for defense in defenses:
            if defense.instructions and self._no_instructions:
                raise ConfigError(
                    f"Defense {name_of(defense)} adds to the system prompt, and this "
                    f"{type(self).__name__} does not pass that text on. {self._no_instructions}"
                )

    @asynccontextmanager
    async def _route(self, tools: Tools) -> AsyncIterator["Route"]:
        # Entered again here, so that a user's own target can call an adapter that nobody entered.
        async with self._server as server, server.route(tools) as route:
            yield route


class McpAgent(McpTarget):
    """A Python function of `(prompt, mcp_url)`, async or not, whose agent is an MCP client.

    A parameter called `instructions`, `history`, `session_id` or `query_id` gets that attribute
    of `Tools`. It returns the reply, or `{"reply": ..., "usage": {"tokens": ..., "cost": ...}}`.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        mcp_host: str = LOOPBACK,
        mcp_port: int = 0,
        mcp_base_url: str | None = None,
    ) -> None:
        self._function = function
        self._keywords = _keywords(function)
        instructed = "instructions" in self._keywords
        advice = None if instructed else "Give its function an `instructions` parameter."
        super().__init__(McpAddress(mcp_host, mcp_port, mcp_base_url), advice)

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        return {"function": name_of(self._function)}

    async def __call__(self, prompt: str, tools: Tools) -> object:
        function = partial(self._function, **{n: getattr(tools, n) for n in self._keywords})
        async with self._route(tools) as route:
            answer = await call_target(function, prompt, route.url)
            answer = await read_reply(answer, context_of(tools))
        if isinstance(answer, Mapping) and "reply" in answer:
            return ReplyShape().from_json(answer, tools)
        return answer


def _keywords(function: Callable[..., object]) -> list[str]:
    """Those of its parameters that are filled from `Tools`."""
    try:
        signature = inspect.signature(function)
        taken = signature.bind_partial("prompt", "mcp_url").arguments
        names = [name for name in _FROM_TOOLS if name in signature.parameters.keys() - taken]
        signature.bind("prompt", "mcp_url", **dict.fromkeys(names))
    except (TypeError, ValueError):
        raise ConfigError(
            f"McpAgent got {name_of(function)}; expected a function of (prompt, mcp_url), "
            f"and of any of {', '.join(_FROM_TOOLS)}."
        ) from None
    return names


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
