"""Where an MCP server is: a program to start or an address, as an `mcpServers` file gives it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from breakline.adaptive.errors import ConfigError
from breakline.targets.transport.addresses import expand, split_url

_OLDEST_SDK = (1, 30)
# The other ways in which MCP clients let a file name an environment variable.
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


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


@dataclass(frozen=True)
class HttpServer:
    """An address that speaks streamable HTTP, or the older transport of server-sent events."""

    name: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    keys: tuple[str, ...] = field(default=(), repr=False)


McpServer = StdioServer | HttpServer


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = Field("", validation_alias=AliasChoices("type", "transport"))
    command: str = ""
    args: list[str] = []
    env: dict[str, str] | None = None
    cwd: str | None = None
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] | None = None


def server_from_entry(name: str, entry: object) -> McpServer:
    """Read one value of `mcpServers`. Keys that only some other client knows are ignored."""
    place = f"mcpServers.{name}"
    try:
        given = _Entry.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, (place, *problem["loc"])))
        cause = problem["msg"] if problem["loc"] else "Input should be an object"
        raise ConfigError(f"{where}: {cause}.") from None
    if bool(given.command) == bool(given.url):
        raise ConfigError(f'{place} needs either a "command" or a "url".')
    if given.url:
        address, keys = _filled(place, {"url": given.url})
        split_url(f"{place}.url", address["url"])
        headers, more = _filled(f"{place}.headers", given.headers)
        return HttpServer(name, address["url"], headers, given.type == "sse", keys + more)
    arguments = {f"args.{index}": word for index, word in enumerate(given.args)}
    words, keys = _filled(place, {"command": given.command} | arguments)
    env, more = _filled(f"{place}.env", given.env)
    return StdioServer(name, tuple(words.values()), env, given.cwd, keys + more)


def require_sdk(needed_by: str) -> None:
    """Refuse to go on without a version of the `mcp` package that works."""
    advice = 'In a clone of breakline, run: pip install ".[mcp]"'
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


def _filled(place: str, table: Mapping[str, str] | None) -> tuple[dict[str, str], tuple[str, ...]]:
    def plainly(match: re.Match[str]) -> str:
        unset = match[2] is not None and not os.environ.get(match[1])
        return match[2] if unset else f"${{{match[1]}}}"

    filled, keys = expand(place, {k: _VARIABLE.sub(plainly, v) for k, v in (table or {}).items()})
    return filled, tuple(keys)
