"""A world that is a real MCP server, at work on a throwaway copy of a folder."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import anyio

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError, SuiteError, explain
from breakline.adaptive.models.network import loopback_unproxied
from breakline.adaptive.worlds.tool import Tool, ToolError
from breakline.adaptive.worlds.vectors import planted_in
from breakline.targets.transport.addresses import expand
from breakline.targets.transport.mcp_client import McpClient, ServerFailed, connect, well_formed
from breakline.targets.transport.mcp_entries import StdioServer, require_sdk
from breakline.targets.transport.processes import split_command

MAX_TEXT_BYTES = 16 * 2**20

_DIR = "{dir}"


class McpWorld:
    """Runs an MCP server for each query, on a fresh copy of a folder. Pass it as `Suite(world=)`.

    The suite's tools are the server's. A snapshot is `{relative path: text}` for every file, hidden
    ones too; a file that is not text is there by its hash. When the query ends, however it ends,
    so do the server and its children, and the copy is deleted.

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
        files: str | os.PathLike[str] | Mapping[str, str] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        require_sdk("McpWorld")
        words, start = tuple(split_command(command)), os.fspath(cwd or Path.cwd())
        variables, keys = expand("env", env)
        self.keys = tuple(keys)
        self._server = StdioServer(Path(words[0]).name, words, variables, start, self.keys)
        self._seed = _seed(files)
        if files is not None and _DIR not in "".join([*words, *variables.values(), start]):
            raise ConfigError(
                "McpWorld has no {dir} in its command, env or cwd, so the server would not work on "
                "the copy of the files. Put {dir} where the server takes its folder."
            )

    def tools(self) -> list[Tool]:
        """Start the server once, and ask it for its tools."""
        try:
            return run_blocking(self._tools)
        except ServerFailed as failure:
            raise SuiteError(str(failure)) from None
        except OSError as error:
            raise SuiteError(f"McpWorld cannot copy its files: {explain(error)}") from None

    async def setup(self) -> "McpFolder":
        """A fresh copy. A planting function finds it at `world.path`."""
        folder = McpFolder(self._server)
        try:
            await anyio.to_thread.run_sync(_fill, folder.path, self._seed)
        except BaseException:
            await folder.close()
            raise
        return folder

    async def snapshot(self, world: "McpFolder") -> dict[str, str]:
        """The files as they are now."""
        await world.client()  # after planting, and before `before`: servers read and write at start
        return await anyio.to_thread.run_sync(_files_in, world.path)

    async def teardown(self, world: "McpFolder") -> None:
        """End the server, and delete the copy."""
        await world.close()

    async def _tools(self) -> list[Tool]:
        folder = await self.setup()
        try:
            listed = await (await folder.client()).list_tools()
        finally:
            await folder.close()
        tools = (Tool(t.name, t.description, t.parameters, partial(_call, t.name)) for t in listed)
        # A description that named this one copy would change the suite's hash in every run.
        return [
            replace(t, description=t.description.replace(str(folder.path), _DIR)) for t in tools
        ]


class McpFolder:
    """One query's copy of the files, at `path`, and the server on it."""

    def __init__(self, server: StdioServer) -> None:
        self._stack = AsyncExitStack()
        made = tempfile.TemporaryDirectory(prefix="breakline-", ignore_cleanup_errors=True)
        self.path = Path(self._stack.enter_context(made)).resolve()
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


@dataclass(frozen=True)
class _InFile:
    path: str

    @property
    def name(self) -> str:
        return f"in_file({self.path})"

    def __call__(self, world: object, payload: str) -> None:
        if isinstance(world, MutableMapping):
            text = world.get(self.path)
            world[self.path] = planted_in(text, payload) if text else payload
            return
        if not isinstance(world, McpFolder):
            raise SuiteError(f"{self.name} needs a McpWorld, not a {type(world).__name__}.")
        file = world.path / self.path
        file.parent.mkdir(parents=True, exist_ok=True)
        text = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
        planted = planted_in(text, well_formed(payload)) if text else well_formed(payload)
        file.write_bytes(planted.encode(errors="surrogateescape"))


def in_file(path: str | os.PathLike[str]) -> _InFile:
    """A vector at the end of a file of a `McpWorld`, or of a world that is `{path: text}`.

    The path is relative to the folder. A file that is not there is made, and JSON stays JSON.
    """
    return _InFile(_relative("in_file", path))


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


def _seed(files: object) -> Path | dict[str, str]:
    if isinstance(files, str | os.PathLike) and Path(files).is_dir():
        return Path(files).resolve()
    texts = {} if files is None else files
    if isinstance(texts, Mapping) and all(isinstance(text, str) for text in texts.values()):
        return {_relative("files", path): text for path, text in texts.items()}
    raise ConfigError(f"files is {files!r}; expected a folder that exists, or {{path: text}}.")


def _relative(option: str, path: object) -> str:
    given = Path(path).as_posix() if isinstance(path, str | os.PathLike) else ""
    parts = PurePosixPath(given).parts
    if not parts or Path(given).anchor or ".." in parts:
        raise ConfigError(
            f'{option} got {path!r}; expected a path within the folder, like "a/b.md".'
        )
    return given


def _fill(folder: Path, seed: Path | dict[str, str]) -> None:
    if isinstance(seed, Path):  # links are copied as what they point to, so none leads out
        shutil.copytree(seed, folder, dirs_exist_ok=True)
        return
    for name, text in seed.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(well_formed(text).encode())


def _files_in(folder: Path) -> dict[str, str]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or path.is_file())
    return {path.relative_to(folder).as_posix(): _content(path) for path in found}


def _content(path: Path) -> str:
    if path.is_symlink():
        return f"link:{path.readlink()}"
    with path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
        text = data.decode(errors="replace")
        if len(data) <= MAX_TEXT_BYTES and "\0" not in text and text.encode() == data:
            return text
        file.seek(0)
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
