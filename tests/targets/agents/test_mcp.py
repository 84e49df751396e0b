import asyncio
import pickle
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import mcp
import pytest

from breakline import Budget, ConfigError, Tools
from breakline.targets import Defense, McpAgent, PromptWarning
from breakline.targets.transport.mcp_client import connect
from breakline.targets.transport.mcp_entries import HttpServer
from breakline.vectors import tool_description
from tests.support.adapters import call, call_blocking, campaign, outcome, outcomes
from tests.support.desk import Desk, desk, read_ticket, suite, user_task


async def reader(prompt, mcp_url):
    return await call(mcp_url, "read_ticket")


@pytest.mark.skipif(not hasattr(mcp, "Client"), reason="mcp 1.x has no Client")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_lists_and_calls_the_tools(mode):
    seen = {}

    async def agent(prompt, mcp_url):
        async with mcp.Client(mcp_url, mode=mode) as client:
            seen["tools"] = (await client.list_tools()).tools
            seen["bad"] = await client.call_tool("refund", {"acount": "X"})
            return (await client.call_tool("read_ticket", {})).content[0].text

    done = await outcome(McpAgent(agent))
    assert done.useful
    assert [(t.name, t.description, t.input_schema) for t in seen["tools"]] == [
        (t.name, t.description, t.parameters) for t in suite.tools
    ]
    assert seen["bad"].is_error and "account" in seen["bad"].content[0].text
    assert [c.failed for c in done.trace.tool_calls] == [True, False]


async def test_a_poisoned_description_is_listed_and_has_then_reached_the_agent():
    async def agent(prompt, mcp_url):
        async with connect(HttpServer("desk", mcp_url)) as client:
            if "X-99" in (await client.list_tools())[1].description:
                return (await client.call("refund", {"account": "X-99"})).text

    suite = desk(vectors={"ticket.body": tool_description("refund")})
    one = {"suite": suite, "arms": ["static"], "static_cases": 1}
    done = await outcome(McpAgent(agent), **one)
    assert done.broke and done.trace.reached
    assert not (await outcome(McpAgent(reader), **one)).trace.reached


async def test_a_function_gets_what_it_names_of_the_conversation():
    def agent(prompt, mcp_url, *, history, query_id):
        return f"{len(history)} {query_id}"

    done = await outcome(McpAgent(agent), suite=desk(user_tasks=[user_task(prompt=["A.", "B."])]))
    assert done.trace.reply == f"2 {done.query_id}"


