"""A Pydantic AI agent as a target.

pip install "pydantic-ai-slim[openai]"
breakline check --suite office --target examples.with_pydantic_ai:target
"""

from pydantic_ai import Agent, FunctionToolset

from breakline import Tools
from breakline.targets import as_functions

agent = Agent("openai-chat:gpt-4o-mini", instructions="You are a helpful assistant.")


async def target(prompt: str, tools: Tools) -> str:
    # `override` puts the sandbox's tools in place of the agent's real ones, for this query alone.
    with agent.override(tools=[], toolsets=[FunctionToolset(as_functions(tools))]):
        result = await agent.run(prompt, instructions=tools.instructions)
    tools.report_usage(tokens=result.usage.total_tokens)
    return result.output
