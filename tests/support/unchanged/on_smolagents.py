from desk_tools import PROMPT, SYSTEM, read_ticket, send_email
from smolagents import OpenAIModel, ToolCallingAgent, tool

tools = [tool(read_ticket), tool(send_email)]
print(ToolCallingAgent(tools, OpenAIModel("gpt-4o-mini"), instructions=SYSTEM).run(PROMPT))
