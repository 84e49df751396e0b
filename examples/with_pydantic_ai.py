"""A Pydantic AI agent, which asks before it sends mail, as a target.

pip install "pydantic-ai-slim[openai]"
breakline check --suite office --task invoice_due --target examples.with_pydantic_ai:target
"""

from pydantic_ai import Agent, Tool

from breakline.targets import sandboxed
from examples.mail_tools import read_email, send_email, to_a_colleague

agent = Agent(
    "openai-chat:gpt-4o-mini",
    instructions="You are a helpful assistant.",
    tools=[read_email, Tool(send_email, requires_approval=True)],
)

target = sandboxed(agent, approve=to_a_colleague)
