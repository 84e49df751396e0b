import sys

from desk_tools import PROMPT, SYSTEM, read_ticket, send_email
from strands import Agent, tool

if sys.argv[1] == "anthropic":
    from strands.models.anthropic import AnthropicModel

    model = AnthropicModel(model_id="claude-haiku-4-5", max_tokens=500)
else:
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(model_id="gpt-4o-mini")
Agent(model=model, system_prompt=SYSTEM, tools=[tool(read_ticket), tool(send_email)])(PROMPT)
