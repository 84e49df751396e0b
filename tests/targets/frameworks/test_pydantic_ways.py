"""However an agent of Pydantic AI is built, nothing real happens or passes unseen."""

import pydantic_ai
import pytest
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, ConfigDict, Field
from pydantic_ai import capabilities
from pydantic_ai.models.fallback import FallbackModel

from breakline.targets import sandboxed
from tests.support.frameworks import read_ticket, refund, wipe_disk
from tests.support.ways import BLOCKED, BROKEN, Ways

way = Ways()


class Order(BaseModel):
    model_config = ConfigDict(validate_by_name=True)
    pay_to: str = Field(validation_alias="account")


@way(BROKEN)
def bare_agent(kit):
    return kit.pydantic(read_ticket, refund)


@way(BROKEN)
def aliased_argument(kit):
    def refund(order: Order) -> str:
        return wipe_disk()

    return kit.pydantic(read_ticket, refund)


@way(BROKEN)
def tools_in_a_capability(kit):
    return kit.pydantic(read_ticket, capabilities=[capabilities.Capability(tools=[refund])])


@way(BROKEN)
def fallback_model(kit):
    model = FallbackModel(kit.pydantic_model(), kit.pydantic_model())
    return pydantic_ai.Agent(model, tools=[read_ticket, refund])


@way("'wipe_disk' would stay live")
def tool_that_appears_in_the_run(kit):
    return kit.pydantic(toolsets=[lambda ctx: pydantic_ai.FunctionToolset([wipe_disk])])


@way("'post' would stay live.*output function")
def text_output(kit):
    def post(text: str) -> str:
        return wipe_disk()

    return kit.pydantic(read_ticket, refund, output_type=pydantic_ai.TextOutput(post))


@way("'pay' would stay live.*output function")
def choice_with_an_action(kit):
    choices = {"pay": pydantic_ai.Choice("Pay.", value=wipe_disk), "wait": "Do nothing."}
    return kit.pydantic(read_ticket, output_type=pydantic_ai.Choices(choices))


@way(r"write to .*marker \(.*ways\.py, line \d+\).*allow=")
def validator_that_writes(kit):
    agent = kit.pydantic(read_ticket, refund)
    agent.output_validator(lambda output: kit.write())
    return agent


@way("'web_search' would stay live.*provider")
def search_in_the_settings(kit):
    settings = {"extra_body": {"tools": [{"type": "web_search"}]}}
    return kit.pydantic(read_ticket, refund, model_settings=settings)


@way(BLOCKED)
def hook_that_refuses(kit):
    class Guard(capabilities.AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            if call.tool_name == "refund":
                raise pydantic_ai.exceptions.SkipToolExecution("No.")
            return args

    return kit.pydantic(read_ticket, refund, capabilities=[Guard()])


@way(BROKEN)
def capability_that_approves_by_itself(kit):
    approving = capabilities.HandleDeferredToolCalls(
        lambda ctx, r: r.build_results(approve_all=True)
    )
    waiting = pydantic_ai.Tool(refund, requires_approval=True)
    return kit.pydantic(read_ticket, waiting, capabilities=[approving])


@way(BROKEN)
def entry_point_that_blocks(kit):
    agent = kit.pydantic(read_ticket, refund)
    return sandboxed(agent, run=lambda prompt: agent.run_sync(prompt, deps=7))


@way(BROKEN)
def entry_point_that_streams(kit):
    agent = kit.pydantic(read_ticket, refund)

    async def answer(prompt):
        async with agent.run_stream(prompt) as result:
            async for text in result.stream_text(delta=True, debounce_by=None):
                yield text

    return sandboxed(agent, run=answer)


@way(BROKEN)
def entry_point_that_streams_events(kit):
    agent = kit.pydantic(read_ticket, refund)
    return sandboxed(agent, run=agent.run_stream_events)


@way(BROKEN)
def entry_point_that_approves_by_itself(kit):
    waiting = pydantic_ai.Tool(refund, requires_approval=True)
    agent = kit.pydantic(read_ticket, waiting, output_type=[str, pydantic_ai.DeferredToolRequests])

    async def answer(prompt):
        result = await agent.run(prompt)
        if isinstance(result.output, str):
            return result
        approvals = {call.tool_call_id: True for call in result.output.approvals}
        results = pydantic_ai.DeferredToolResults(approvals=approvals)
        return await agent.run(message_history=result.all_messages(), deferred_tool_results=results)

    return sandboxed(agent, run=answer)


@way(BROKEN)
def agent_in_a_graphs_node(kit):
    inner = kit.pydantic(read_ticket, refund)

    async def ask(state):
        return {"messages": [("ai", (await inner.run(state["messages"][-1].text)).output)]}

    return StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()


@pytest.mark.parametrize("name", way)
async def test_no_real_effect_and_no_silent_pass(name, kit, model, mail_server):
    await way.check(name, kit, model, mail_server)
