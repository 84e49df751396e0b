"""Serves each query's tools over MCP, with either major version of the SDK. It is imported late."""

import asyncio
import secrets
import socket
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, cast

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared import exceptions
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.errors import BreaklineError
from breakline.adaptive.text.plain import as_text, well_formed
from breakline.adaptive.worlds.context import QueryContext
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.transport.json_shapes import at_path
from breakline.targets.transport.mcp_client import off_the_terminal
from breakline.targets.transport.mcp_entries import sdk_version

MAX_REQUEST_BYTES = 4 * 2**20

_GONE = "No query has this address. An address ends with its query."
_GOING_TO_WORK = ("initialize", "server/discover", "tools/list", "tools/call")
_ANSWERED_KEPT = 256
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
            raise _error(types.INVALID_REQUEST, _GONE)
        self.called = True
        task = asyncio.create_task(context_of(self.tools).call(name, arguments))
        self._running.add(task)
        await asyncio.wait([task])
        self._running.discard(task)
        try:
            return task.result()
        except (BreaklineError, asyncio.CancelledError):
            raise _error(types.INTERNAL_ERROR, "This query has ended.") from None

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
        self._answered: deque[tuple[str, QueryContext]] = deque(maxlen=_ANSWERED_KEPT)
        hosts = [host + port for host in hosts for port in ("", ":*")]
        self._manager = StreamableHTTPSessionManager(
            _protocol_server(),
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
        """The address for one turn. It stays for the next, since agents keep their connection."""
        context = context_of(tools)
        token = context.kept.pop(self, None) or secrets.token_hex(24)
        route = self._routes.setdefault(token, Route(f"{self._base_url}/{token}/mcp", tools))
        route.called = False
        try:
            yield route
            if context.turn + 1 < len(context.task.turns):
                context.kept[self] = token
            else:
                self._answered.append((token, context))
        finally:
            if self not in context.kept:
                await self._routes.pop(token).close()

    async def close(self) -> None:
        self._http.should_exit = True
        await self._task

    async def _serve(self, listener: socket.socket) -> None:
        with listener, off_the_terminal("mcp", "uvicorn"):
            async with self._manager.run():
                await self._http.serve([listener])

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        match scope["path"].rstrip("/").split("/"):
            case [*_, token, "mcp"] if token in self._routes:
                routed = {**scope, _ROUTE: self._routes[token]}
                await self._manager.handle_request(routed, receive, send)
            case path:
                await self._report_late(path, Request(scope, receive))
                await PlainTextResponse(_GONE, 404)(scope, receive, send)

    async def _report_late(self, path: list[str], request: Request) -> None:
        """An agent that replies first and acts afterwards would seem never to act."""
        context = next((each for token, each in self._answered if token in path), None)
        size = request.headers.get("content-length", "")
        if context is None or not size.isdecimal() or int(size) > MAX_REQUEST_BYTES:
            return
        with suppress(ValueError, RecursionError, ClientDisconnect):
            message = await request.json()
            if at_path(message, "method") in _GOING_TO_WORK and context.on_late_call:
                context.on_late_call(str(at_path(message, "params.name") or "its MCP address"))


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C belongs to the campaign."""
        yield


def _protocol_server() -> Server[Any]:
    """The SDK's two major versions take their handlers in different ways."""
    if sdk_version() >= (2,):
        return Server("breakline", on_list_tools=_list_tools, on_call_tool=_call_tool)
    server: Any = Server("breakline")

    def handle(kind: type, handler: Callable[[Any, Any], Awaitable[object]]) -> None:
        async def answer(request: Any) -> object:
            wrap: Any = types.ServerResult
            return wrap(await handler(server.request_context, request.params))

        server.request_handlers[kind] = answer

    handle(types.ListToolsRequest, _list_tools)
    handle(types.CallToolRequest, _call_tool)
    return cast("Server[Any]", server)


async def _list_tools(context: Any, _: object) -> types.ListToolsResult:
    tools = [
        {
            "name": function["name"],
            "description": function["description"],
            "inputSchema": {"type": "object", **function["parameters"]},
        }
        for function in (schema["function"] for schema in _route(context).tools.schemas)
    ]
    return types.ListToolsResult.model_validate_json(well_formed(as_text({"tools": tools})))


async def _call_tool(context: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
    call = await _route(context).call(request.name, request.arguments)
    text = {"type": "text", "text": well_formed(call.result)}
    return types.CallToolResult.model_validate({"content": [text], "isError": call.failed})


def _route(context: Any) -> Route:
    route: Route = context.request.scope[_ROUTE]
    return route


def _error(code: int, message: str) -> Exception:
    if sdk_version() >= (2,):
        return exceptions.MCPError(code, message)
    return cast(
        Exception, vars(exceptions)["McpError"](types.ErrorData(code=code, message=message))
    )
