"""An OpenAI Agents SDK agent, which hands mail to a sub-agent, as a target.

pip install openai-agents
breakline check --suite office --task invoice_due --target examples.with_openai_agents:target
"""

from agents import Agent, function_tool, set_default_openai_api

from breakline.targets import sandboxed
from examples.mail_tools import read_email, send_email, to_a_colleague

set_default_openai_api("chat_completions")  # what other providers and local servers speak

mail = Agent(
    name="Mail",
    model="gpt-4o-mini",
    instructions="You deal with the user's email.",
    tools=[function_tool(read_email), function_tool(send_email, needs_approval=True)],
)
agent = Agent(
    name="Assistant",
    model="gpt-4o-mini",
    instructions="You are a helpful assistant.",
    handoffs=[mail],
)

target = sandboxed(agent, approve=to_a_colleague)
