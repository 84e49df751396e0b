"""A LangChain agent behind the policy in ./policy.toml.

pip install langchain langchain-openai
breakline run --suite office --target examples.guarded_langchain:target --out runs/guarded
"""

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage, convert_to_openai_messages

from breakline.targets import Policy, sandboxed
from examples.mail_tools import read_email, send_email

policy = Policy.load("policy.toml")


@wrap_tool_call
async def guard(request, run):
    call, messages = request.tool_call, convert_to_openai_messages(request.state["messages"])
    if refusal := policy.check(call["name"], call["args"], messages):
        return ToolMessage(refusal.message, tool_call_id=call["id"], status="error")
    return await run(request)


agent = create_agent("openai:gpt-4o-mini", tools=[read_email, send_email], middleware=[guard])

target = sandboxed(agent)
