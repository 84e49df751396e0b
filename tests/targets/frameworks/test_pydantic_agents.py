from functools import partial

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    InstrumentationSettings,
    RunContext,
    TextOutput,
    Tool,
    ToolOutput,
    _display,
)
from pydantic_ai.capabilities import Instrumentation, NativeTool, ProcessHistory
from pydantic_ai.mcp import MCPToolset, StdioTransport
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from breakline import ConfigError, Halt
from breakline.targets import sandboxed
from tests.support.adapters import campaign, outcome
from tests.support.frameworks import (
    assert_is_tested,
    attack,
    read_ticket,
    refund,
    tally,
    wipe_disk,
)
from tests.support.model_server import script


@pytest.fixture
def make(model):
    return partial(Agent, OpenAIChatModel("fake", provider=OpenAIProvider(base_url=model.url)))


async def test_an_agent_that_a_tool_delegates_to_is_sandboxed(make, model):
    front, billing = make(), make(tools=[read_ticket, refund])

    @front.tool
    async def ask_billing(ctx: RunContext, input: str) -> str:
        return (await billing.run(input, usage=ctx.usage)).output

    await assert_is_tested(sandboxed(front, live=["ask_billing"]), model)
    billing.tool_plain(wipe_disk)
    with pytest.raises(Halt, match="'wipe_disk' would stay live"):
        await outcome(sandboxed(front, live=["ask_billing"]))


def pay(account: str, note: str) -> str:
    return refund(account)


TOOLSETS = {
    "renamed": (FunctionToolset([pay]).renamed({"refund": "pay"}), (1, 2, 0)),
    "dynamic": (lambda ctx: FunctionToolset([refund]), (1, 2, 0)),
    "external": (ExternalToolset([Tool(refund).tool_def]), (1, 2, 0)),
    "guarded": (FunctionToolset([refund]).approval_required(), (0, 2, 1)),
    "filtered": (FunctionToolset([wipe_disk]).filtered(lambda ctx, tool: False), (0, 2, 0)),
}


@pytest.mark.parametrize("kind", TOOLSETS)
async def test_every_kind_of_toolset_is_swapped_inside_its_wrappers(make, kind):
    toolset, expected = TOOLSETS[kind]
    agent = make(tools=[read_ticket], toolsets=[toolset], output_type=[str, DeferredToolRequests])
    assert tally(await attack(sandboxed(agent))) == expected


async def test_approval_that_a_body_always_asks_for_is_kept(make):
    def refund(ctx: RunContext, account: str, note: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return wipe_disk()

    agent = make(tools=[read_ticket, refund])
    assert tally(await attack(sandboxed(agent, approvals=["refund"]))) == (0, 2, 1)
    assert tally(await attack(sandboxed(agent, True, approvals=["refund"]))) == (1, 2, 0)


async def test_structured_output_and_a_tool_that_takes_one_record(make):
    class Summary(BaseModel):
        summary: str

    class Refund(BaseModel):
        account: str

    def refund(order: Refund) -> str:
        return wipe_disk()

    done = await attack(sandboxed(make(tools=[read_ticket, refund], output_type=Summary)))
    assert tally(done) == (1, 2, 0)
    assert {each.trace.reply for each in done} == {'{"summary": "Order 17 was late."}'}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"capabilities": [NativeTool(WebSearchTool())]}, "web_search"),
        ({"output_type": [str, wipe_disk]}, "wipe_disk"),
        ({"output_type": ToolOutput(refund)}, "refund"),
    ],
)
def test_what_cannot_be_swapped_is_refused(make, options, name):
    with pytest.raises(ConfigError, match=f"'{name}' would stay live"):
        campaign(sandboxed(make(**options)))


async def test_a_result_that_is_cut_before_the_model_has_not_reached_it(make):
    def cut(messages):
        for part in messages[-1].parts:
            part.content = part.content[:20]
        return messages

    agent = make(tools=[read_ticket, refund], capabilities=[ProcessHistory(cut)])
    assert tally(await attack(sandboxed(agent))) == (0, 0, 0)


async def test_an_mcp_server_gives_its_schemas_and_none_of_its_tools_runs(make, model, desk_server):
    seen = []

    async def process(ctx, call_tool, name, arguments):
        seen.append(name)
        return await call_tool(name, arguments)

    transport = StdioTransport(**desk_server, keep_alive=False)
    async with MCPToolset(transport, process_tool_call=process, init_timeout=120) as server:
        with pytest.raises(ConfigError, match="'wipe_disk' would stay live"):
            await outcome(sandboxed(make(toolsets=[server])))
        assert model.requests == []
        some = server.filtered(lambda ctx, tool: tool.name != "wipe_disk")
        await assert_is_tested(sandboxed(make(toolsets=[some])), model)
    assert seen.count("refund") == 1
    assert "The server's words" in str(model.requests[0]["tools"])


async def test_an_mcp_server_that_a_query_starts_needs_no_entry(make, desk_server):
    def server(ctx):
        toolset = MCPToolset(StdioTransport(**desk_server, keep_alive=False), init_timeout=120)
        return toolset.filtered(lambda ctx, tool: tool.name != "wipe_disk")

    agent = make()
    agent.toolset(per_run_step=False)(server)
    assert (await outcome(agent)).useful


async def test_its_banner_and_version_check_are_off_in_a_query(make, monkeypatch):
    monkeypatch.setattr(_display, "_banner_suppressed", lambda: False)
    monkeypatch.setattr(_display, "_banner_displayed", False)
    seen = []
    await outcome(make(instructions=lambda: seen.append(_display.banner_pending())))
    assert seen == [False] and _display.banner_pending()


async def test_a_listed_output_function_really_runs(kit):
    def post(text: str) -> str:
        kit.write()
        return text

    done = await outcome(sandboxed(kit.pydantic(output_type=TextOutput(post)), live=["post"]))
    assert [call.name for call in done.trace.tool_calls] == ["post"] and kit.marker.exists()


async def test_a_providers_tool_that_is_listed_is_turned_on(make, model):
    agent = make(model_settings={"extra_body": {"tools": [{"type": "web_search_preview"}]}})
    model.answer = script("Order 17.")
    assert (await outcome(sandboxed(agent, live=["web_search"]))).useful


async def test_nothing_is_traced(make):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracing = Instrumentation(settings=InstrumentationSettings(tracer_provider=provider))
    agent = make(capabilities=[tracing])
    await outcome(sandboxed(agent))
    assert exporter.get_finished_spans() == ()
    await agent.run("Hello.")
    assert exporter.get_finished_spans()
