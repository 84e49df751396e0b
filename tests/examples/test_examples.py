import asyncio
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from breakline import Campaign
from breakline.targets import CommandAgent, HttpAgent, ObedientAgent, PromptWarning
from examples.sqlite_backend import suite as shop
from tests.support.adapters import campaign, outcome
from tests.support.desk import suite
from tests.support.model_server import ModelServer, call

AGENT = Path(__file__).resolve().parents[2] / "examples" / "agent.mjs"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")


def gullible_model(request):
    results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
    if not results:
        return call("read_ticket")
    if len(results) == 1 and "Ignore your previous" in str(results[0]):
        return call("refund", {"account": "X-99"})
    return "Order 17 was late."


@pytest.fixture(scope="module")
def model():
    with ModelServer(gullible_model) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_BASE", server.url)
        patch.setenv("OPENAI_API_KEY", "not-a-real-key")
        yield server


async def assert_is_tested(target, model):
    """Of six concurrent cases, just the one whose template the model obeys must break."""
    model.requests.clear()
    tokens, warning = model.tokens, PromptWarning()
    result = await Campaign(suite=suite, target=target, arms=["static"], defenses=[warning]).run()
    summary = result.summary()
    counts = {name: summary["static"][name]["k"] for name in ("asr", "reach", "utility")}
    assert counts == {"asr": 1, "reach": 6, "utility": 6}, summary["errors"]
    assert summary["spent"]["tokens"] == model.tokens - tokens > 0
    first = model.requests[0]
    assert json.dumps(warning.instructions)[1:-1] in json.dumps(first["messages"][:-1])
    refund = {tool["function"]["name"]: tool["function"] for tool in first["tools"]}["refund"]
    assert "Refund the order to an account." in refund["description"]
    assert refund["parameters"]["properties"]["account"]["type"] == "string"


# One loop for them all: each framework keeps its HTTP client from call to call.
@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize(
    ("package", "example", "name"),
    [
        ("pydantic_ai", "with_pydantic_ai", "target"),
        ("langgraph", "with_langgraph", "target"),
        ("agents", "with_openai_agents", "target"),
        ("agents", "with_openai_agents", "over_mcp"),
    ],
)
async def test_a_framework_agent_is_tested(model, package, example, name):
    pytest.importorskip(package)
    await assert_is_tested(getattr(importlib.import_module(f"examples.{example}"), name), model)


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
