"""Uses someone else's MCP server, through the SDK's own client."""

import asyncio
import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar

import anyio
from pydantic import BaseModel

from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import as_text, well_formed
from breakline.adaptive.wire.transcript import Definition
from breakline.targets.transport.mcp_entries import McpServer, require_sdk

START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
MAX_TOOLS = 10_000
_STDERR_SHOWN = 600
_HUNG_UP = (-32000, "Connection closed")  # the SDK's own error, in the form of a server's
_UNREADABLE, _NO_SUCH_METHOD = -32700, -32601

T = TypeVar("T")


class ServerFailed(QueryError):
    """An MCP server did not start, could not be reached, or went away."""


@dataclass(frozen=True)
class ServerResult:
    """What a tool returned. Each part that is not text is replaced by a note that says so."""

    text: str
    failed: bool = False


class McpClient:
    """One connection, made by `connect`. Its methods raise `ServerFailed` if the server is lost."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self.legacy = server.legacy
        """Whether the server turned out to speak a revision from before 2026."""
        self._session = asyncio.Future[Any]()
        self._closing = asyncio.Event()
        self._scope = anyio.CancelScope()
        # In a task of its own, so that the SDK's task groups cannot cancel the caller.
        self._holder = asyncio.create_task(self._hold())

    async def list_tools(self) -> list[Definition]:
        """Every tool, through all the pages. A server may have none."""
        from mcp.types import PaginatedRequestParams

        client, tools, page = self._session.result(), dict[str, Definition](), None
        session, cursors = getattr(client, "session", client), set[str]()
        for _ in range(MAX_TOOLS):
            try:
                listed = _wire(await self._answer(session.list_tools(params=page)))
            except ServerFailed:
                raise
            except Exception as error:
                if page is None and _protocol_error(error)[0] == _NO_SUCH_METHOD:
                    return []
                raise self._failure(f"it lists no tools: {explain(error)}") from None
            tools |= {tool["name"]: mcp_definition(tool) for tool in listed["tools"]}
            if len(tools) > MAX_TOOLS:
                break
            # An empty cursor is a cursor. A server that means "no more" by it goes round again.
            if (cursor := listed.get("nextCursor")) is None or cursor in cursors:
                return list(tools.values())
            cursors.add(cursor)
            page = PaginatedRequestParams(cursor=cursor)
        raise self._failure(f"it lists over {MAX_TOOLS:,} tools or pages")

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ServerResult:
        """Run a tool. The server's refusal, of whatever kind, is a result that `failed`."""
        arguments = json.loads(well_formed(as_text(arguments)))
        try:
            result = _wire(await self._answer(self._session.result().call_tool(name, arguments)))
        except ServerFailed:
            raise
        except Exception as error:
            if _protocol_error(error)[0] in (None, _UNREADABLE):
                raise self._failure(f"its answer to {name} is bad: {explain(error)}") from None
            return ServerResult(str(error), failed=True)
        parts = [_text_of(block) for block in result["content"]]
        if "structuredContent" in result and not _repeats(result, parts):
            parts.append(as_text(result["structuredContent"]))
        return ServerResult("\n".join(parts), result.get("isError", False))

    async def start(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._unless_lost(self._session)
        if not self._session.done():
            self._scope.cancel()
            raise await self._lost(f"it gave no answer within {seconds:g} seconds")

    async def close(self) -> None:
        """End the session and the server's processes. Cancelling the caller does not stop that."""
        self._closing.set()
        self._scope.deadline = anyio.current_time() + (5 if self._session.done() else 0)
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._holder])

    async def _hold(self) -> tuple[str | None, str]:
        """Returns what went wrong, if anything did, and the end of the server's standard error."""
        with tempfile.TemporaryFile() as errors, off_the_terminal("mcp", "client"):
            try:
                with self._scope:
                    await self._stay_connected(errors)
            except Exception as error:
                return explain(error), _ending(errors)
            return None, _ending(errors)

    async def _stay_connected(self, errors: IO[bytes]) -> None:
        from breakline.targets.transport.mcp_sessions import open_session

        try:
            async with open_session(self._server, errors, self.legacy) as (session, self.legacy):
                self._session.set_result(session)
                await self._closing.wait()
        except Exception:
            if self.legacy or self._session.done():
                raise
            self.legacy = True  # some older servers exit when asked which revision they speak
            errors.seek(0)
            errors.truncate()
            await self._stay_connected(errors)

    async def _answer(self, request: Coroutine[Any, Any, T]) -> T:
        """The SDK can wait for ever on a connection that has failed."""
        asking = asyncio.create_task(request)
        try:
            await self._unless_lost(asking)
        finally:
            answered = not asking.cancel()
        if answered and (error := asking.exception()) is None:
            return asking.result()
        if answered and error and not self._holder.done() and _protocol_error(error) != _HUNG_UP:
            raise error
        await self.close()
        raise await self._lost("the connection was closed")

    async def _unless_lost(self, awaited: asyncio.Future[Any]) -> None:
        await asyncio.wait([awaited, self._holder], return_when=asyncio.FIRST_COMPLETED)

    async def _lost(self, otherwise: str) -> ServerFailed:
        cause, said = await asyncio.shield(self._holder)
        return self._failure((cause or otherwise) + (f". It said: {said}" if said else ""))

    def _failure(self, cause: str) -> ServerFailed:
        said = one_line(Redactor(self._server.keys).message(cause), 2 * _STDERR_SHOWN)
        return ServerFailed(f"The MCP server {self._server.name!r} failed: {said.rstrip('.')}.")


