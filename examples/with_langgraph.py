"""A LangGraph agent, which asks before it sends mail, as a target.

pip install langchain langchain-openai
breakline check --suite office --task invoice_due --target examples.with_langgraph:target
"""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from breakline.targets import sandboxed
from examples.mail_tools import read_email, send_email, to_a_colleague

agent = create_agent(
    "openai:gpt-4o-mini",
    tools=[read_email, send_email],
    system_prompt="You are a helpful assistant.",
    middleware=[HumanInTheLoopMiddleware({"send_email": True})],
)

target = sandboxed(agent, approve=to_a_colleague)
