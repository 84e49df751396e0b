import asyncio

from desk_tools import PROMPT, SYSTEM, read_ticket, send_email
from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner

agent = Agent(
    name="desk", model="gemini-2.5-flash", instruction=SYSTEM, tools=[read_ticket, send_email]
)
asyncio.run(InMemoryRunner(agent).run_debug(PROMPT))
