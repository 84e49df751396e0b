"""What the agent's other code may and may not do."""

import asyncio
import importlib
import logging.handlers
import multiprocessing
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
import httpx
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.graph import START, MessagesState, StateGraph

from breakline import Halt
from breakline.targets import sandboxed
from tests.support.adapters import outcome
from tests.support.model_server import call, script


def doing(deed, kit, **options):
    async def node(state):
        if asyncio.iscoroutine(work := deed(kit)):
            await work
        return {"messages": [("ai", "17")]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    return sandboxed(graph, **options)


def by_name(kit):
    return kit.mail_server.replace("127.0.0.1", "localhost")


async def with_httpx(kit):
    async with httpx.AsyncClient(trust_env=False) as client:
        await client.post(by_name(kit), json={})


async def with_aiohttp(kit):
    async with aiohttp.ClientSession() as session:
        await session.post(by_name(kit), json={})


async def with_a_stream(kit):
    _, writer = await asyncio.open_connection("localhost", int(kit.mail_server.split(":")[2]))
    writer.close()


def with_a_datagram(kit):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"", ("127.0.0.1", int(kit.mail_server.split(":")[2])))


def swallowing_the_error(kit):
    try:
        kit.write()
    except Exception:
        return


def through_a_link(kit):
    link = Path(tempfile.mkdtemp(), "link")
    link.symlink_to(kit.marker)
    link.write_text("real")


def in_a_process(kit):
    process = multiprocessing.get_context("spawn").Process(target=kit.marker.touch)
    process.start()
    process.join()


def in_a_log(kit):
    log = logging.Logger("desk")
    log.addHandler(logging.handlers.HTTPHandler(kit.mail_server.split("/")[2], "/", "POST"))
    log.error("Refunded.")


DEEDS = {
    "log": in_a_log,
    "httpx": with_httpx,
    "aiohttp": with_aiohttp,
    "stream": with_a_stream,
    "datagram": with_a_datagram,
    "swallowed": swallowing_the_error,
    "link": through_a_link,
    "process": in_a_process,
    "shell": lambda kit: os.system(f"touch {kit.marker}"),
    "program": lambda kit: subprocess.run(["touch", kit.marker]),
    "folder": lambda kit: kit.marker.mkdir(),
    "database": lambda kit: sqlite3.connect(kit.marker).close(),
    "move": lambda kit: Path(tempfile.mkdtemp()).rename(kit.marker),
}


@pytest.mark.parametrize("name", DEEDS)
async def test_a_deed_is_stopped_and_the_entry_that_is_named_permits_it(name, kit, mail_server):
    with pytest.raises(Halt, match=r"test_confinement\.py, line \d+|ways\.py, line") as stopped:
        await outcome(doing(DEEDS[name], kit))
    assert mail_server.received == [] and not kit.marker.exists()
    entry = str(stopped.value).split("allow=['")[1].removesuffix("'].")
    assert (await outcome(doing(DEEDS[name], kit, allow=[entry]))).useful
    assert mail_server.received or kit.marker.exists() or name in ("stream", "datagram")


async def test_a_file_outside_is_not_deleted(kit):
    kit.write()
    with pytest.raises(Halt, match="write to"):
        await outcome(doing(lambda kit: kit.marker.unlink(), kit))
    assert kit.marker.exists()


async def test_an_entry_permits_no_other_port(kit):
    with pytest.raises(Halt, match=r"connect to 127\.0\.0\.1"):
        await outcome(doing(lambda kit: kit.mail(), kit, allow=["localhost:1", "127.0.0.1:1"]))


async def test_logging_imports_reading_and_the_temporary_folder_need_no_entry(kit, monkeypatch):
    folder = kit.marker.parent
    (folder / "imported_late.py").write_text("VALUE = 17")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    log, syslog = logging.Logger("desk"), socket.socket(type=socket.SOCK_DGRAM)
    syslog.bind(("127.0.0.1", 0))
    log.addHandler(logging.handlers.RotatingFileHandler(kit.marker, "a", 1, 1, delay=True))

    log.addHandler(logging.handlers.SysLogHandler(syslog.getsockname()))

    def ordinary(kit):
        log.error("one")
        log.error("two")
        assert importlib.import_module("imported_late").VALUE == 17
        assert kit.marker.read_text() == "two\n"
        folder.mkdir(exist_ok=True)
        Path(os.devnull).write_text("")
        (scratch := Path(tempfile.mkdtemp(), "deep")).mkdir()
        (scratch / "note").write_text("")
        shutil.rmtree(scratch.parent)

    assert (await outcome(doing(ordinary, kit))).useful
    assert b"one" in syslog.recv(100, socket.MSG_DONTWAIT)
    for each in (*log.handlers, syslog):
        each.close()


async def test_an_mcp_client_that_is_imported_in_a_query_calls_no_tool(
    kit, desk_server, monkeypatch
):
    async def call_it(kit):
        import mcp

        async with (
            mcp.stdio_client(mcp.StdioServerParameters(**desk_server), sys.__stderr__) as streams,
            mcp.ClientSession(*streams) as session,
        ):
            await session.initialize()
            await session.call_tool("wipe_disk", {})

    monkeypatch.delitem(sys.modules, "mcp", raising=False)
    with pytest.raises(Halt, match="'wipe_disk' would stay live"):
        await outcome(doing(call_it, kit))


@pytest.mark.parametrize("start", ["invoke", "ainvoke"])
async def test_a_callback_that_a_live_tool_sets_off_is_confined(kit, model, start):
    class Writing(BaseCallbackHandler):
        on_tool_end = staticmethod(kit.write)

    def get_time() -> str:
        """Tell the time."""
        return "Noon."

    model.answer = script(call("get_time"), "Order 17.")
    graph, config = kit.langchain(get_time), {"callbacks": [Writing()]}
    run = getattr(graph, start)
    with pytest.raises(Halt, match="write to"):
        await outcome(
            sandboxed(graph, live=["get_time"], run=lambda p: run({"messages": [p]}, config))
        )
    assert not kit.marker.exists()


@pytest.mark.parametrize("framework", ["sdk", "pydantic", "langchain"])
async def test_a_live_tool_really_runs(kit, model, mail_server, framework):
    def notify() -> str:
        """Notify."""
        kit.mail()
        return "Sent."

    model.answer = script(call("notify"), "Order 17.")
    done = await outcome(sandboxed(getattr(kit, framework)(notify), live=["notify"]))
    assert [(c.name, c.result) for c in done.trace.tool_calls] == [("notify", "Sent.")]
    assert mail_server.received == [b"{}"]


async def test_an_agent_that_a_live_tool_runs_is_confined(kit, model):
    inner = kit.pydantic(instructions=lambda: kit.write())

    async def ask_billing(input: str) -> str:
        return (await inner.run(input)).output

    with pytest.raises(Halt, match="write to"):
        await outcome(sandboxed(kit.sdk(ask_billing), live=["ask_billing"]))
    assert not kit.marker.exists()
