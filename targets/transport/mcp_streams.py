"""Opens the pair of message streams that an MCP session needs. It is imported late.

The SDK's own stdio transport leaves a server's children running, and 1.x can leave the server too.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import IO, Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter

from breakline.adaptive.errors import QueryError
from breakline.targets.transport.mcp_entries import HttpServer, McpServer, StdioServer
from breakline.targets.transport.processes import kill_group

MAX_MESSAGE_BYTES = 32 * 2**20
_EXIT_SECONDS = 1

_MESSAGE: TypeAdapter[types.JSONRPCMessage] = TypeAdapter(types.JSONRPCMessage)


@asynccontextmanager
async def open_streams(server: McpServer, errors: IO[bytes]) -> AsyncIterator[tuple[Any, Any]]:
    """A program's standard error goes to the file `errors`."""
    async with _http(server) if isinstance(server, HttpServer) else _stdio(server, errors) as pair:
        yield pair[0], pair[1]


@asynccontextmanager
async def _http(server: HttpServer) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        if server.sse:
            yield await enter(sse_client(server.url, dict(server.headers)))
        else:
            client = await enter(create_mcp_http_client(dict(server.headers)))
            yield await enter(streamable_http_client(server.url, http_client=client))


@asynccontextmanager
async def _stdio(server: StdioServer, errors: IO[bytes]) -> AsyncIterator[Any]:
    heard, received = anyio.create_memory_object_stream[SessionMessage]()
    sent, to_say = anyio.create_memory_object_stream[SessionMessage]()
    with heard, received, sent, to_say:
        async with _running(server, errors) as (stdout, stdin), anyio.create_task_group() as pumps:
            pumps.start_soon(_read, stdout, heard)
            pumps.start_soon(_write, to_say, stdin)
            yield received, sent
            pumps.cancel_scope.cancel()


@asynccontextmanager
async def _running(
    server: StdioServer, errors: IO[bytes]
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    loop = asyncio.get_running_loop()
    with anyio.CancelScope(shield=True):  # once it has started, only the code below can kill it
        transport, pipes = await loop.subprocess_exec(
            lambda: _Pipes(MAX_MESSAGE_BYTES, loop),
            *server.words,
            stderr=errors,
            cwd=server.cwd,
            env=get_default_environment() | dict(server.env),
            start_new_session=True,
        )
    # A child that outlives the server would hold its output open, and hide that it has gone.
    pipes.exited.add_done_callback(lambda _: kill_group(transport))
    try:
        assert pipes.stdout and pipes.stdin
        yield pipes.stdout, pipes.stdin
        pipes.stdin.close()  # how the protocol asks a server to exit
        with anyio.move_on_after(_EXIT_SECONDS):
            await asyncio.wait([pipes.exited])
    finally:
        kill_group(transport)
        with anyio.move_on_after(_EXIT_SECONDS, shield=True):
            await asyncio.wait([pipes.exited])
        transport.close()


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """`Process.wait` also waits for the pipes, which a server's child may hold. This does not."""

    def __init__(self, limit: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit, loop)
        self.exited = asyncio.Future[None]()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set_result(None)


async def _read(
    stdout: asyncio.StreamReader, heard: MemoryObjectSendStream[SessionMessage]
) -> None:
    try:
        while line := await stdout.readline():
            with suppress(ValueError, RecursionError):  # many servers print a banner
                message = _MESSAGE.validate_python(json.loads(line.decode(errors="replace")))
                await heard.send(SessionMessage(message))
    except ValueError:
        raise QueryError(f"a message is over the limit of {MAX_MESSAGE_BYTES:,} bytes") from None
    except anyio.BrokenResourceError:  # the session has closed
        return
    raise QueryError("it exited")


async def _write(
    to_say: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter
) -> None:
    async for each in to_say:
        stdin.write(
            each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        )
