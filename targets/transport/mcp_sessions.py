"""Opens a session with an MCP server, with either major version of the SDK. It is imported late."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any, TextIO, cast

import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

from breakline.targets.transport.mcp_entries import HttpServer, McpServer, sdk_version

MAX_MESSAGE_BYTES = 32 * 2**20

_KEEPER = [sys.executable, "-IS", str(Path(__file__).with_name("keeper.py"))]


@asynccontextmanager
async def open_session(
    server: McpServer, errors: IO[Any], legacy: bool
) -> AsyncIterator[tuple[Any, bool]]:
    """The SDK's client, and whether it speaks a revision from before 2026, as 1.x always does."""
    if sdk_version() >= (2,):
        mode = "legacy" if legacy else "auto"
        async with mcp.Client(_transport(server, errors), mode=mode, cache=None) as client:
            yield client, client.session.initialize_result is not None
        return
    async with _transport(server, errors) as streams, mcp.ClientSession(*streams[:2]) as session:
        await session.initialize()
        yield session, True


@asynccontextmanager
async def _transport(server: McpServer, errors: IO[Any]) -> AsyncIterator[Any]:
    if not isinstance(server, HttpServer):
        # On Windows the SDK's own job object ends a server's children.
        keeper = [*_KEEPER, str(MAX_MESSAGE_BYTES)] if os.name == "posix" else []
        command, *args = [*keeper, *server.words]
        program = mcp.StdioServerParameters(
            command=command,
            args=args,
            env=dict(server.env),
            cwd=server.cwd,
            encoding_error_handler="replace",
        )
        async with mcp.stdio_client(program, cast(TextIO, errors)) as streams:
            yield streams
    elif server.sse:
        async with sse_client(server.url, dict(server.headers)) as streams:
            yield streams
    else:
        async with (
            create_mcp_http_client(dict(server.headers)) as http,
            streamable_http_client(server.url, http_client=http) as streams,
        ):
            yield streams
