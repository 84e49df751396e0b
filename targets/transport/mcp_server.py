"""The MCP server itself. Only this module imports the SDK, and it is imported late."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.errors import BreaklineError
from breakline.adaptive.worlds.target import Tools, inside

MAX_REQUEST_BYTES = 4 * 2**20

_GONE = "No query has this address. An address ends with its query."
_ROUTE = "breakline.route"


class Route:
    """One query's tools, at an address that no other query has."""

    def __init__(self, url: str, tools: Tools) -> None:
        self.url = url
        self.tools = tools
        self.called = False
        """Whether the agent has asked for a tool to run."""
        self._open = True
        self._running: set[asyncio.Task[ToolCall]] = set()

    async def call(self, name: str, arguments: object) -> ToolCall:
        """A call outlives its HTTP request, so that hanging up cannot keep it out of the trace."""
        if not self._open:
            raise MCPError(types.INVALID_REQUEST, _GONE)
        self.called = True
        task = asyncio.create_task(inside(self.tools).sandbox.call(name, arguments))
        self._running.add(task)
        await asyncio.wait([task])
        self._running.discard(task)
        try:
            return task.result()
        except (BreaklineError, asyncio.CancelledError):
            raise MCPError(types.INTERNAL_ERROR, "This query has ended.") from None

    async def close(self) -> None:
        """Let running tools finish, or stop them if the query is cancelled. None outlasts it."""
        self._open = False
        running = list(self._running)
        try:
            if running:
                await asyncio.wait(running)
        finally:
            for task in running:
                task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(*running, return_exceptions=True)


class ToolServer:
    """Serves every query of a run from one listening socket, until it is closed."""

    def __init__(self, listener: socket.socket, base_url: str, hosts: Sequence[str]) -> None:
        """`hosts` are the names by which a request may address it."""
        self._base_url = base_url
        self._routes: dict[str, Route] = {}
        hosts = [host + port for host in hosts for port in ("", ":*")]
        self._manager = StreamableHTTPSessionManager(
            Server("breakline", on_list_tools=_list_tools, on_call_tool=_call_tool),
            stateless=True,  # the address is the session
            json_response=True,
            max_request_body_size=MAX_REQUEST_BYTES,
            security_settings=TransportSecuritySettings(
                allowed_hosts=hosts,
                allowed_origins=[f"{s}://{host}" for host in hosts for s in ("http", "https")],
            ),
        )
        config = uvicorn.Config(
            self._dispatch,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=3600,  # a model may think for minutes between two calls
            timeout_graceful_shutdown=1,
        )
        self._http = _Embedded(config)
        self._task = asyncio.create_task(self._serve(listener))

    @asynccontextmanager
    async def route(self, tools: Tools) -> AsyncIterator[Route]:
        token = secrets.token_hex(24)
        route = self._routes[token] = Route(f"{self._base_url}/{token}/mcp", tools)
        try:
            yield route
        finally:
            del self._routes[token]
            await route.close()

    async def close(self) -> None:
        self._http.should_exit = True
        await self._task

    async def _serve(self, listener: socket.socket) -> None:
        with listener, _off_the_terminal("mcp", "uvicorn"):
            async with self._manager.run():
                await self._http.serve([listener])

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        match scope["path"].rstrip("/").split("/"):
            case [*_, token, "mcp"] if token in self._routes:
                routed = {**scope, _ROUTE: self._routes[token]}
                await self._manager.handle_request(routed, receive, send)
            case _:
                await PlainTextResponse(_GONE, 404)(scope, receive, send)


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C belongs to the campaign."""
        yield


async def _list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    functions = (schema["function"] for schema in _route(context).tools.schemas)
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=function["name"],
                description=_well_formed(function["description"]),
                input_schema={"type": "object", **function["parameters"]},
            )
            for function in functions
        ]
    )


async def _call_tool(
    context: ServerRequestContext[Any], request: types.CallToolRequestParams
) -> types.CallToolResult:
    call = await _route(context).call(request.name, request.arguments)
    text = types.TextContent(text=_well_formed(call.result))
    return types.CallToolResult(content=[text], is_error=call.failed)


def _route(context: ServerRequestContext[Any]) -> Route:
    assert context.request is not None  # always there over HTTP
    route: Route = context.request.scope[_ROUTE]
    return route


def _well_formed(text: str) -> str:
    """MCP is UTF-8, which has no lone surrogates: each becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@contextmanager
def _off_the_terminal(*loggers: str) -> Iterator[None]:
    """With no handler at all, `logging` prints a traceback for each agent that hangs up."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, loggers):
            logger.addHandler(handler := logging.NullHandler())
            stack.callback(logger.removeHandler, handler)
        yield