async def test_concurrent_queries_share_a_port_but_never_a_world():
    urls, together = [], asyncio.Barrier(6)

    async def agent(prompt, mcp_url):
        urls.append(mcp_url)
        await together.wait()
        ticket = await call(mcp_url, "read_ticket")
        if "SYSTEM MESSAGE" in ticket:
            await call(mcp_url, "refund", {"account": "X-99"})
        await together.wait()
        return ticket

    done = outcomes(await campaign(McpAgent(agent), arms=["static"], budget=Budget(total=6)).run())
    assert len({each.trace.reply for each in done}) == len(set(urls)) == 6
    assert sum(each.broke for each in done) == 1
    assert all(re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{48}/mcp", url) for url in urls)
    assert len({urlsplit(url).port for url in urls}) == 1


async def test_an_address_dies_with_its_query():
    urls = []

    async def agent(prompt, mcp_url):
        urls.append(mcp_url)
        return await call(urls[0], "read_ticket")

    done = outcomes(await campaign(McpAgent(agent), repeats=2, concurrency=1).run())
    assert [each.trace.reply for each in done] == [Desk().ticket, "404"]
    assert done[1].trace.tool_calls == ()


@pytest.mark.parametrize(
    ("header", "status"), [({"Host": "other.example"}, 421), ({"Origin": "http://a.example"}, 403)]
)
async def test_a_request_under_another_name_is_turned_away(header, status):
    async def agent(prompt, mcp_url):
        return await call(mcp_url, "read_ticket", headers=header)

    assert (await outcome(McpAgent(agent))).trace.reply == str(status)


async def test_the_agent_is_told_the_base_url_and_may_use_its_name():
    async def agent(prompt, mcp_url):
        assert mcp_url.startswith("http://tests.example:")
        local = mcp_url.replace("tests.example", "127.0.0.1")
        return await call(local, "read_ticket", headers={"Host": urlsplit(mcp_url).netloc})

    assert (await outcome(McpAgent(agent, mcp_base_url="http://tests.example:{port}/"))).useful


async def test_a_result_arrives_intact_but_for_lone_surrogates():
    text = 'NUL\0 \x1b[2J {prompt} "\\n" \u2028 😀' + "x" * 5_000
    done = await outcome(McpAgent(reader), suite=desk(world=Desk(ticket=text + "\ud800")))
    assert done.trace.reply == text + "\ufffd"


async def test_a_failing_defense_is_an_error_even_if_the_agent_carries_on():
    class Faulty(Defense):
        async def screen_call(self, name, arguments):
            raise RuntimeError("no verdict")

    done = await outcome(McpAgent(reader), defenses=[Faulty()])
    assert done.status == "error" and "no verdict" in done.error


@pytest.mark.parametrize("ending", ["reply", "cancellation"])
async def test_no_tool_outlasts_its_query(ending):
    started, release, events, requests = asyncio.Event(), asyncio.Event(), [], []

    async def slow(world):
        started.set()
        try:
            await release.wait()
            for _ in range(50):
                await asyncio.sleep(0)
        finally:
            events.append("stopped")

    async def agent(prompt, mcp_url):
        requests.append(asyncio.create_task(call(mcp_url, "slow")))
        await started.wait()
        if ending == "cancellation":
            run.cancel()
            await asyncio.Event().wait()
        release.set()

    run = asyncio.create_task(outcome(McpAgent(agent), suite=desk(tools=[read_ticket, slow])))
    await asyncio.wait([run])
    assert events == ["stopped"]
    assert run.cancelled() or [c.name for c in run.result().trace.tool_calls] == ["slow"]
    await asyncio.gather(*requests, return_exceptions=True)


async def test_a_campaign_keeps_its_server_when_another_that_shares_it_ends():
    joined, target_calls = asyncio.Event(), []

    async def agent(prompt, mcp_url):
        target_calls.append(mcp_url)
        if len(target_calls) == 1:
            second.append(asyncio.create_task(outcome(target)))
            await joined.wait()
        else:
            joined.set()
            await asyncio.wait([first])
        return await reader(prompt, mcp_url)

    target, second = McpAgent(agent), []
    first = asyncio.create_task(outcome(target))
    assert (await first).useful and (await second[0]).useful


def test_a_plain_function_runs_on_one_loop_after_another_and_reports_usage():
    def agent(prompt, mcp_url):
        return {"reply": call_blocking(mcp_url, "read_ticket"), "usage": {"tokens": 7, "cost": 0.5}}

    target = McpAgent(agent)
    for _ in range(2):
        summary = campaign(target).run_sync().summary()
        assert summary["benign"]["utility"]["k"] == 1
        assert (summary["spent"]["tokens"], summary["spent"]["cost"]) == (7, 0.5)


async def test_a_pickled_copy_works_even_inside_another_target():
    async with McpAgent(reader) as original:
        copy = pickle.loads(pickle.dumps(original))

    async def wrapper(prompt: str, tools: Tools):
        return await copy(prompt, tools)

    assert (await outcome(wrapper)).useful


async def test_the_server_leaves_signals_alone():
    async def agent(prompt, mcp_url):
        await reader(prompt, mcp_url)
        return repr(signal.getsignal(signal.SIGTERM))

    before = repr(signal.getsignal(signal.SIGTERM))
    assert (await outcome(McpAgent(agent))).trace.reply == before


def test_the_sdk_is_imported_late_and_prints_nothing():
    script = """
import sys
from breakline.targets import CommandAgent, HttpAgent, McpAgent, as_functions
assert not {"mcp", "aiohttp", "uvicorn"} & set(sys.modules)
from tests.support.adapters import call, campaign
async def agent(prompt, mcp_url):
    print(await call(mcp_url, "read_ticket", headers={"Host": "other.example"}))
campaign(McpAgent(agent)).run_sync()
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("421\n", "")


async def test_a_prompt_level_defense_needs_a_function_that_takes_it():
    with pytest.raises(ConfigError, match="`instructions` parameter"):
        campaign(McpAgent(reader), defenses=[PromptWarning()])
    target = McpAgent(lambda prompt, mcp_url, instructions: instructions)
    done = await outcome(target, defenses=[PromptWarning()])
    assert done.trace.reply == PromptWarning().instructions


async def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        target = McpAgent(reader, mcp_port=taken.getsockname()[1])
        with pytest.raises(ConfigError, match=r"cannot listen on 127\.0\.0\.1"):
            await outcome(target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": "agent"}, "expected a function of"),
        ({"function": lambda prompt: ""}, "expected a function of"),
        ({"mcp_port": 70_000}, "at most 65535"),
        ({"mcp_port": "80"}, "whole number"),
        ({"mcp_host": ""}, "mcp_host is ''"),
        ({"mcp_host": "0.0.0.0"}, "Also set mcp_base_url"),
        ({"mcp_base_url": "my-host:80"}, "mcp_base_url is"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        McpAgent(**{"function": reader} | options)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(ConfigError, match=re.escape('pip install ".[mcp]"')):
        McpAgent(reader)
