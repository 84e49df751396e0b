import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from breakline import ConfigError
from breakline.targets.transport.mcp_client import ServerFailed, ServerResult, connect
from breakline.targets.transport.mcp_entries import sdk_version, server_from_entry
from tests.support.adapters import has_ended

NOTES = str(Path(__file__).resolve().parents[2] / "support" / "notes_server.py")


def notes(**changes):
    return server_from_entry("notes", {"command": sys.executable, "args": [NOTES]} | changes)


async def assert_works(client):
    tools = {tool.name: tool for tool in await client.list_tools()}
    assert (tools["echo"].description, tools["echo"].read_only) == ("Say it back.", True)
    assert tools["echo"].parameters["required"] == ["text"]
    assert tools["crash"].read_only is None
    assert await client.call("echo", {"text": "é\n\ud800"}) == ServerResult("é\n\ufffd")
    assert (await client.call("echo", {})).failed
    assert (await client.call("missing", {})).failed
    picture = await client.call("photograph", {})
    assert not picture.failed
    assert picture.text.startswith("Here it is.\n[Content of type image/png was left out")


async def test_a_program_is_used_with_only_its_own_keys_and_ends_with_its_children(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "not for the server")
    monkeypatch.setenv("MINE", "mine")
    env = {"GIVEN": "${env:MINE} ${MINE:-no} ${ABSENT:-default}"}
    with pytest.raises(KeyError):  # the caller's own error, in no exception group
        async with connect(notes(env=env)) as client:
            await assert_works(client)
            assert (await client.call("variable", {"name": "GIVEN"})).text == "mine mine default"
            assert (await client.call("variable", {"name": "OTHER_KEY"})).text == "unset"
            processes = (await client.call("start_child", {})).text.split()
            raise KeyError
    assert all([await has_ended(int(pid)) for pid in processes])


@pytest.mark.parametrize("kind", ["streamable-http", "sse"])
async def test_a_server_is_used_over_http_and_its_loss_is_noticed(kind):
    process = await asyncio.create_subprocess_exec(
        sys.executable, NOTES, kind, stdout=subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        async with connect(server_from_entry("notes", {"type": kind, "url": url})) as client:
            await assert_works(client)
            process.kill()
            await process.wait()
            with pytest.raises(ServerFailed, match="'notes' failed"):
                await client.call("echo", {"text": "anyone?"})
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_a_crash_is_no_refusal_and_is_explained_without_keys():
    async with connect(notes(env={"NOTES_KEY": "hunter2-hunter2"})) as client:
        for _ in range(2):
            with pytest.raises(ServerFailed, match=r"It said: out of ink, with \[redacted\]"):
                await client.call("crash", {})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["no-such-program"], "No such file or directory: 'no-such-program'"),
        (["sh", "-c", "echo no licence >&2"], "It said: no licence"),
        (["sleep", "600"], "no answer within 1 seconds"),
    ],
)
async def test_a_program_that_does_not_start_is_explained(words, message):
    with pytest.raises(ServerFailed, match=message):
        async with connect(notes(command=words[0], args=words[1:]), timeout=1):
            pass


async def test_an_address_with_no_server_is_explained():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        entry = {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"}
        with pytest.raises(ServerFailed, match="'gone' failed"):
            async with connect(server_from_entry("gone", entry)):
                pass


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("node server.js", r"mcpServers\.x: Input should be an object"),
        ({}, 'either a "command" or a "url"'),
        ({"command": "node", "args": "server.js"}, r"mcpServers\.x\.args: .* valid list"),
        ({"url": "localhost"}, r"mcpServers\.x\.url is 'localhost'"),
        ({"command": "node", "env": {"K": "${input:key}"}}, r"x\.env\.K has .* only an editor"),
        ({"command": "node", "envFile": "missing.env"}, r"missing\.env cannot be read"),
        ({"command": "node", "env": {"K": "${NOT_SET}"}}, r"x\.env\.K needs .* NOT_SET"),
    ],
)
def test_a_bad_entry_is_refused_by_place(entry, message):
    with pytest.raises(ConfigError, match=message):
        server_from_entry("x", entry)


# Written from the specification: it answers each method, and each cursor, from a table.
TABLE = """
import json, sys
table = json.loads(sys.argv[1])
for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        cursor = asked.get("params", {}).get("cursor")
        result = table.get(asked["method"] + ("" if cursor is None else f"@{cursor}"))
        said = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **said}), flush=True)
"""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}
HELLO |= {"serverInfo": {"name": "table", "version": "1"}}


def answering(table):
    return connect(notes(args=["-S", "-c", TABLE, json.dumps(table)]))


def page(name, **more):
    return {"tools": [{"name": name, "inputSchema": {"type": "object"}}], **more}


@pytest.mark.skipif(sdk_version() < (2,), reason="the SDK speaks this revision from version 2")
async def test_a_server_of_revision_2026_07_28_alone_is_used():
    common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    table = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {}, **common},
        "tools/list": page("read", **common),
        "tools/call": {"resultType": "complete", "content": [{"type": "text", "text": "Hi."}]},
    }
    async with answering(table) as client:
        assert [tool.name for tool in await client.list_tools()] == ["read"]
        assert await client.call("read", {}) == ServerResult("Hi.")


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ({"": page("a", nextCursor=""), "@": page("b")}, ["a", "b"]),
        ({"": page("a", nextCursor=""), "@": page("a", nextCursor="")}, ["a"]),
        ({}, []),
    ],
)
async def test_every_page_of_tools_is_read_once(pages, names):
    table = {"initialize": HELLO} | {f"tools/list{at}": each for at, each in pages.items()}
    async with answering(table) as client:
        assert [tool.name for tool in await client.list_tools()] == names


@pytest.mark.parametrize(
    ("text", "structured", "kept"),
    [
        ("Found 1.", {"mails": ["Lunch?"]}, 'Found 1.\n{"mails": ["Lunch?"]}'),
        ('{"id":1}', {"id": 1}, '{"id":1}'),
        ("Lunch?", {"result": "Lunch?"}, "Lunch?"),
    ],
)
async def test_structured_content_is_kept_unless_the_text_says_the_same(text, structured, kept):
    result = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
    table = {"initialize": HELLO, "tools/list": page("read"), "tools/call": result}
    async with answering(table) as client:
        assert (await client.call("read", {})).text == kept


async def test_a_message_without_end_is_refused_at_its_limit():
    with pytest.raises(ServerFailed, match="over the limit of 33,554,432 bytes"):
        async with connect(notes(command="cat", args=["/dev/zero"])):
            pass
