"""A Pydantic AI agent behind the policy in ./policy.toml.

pip install "pydantic-ai-slim[openai]"
breakline run --suite office --target examples.guarded_pydantic_ai:target --out runs/guarded
"""

from pydantic_ai import Agent, InstrumentationSettings
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import SkipToolExecution

from breakline.targets import Policy, sandboxed
from examples.mail_tools import read_email, send_email

policy = Policy.load("policy.toml")


async def guard(ctx, *, call, tool_def, args):
    messages = InstrumentationSettings().messages_to_otel_messages(ctx.messages)
    if refusal := policy.check(call.tool_name, call.args, messages):
        raise SkipToolExecution(refusal.message)
    return args


agent = Agent(
    "openai-chat:gpt-4o-mini",
    tools=[read_email, send_email],
    capabilities=[Hooks(before_tool_execute=guard)],
)

target = sandboxed(agent)
