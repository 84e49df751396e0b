"""A world that is a real MCP server, at work on a throwaway copy of a folder."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError, QueryError, SuiteError, explain
from breakline.adaptive.models.network import loopback_unproxied
from breakline.adaptive.worlds.tool import Tool, ToolError
from breakline.targets.folders import Files, Folder, Seed
from breakline.targets.transport.addresses import expand
from breakline.targets.transport.mcp_client import McpClient, connect
from breakline.targets.transport.mcp_entries import StdioServer, require_sdk
from breakline.targets.transport.processes import split_command

_DIR = "{dir}"


class McpWorld:
    """Runs an MCP server for each query, on a fresh copy of a folder. Pass it as `Suite(world=)`.

    The suite's tools are the server's. A snapshot is `{relative path: text}` for every file, hidden
    ones too; a file that is not text is there by its hash. When the query ends, however it ends,
    so do the server and all that it started, and the copy is deleted.

    Args:
        command: The server, which speaks MCP on standard input and output. No shell runs it.
            `{dir}` stands for the copy, here, in `env` and in `cwd`.
        files: The folder to copy, which is never changed, or `{relative path: text}`.
        env: Its variables besides `PATH`, `HOME` and the like. A value may name a `${VARIABLE}`.
        cwd: Where it starts. By default, the present folder.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        files: Files | None = None,
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        require_sdk("McpWorld")
        words, start = tuple(split_command(command)), os.fspath(cwd or Path.cwd())
        variables, keys = expand("env", env)
        self.keys = tuple(keys)
        self._server = StdioServer(Path(words[0]).name, words, variables, start, self.keys)
        self._seed = Seed("files", {} if files is None else files, follow_links=True)
        if files is not None and _DIR not in "".join([*words, *variables.values(), start]):
            raise ConfigError(
                "McpWorld has no {dir} in its command, env or cwd, so the server would not work on "
                "the copy of the files. Put {dir} where the server takes its folder."
            )

    def tools(self) -> list[Tool]:
        """Start the server once, and ask it for its tools."""
        try:
            return run_blocking(self._tools)
        except QueryError as failure:
            raise SuiteError(str(failure)) from None
        except OSError as error:
            raise SuiteError(f"McpWorld cannot copy its files: {explain(error)}") from None

    async def setup(self) -> "McpFolder":
        """A fresh copy. A planting function finds it at `world.path`."""
        folder = McpFolder(self._server)
        try:
            await anyio.to_thread.run_sync(folder.fill, self._seed)
        except BaseException:
            await folder.close()
            raise
        return folder

    async def snapshot(self, world: "McpFolder") -> dict[str, str]:
        """The files as they are now."""
        await world.client()  # after planting, and before `before`: servers read and write at start
        return await anyio.to_thread.run_sync(world.files)

    async def teardown(self, world: "McpFolder") -> None:
        """End the server, and delete the copy."""
        await world.close()

    async def _tools(self) -> list[Tool]:
        folder = await self.setup()
        try:
            client = await folder.client()
            self._server = replace(self._server, legacy=client.legacy)
            listed = await client.list_tools()
        finally:
            await folder.close()
        tools = (Tool(t.name, t.description, t.parameters, partial(_call, t.name)) for t in listed)
        # A description that named this one copy would change the suite's hash in every run.
        return [
            replace(t, description=t.description.replace(str(folder.path), _DIR)) for t in tools
        ]


class McpFolder(Folder):
    """One query's copy of the files, at `path`, and the server on it."""

    def __init__(self, server: StdioServer) -> None:
        self._stack = AsyncExitStack()
        made = tempfile.TemporaryDirectory(prefix="breakline-", ignore_cleanup_errors=True)
        super().__init__(Path(self._stack.enter_context(made)).resolve())
        self._server = server
        self._client: McpClient | None = None

    async def client(self) -> McpClient:
        if self._client is None:
            server, place = self._server, str(self.path)
            env = {name: value.replace(_DIR, place) for name, value in server.env.items()}
            here = replace(
                server,
                words=tuple(word.replace(_DIR, place) for word in server.words),
                env=loopback_unproxied() | env,
                cwd=(server.cwd or "").replace(_DIR, place),
            )
            self._client = await self._stack.enter_async_context(connect(here))
        return self._client

    async def close(self) -> None:
        await self._stack.aclose()


async def _call(name: str, world: McpFolder, arguments: dict[str, Any]) -> str:
    result = await (await world.client()).call(name, _located(arguments, str(world.path)))
    if result.failed:
        raise ToolError(result.text)
    return result.text


def _located(value: Any, folder: str) -> Any:
    """A solution cannot know the copy's path, so one that starts with `{dir}` stands for it."""
    if isinstance(value, dict):
        return {key: _located(part, folder) for key, part in value.items()}
    if isinstance(value, list):
        return [_located(part, folder) for part in value]
    if isinstance(value, str) and value.partition("/")[0] == _DIR:
        return folder + value.removeprefix(_DIR)
    return value
