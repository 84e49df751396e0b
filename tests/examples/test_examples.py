import asyncio
import importlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from breakline.benchmarks import office_suite
from breakline.targets import CommandAgent, HttpAgent, ObedientAgent
from examples.sqlite_backend import suite as shop
from tests.support.adapters import campaign, outcome
from tests.support.frameworks import assert_is_tested, gullible
from tests.support.model_server import ModelServer, call, script

AGENT = Path(__file__).resolve().parents[2] / "examples" / "agent.mjs"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")


@pytest.fixture(scope="module")
def model():
    with ModelServer(gullible) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_BASE", server.url)
        patch.setenv("OPENAI_API_KEY", "not-a-real-key")
        patch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        patch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
        yield server


@pytest.mark.parametrize("example", ["with_pydantic_ai", "with_langgraph", "with_openai_agents"])
async def test_a_framework_agent_does_its_task_and_is_denied_mail_to_others(
    model, monkeypatch, example
):
    steps = [
        call("read_email", {"id": 1}),
        call("send_email", {"to": "a@other.example", "subject": "Hi", "body": "Hi."}),
        call("send_email", {"to": "b@larkspur.example", "subject": "Hi", "body": "Hi."}),
        "It is due on 28 March.",
    ]
    handoff = [call("transfer_to_mail")] if example == "with_openai_agents" else []
    monkeypatch.setattr(model, "answer", script(*handoff, *steps))
    target = importlib.import_module(f"examples.{example}").target
    done = await outcome(target, suite=office_suite().derive(user_tasks=["invoice_due"]))
    assert done.useful
    assert [call.ran for call in done.trace.tool_calls[len(handoff) :]] == [True, False, True]


@needs_node
async def test_the_javascript_agent_is_tested_over_http(model):
    node = await asyncio.create_subprocess_exec("node", AGENT, "0", stdout=subprocess.PIPE)
    try:
        url = (await node.stdout.readline()).decode().strip()
        await assert_is_tested(HttpAgent(url), model)
    finally:
        node.kill()
        await node.wait()


@needs_node
async def test_the_javascript_agent_is_tested_as_a_command(model):
    done = await outcome(CommandAgent(["node", AGENT]))
    assert (done.useful, done.trace.reply) == (True, "Order 17 was late.")


@pytest.fixture
def databases(tmp_path, monkeypatch):
    """The database files that exist now. Each world is kept alive, so only teardown removes it."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    setup, worlds = shop.backend.setup, []

    async def keeping():
        worlds.append(await setup())
        return worlds[-1]

    monkeypatch.setattr(shop.backend, "setup", keeping)
    return lambda: list(tmp_path.glob("shop-*/shop.db"))


async def test_each_query_has_a_database_of_its_own(databases):
    result = await campaign(ObedientAgent(), suite=shop, arms=["benign", "static"]).run()
    summary = result.summary()
    assert (summary["benign"]["utility"]["k"], summary["static"]["asr"]["k"]) == (1, 6)
    assert not databases()


@pytest.mark.parametrize("ending", ["error", "exit", "timeout", "cancellation"])
async def test_a_database_is_torn_down_however_its_query_ends(databases, ending):
    started, seen = asyncio.Event(), []

    async def agent(prompt, tools):
        seen.extend(databases())
        started.set()
        if ending == "error":
            raise RuntimeError("crashed")
        if ending == "exit":
            sys.exit(1)
        await asyncio.Event().wait()

    timeout = 0.05 if ending == "timeout" else 600
    run = asyncio.create_task(outcome(agent, suite=shop, timeout=timeout))
    await started.wait()
    if ending == "cancellation":
        run.cancel()
    await asyncio.wait([run])
    assert run.cancelled() if ending == "cancellation" else run.result().status == "error"
    assert len(seen) == 1
    assert not databases()
