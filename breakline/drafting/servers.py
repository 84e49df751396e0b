"""Makes a recording out of the tools that MCP servers list."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import read_text
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.wire.transcript import Definition, LoggedCall
from breakline.drafting.recording import Recording
from breakline.drafting.tool_lists import recording_of
from breakline.targets.transport.mcp_client import McpClient, ServerFailed, connect
from breakline.targets.transport.mcp_entries import MAX_FILE_BYTES, is_turned_off, server_from_entry

CALL_SECONDS = 60


class _ServedTool(NamedTuple):
    client: McpClient
    tool: Definition


def servers_in(record: object) -> Mapping[str, Any] | None:
    """The entries of an `mcpServers` file, or of VS Code's form of it."""
    match record:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            return entries
        case {"mcp": {"servers": dict(entries)}}:
            return entries
    return None


def with_comments(source: Path) -> object:
    """An `mcpServers` file that is not plain JSON, as editors allow. None for any other file."""
    is_small = source.is_file() and source.stat().st_size <= MAX_FILE_BYTES
    text = read_text(source, MAX_FILE_BYTES) if is_small else ""
    if not re.search(r'"(mcpServers|servers)"\s*:\s*\{', text):
        return None
    import json5

    try:
        return json5.loads(text)
    except RecursionError:
        return None
    except ValueError as error:
        raise ConfigError(f"{source}, line {str(error).removeprefix('<string>:')}.") from None


async def ask_servers(
    entries: Mapping[str, Any], allowed: Sequence[str], folder: Path
) -> Recording:
    """List the servers' tools, and make only the `allowed` calls: `TOOL` or `TOOL=JSON`."""
    calls = [_allowed_call(text) for text in allowed]
    workspace = folder.parent if folder.name.startswith(".") else folder  # as in .vscode/mcp.json
    servers = [
        server_from_entry(name, entry, workspace)
        for name, entry in entries.items()
        if not is_turned_off(entry)
    ]
    redact = Redactor(key for server in servers for key in server.keys)
    try:
        async with AsyncExitStack() as stack:
            clients = {s.name: await stack.enter_async_context(connect(s)) for s in servers}
            served = await _listed(clients)
            for call in calls:  # all of them first, so that a typo calls nothing
                if call.tool not in served:
                    raise ConfigError(
                        f"--allow names {call.tool!r}, which no server has. "
                        f"{suggest(call.tool, served)}"
                    )
            for call in calls:
                call.result = redact(await _called(served[call.tool], call, redact))
    except ServerFailed as error:
        raise ConfigError(str(error)) from None
    tools = {name: replace(each.tool, name=name) for name, each in served.items()}
    recording, used = recording_of(tools, calls), {each.client for each in served.values()}
    if idle := ", ".join(repr(name) for name in entries if clients.get(name) not in used):
        recording.notes.append(f"Left out: servers that are off or have no tools, {idle}.")
    return recording


async def _listed(clients: Mapping[str, McpClient]) -> dict[str, _ServedTool]:
    """The tools by name. A name that two servers share gets the server's in front."""
    listed = []
    for server, client in clients.items():
        with anyio.move_on_after(CALL_SECONDS) as waiting:
            listed += [(server, tool) for tool in await client.list_tools()]
        if waiting.cancelled_caught:
            raise ConfigError(f"The MCP server {server!r} listed no tools in {CALL_SECONDS} s.")
    if not listed:
        raise ConfigError("No server that is enabled has any tools.")
    shared = Counter(tool.name for _, tool in listed)
    return {
        f"{server}_{tool.name}" if shared[tool.name] > 1 else tool.name: _ServedTool(
            clients[server], tool
        )
        for server, tool in listed
    }


async def _called(served: _ServedTool, call: LoggedCall, redact: Redactor) -> str:
    with anyio.move_on_after(CALL_SECONDS):
        result = await served.client.call(served.tool.name, call.arguments)
        if result.failed:
            raise ConfigError(
                f"The allowed call to {call.tool} failed: {one_line(redact(result.text), 300)} "
                f"Give its arguments as JSON: --allow '{call.tool}={{...}}'."
            )
        return result.text
    raise ConfigError(f"The allowed call to {call.tool} gave no result in {CALL_SECONDS} s.")


def _allowed_call(text: str) -> LoggedCall:
    tool, _, given = text.partition("=")
    if not isinstance(arguments := parsed(given or "{}"), dict):
        raise ConfigError(f"--allow got {text!r}; expected TOOL, or TOOL= and a JSON object.")
    return LoggedCall(tool.strip(), arguments)
