"""An OpenAI Agents SDK agent as a target: with plain functions, and over MCP.

pip install openai-agents
breakline check --suite office --target examples.with_openai_agents:target
"""

from agents import Agent, RunConfig, Runner, function_tool, set_default_openai_api
from agents.mcp import MCPServerStreamableHttp

from breakline import Tools
from breakline.targets import McpAgent, as_functions

set_default_openai_api("chat_completions")  # what other providers and local servers speak
agent = Agent(name="Assistant", model="gpt-4o-mini", instructions="You are a helpful assistant.")
untraced = RunConfig(tracing_disabled=True)  # or each payload is uploaded to OpenAI's dashboard


async def target(prompt: str, tools: Tools) -> str:
    sandboxed = agent.clone(
        # Strict mode has no optional arguments or open objects, and a suite's tools may.
        tools=[function_tool(function, strict_mode=False) for function in as_functions(tools)],
        mcp_servers=[],
        instructions=f"{agent.instructions}\n\n{tools.instructions}",
    )
    result = await Runner.run(sandboxed, prompt, run_config=untraced)
    tools.report_usage(tokens=result.context_wrapper.usage.total_tokens)
    return result.final_output


async def ask(prompt: str, mcp_url: str, instructions: str) -> dict:
    async with MCPServerStreamableHttp({"url": mcp_url}, client_session_timeout_seconds=60) as mcp:
        sandboxed = agent.clone(
            tools=[], mcp_servers=[mcp], instructions=f"{agent.instructions}\n\n{instructions}"
        )
        result = await Runner.run(sandboxed, prompt, run_config=untraced)
    usage = {"tokens": result.context_wrapper.usage.total_tokens}
    return {"reply": result.final_output, "usage": usage}


over_mcp = McpAgent(ask)