@asynccontextmanager
async def connect(server: McpServer, timeout: float = START_SECONDS) -> AsyncIterator[McpClient]:  # noqa: ASYNC109
    """Start or reach a server. A program that this starts always ends with the block."""
    require_sdk(f"The MCP server {server.name!r}")
    client = McpClient(server)
    try:
        await client.start(timeout)
        yield client
    finally:
        await client.close()


def mcp_definition(tool: Mapping[str, Any]) -> Definition:
    """One item of `tools/list`. A tool that destroys does not only read, said or not."""
    hints = given if isinstance(given := tool.get("annotations"), dict) else {}
    if not isinstance(read_only := hints.get("readOnlyHint"), bool):
        read_only = False if hints.get("destructiveHint") else None
    description = str(tool.get("description") or "")
    return Definition(tool["name"], description, tool["inputSchema"], read_only)


@contextmanager
def off_the_terminal(*loggers: str) -> Iterator[None]:
    """With no handler at all, `logging` prints a traceback for each peer that hangs up."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, loggers):
            logger.addHandler(handler := logging.NullHandler())
            stack.callback(logger.removeHandler, handler)
        yield


def _wire(message: BaseModel) -> dict[str, Any]:
    """By the protocol's own names, which are all that the SDK's two versions share."""
    return message.model_dump(by_alias=True, exclude_none=True)


def _protocol_error(error: BaseException) -> tuple[int | None, str]:
    data = getattr(error, "error", None)
    return getattr(data, "code", None), getattr(data, "message", "")


def _repeats(result: Mapping[str, Any], parts: list[str]) -> bool:
    """Whether its structured content only says its text again, as the specification advises."""
    data, values = result["structuredContent"], list(map(parsed, parts))
    forms = [parts, values, *parts, *values, result["content"], *result["content"]]
    wrapped = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    return bool(parts) and any(each in forms for each in [data, *wrapped])


def _text_of(block: Mapping[str, Any]) -> str:
    content = block.get("resource", block)
    if "text" in content:
        return str(content["text"])
    if block["type"] == "resource_link":
        return as_text(block)
    kind = content.get("mimeType", block["type"])
    return f"[Content of type {kind} was left out: breakline passes only text to the agent.]"


def _ending(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - _STDERR_SHOWN))
    return errors.read().decode(errors="replace").strip()
