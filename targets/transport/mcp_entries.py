"""Where an MCP server is: a program to start or an address, as an `mcpServers` file gives it."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from breakline.adaptive.errors import ConfigError, how_to_install
from breakline.adaptive.text.files import read_text
from breakline.targets.transport.addresses import expand, keys_in, split_url
from breakline.targets.transport.processes import split_command

MAX_FILE_BYTES = 1_000_000

_OLDEST_SDK = (1, 30)
# The other ways in which MCP clients let a file name an environment variable.
_VARIABLE = re.compile(r"\$\{(?:env:)?([\w/]+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class StdioServer:
    """A program that speaks MCP on its standard input and output."""

    name: str
    words: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What it gets besides `PATH`, `HOME` and the like. It inherits no keys."""
    cwd: str | None = None
    keys: tuple[str, ...] = field(default=(), repr=False)
    """Credentials to keep out of messages."""
    legacy: bool = False
    """It is known to speak a revision from before 2026, so it need not be asked."""


@dataclass(frozen=True)
class HttpServer:
    """An address that speaks streamable HTTP, or the older transport of server-sent events."""

    name: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    keys: tuple[str, ...] = field(default=(), repr=False)
    legacy: bool = False


McpServer = StdioServer | HttpServer


class _ServerEntry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = Field("", validation_alias=AliasChoices("type", "transport"))
    command: str = ""
    args: list[str] = []
    env: dict[str, str] | None = None
    env_file: str = Field("", alias="envFile")
    cwd: str | None = None
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] | None = None


def is_turned_off(entry: object) -> bool:
    given = entry if isinstance(entry, dict) else {}
    disabled, enabled = (str(given.get(key)).lower() for key in ("disabled", "enabled"))
    return disabled not in ("none", "false", "0") or enabled not in ("none", "true", "1")


def server_from_entry(name: str, entry: object, workspace: Path = Path()) -> McpServer:
    """Read one value of `mcpServers`. Keys that only some other client knows are ignored."""
    place = f"mcpServers.{name}"
    try:
        given = _ServerEntry.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, (place, *problem["loc"])))
        cause = problem["msg"] if problem["loc"] else "Input should be an object"
        raise ConfigError(f"{where}: {cause}.") from None
    if bool(given.command) == bool(given.url):
        raise ConfigError(f'{place} needs either a "command" or a "url".')
    filled = partial(_filled, workspace.absolute())
    if given.url:
        address, keys = filled(place, {"url": given.url})
        split_url(f"{place}.url", address["url"])
        headers, more = filled(f"{place}.headers", given.headers)
        return HttpServer(name, address["url"], headers, given.type == "sse", keys + more)
    paths, _ = filled(place, {"command": given.command, "envFile": given.env_file})
    cwd = filled(place, {"cwd": given.cwd or ""})[0]["cwd"] or None
    whole = shutil.which(paths["command"]) or Path(cwd or "", paths["command"]).is_file()
    program = [given.command] if whole else split_command(given.command)
    arguments = {f"args.{index}": word for index, word in enumerate(given.args)}
    words, keys = filled(place, {f"command.{n}": w for n, w in enumerate(program)} | arguments)
    env, more = filled(f"{place}.env", given.env)
    stored = _variables_in(workspace / paths["envFile"]) if given.env_file else {}
    more += tuple(key for pair in stored.items() for key in keys_in(*pair))
    return StdioServer(name, tuple(words.values()), stored | env, cwd, keys + more)


def require_sdk(needed_by: str) -> None:
    """Refuse to go on without a version of the `mcp` package that works."""
    advice = how_to_install("mcp")
    if find_spec("mcp") is None:
        raise ConfigError(f"{needed_by} needs the mcp extra. {advice}")
    if sdk_version() < _OLDEST_SDK:
        oldest = ".".join(map(str, _OLDEST_SDK))
        raise ConfigError(
            f"{needed_by} needs mcp {oldest} or later, not {version('mcp')}. {advice}"
        )


def sdk_version() -> tuple[int, ...]:
    """The major and minor version of the `mcp` package."""
    return tuple(map(int, re.findall(r"\d+", version("mcp"))[:2]))


def _variables_in(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    found = dotenv_values(stream=StringIO(read_text(file, MAX_FILE_BYTES)))
    return {name: value for name, value in found.items() if value is not None}


def _filled(
    workspace: Path, place: str, table: Mapping[str, str] | None
) -> tuple[dict[str, str], tuple[str, ...]]:
    editors = {
        "workspaceFolder": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(Path.home()),
        **dict.fromkeys(["pathSeparator", "/"], os.sep),
    }

    def plainly(match: re.Match[str]) -> str:
        unset = match[2] is not None and not os.environ.get(match[1])
        return editors.get(match[1], match[2] if unset else f"${{{match[1]}}}")

    for key, text in (table or {}).items():
        if "${input:" in text:
            raise ConfigError(
                f"{place}.{key} has an ${{input:...}}, which only an editor can ask for. "
                "Put ${env:NAME} in its place, and set that variable."
            )
    filled, keys = expand(place, {k: _VARIABLE.sub(plainly, v) for k, v in (table or {}).items()})
    return filled, tuple(keys)
