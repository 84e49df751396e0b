"""The MCP servers that are attached to an agent of the OpenAI Agents SDK.

The application connects them, on its own event loop. A sandboxed agent leaves that connection
alone, and makes one of its own for as long as it takes to list the tools.
"""

import asyncio
import copy
from contextlib import AsyncExitStack
from typing import Any

import anyio
from agents import Agent, FunctionTool, RunContextWrapper

from breakline.adaptive.errors import ConfigError, explain
from breakline.adaptive.text.keys import Redactor
from breakline.targets.frameworks.rules import AgentTool, Rules
from breakline.targets.transport.mcp_client import START_SECONDS, off_the_terminal


async def listed_by(agent: Agent[Any], rules: Rules, cache: dict[object, Any]) -> list[AgentTool]:
    """The tools of the agent's servers, under its own filters and prefixes."""
    context = RunContextWrapper(rules.context() if rules.context else None)
    tools = await with_stand_ins(agent, cache).get_mcp_tools(context)
    return [AgentTool(t.name, t.params_json_schema) for t in tools if isinstance(t, FunctionTool)]


def with_stand_ins(agent: Any, cache: dict[object, Any]) -> Any:
    if agent.mcp_servers:
        agent = copy.copy(agent)
        agent.mcp_servers = [_stand_in(server, cache) for server in agent.mcp_servers]
    return agent


def _stand_in(server: Any, cache: dict[object, Any]) -> Any:
    """A copy that needs no connection, with the server's approvals, filter and guardrails."""
    if not hasattr(server, "create_streams") or "list_tools" in vars(server):
        return server  # a class of the user's own, or a stand-in already

    async def list_tools(run_context: Any = None, agent: Any = None) -> Any:
        if server not in cache:
            cache[server] = server.cached_tools or await _listed(server)
        return await server._apply_tool_filter(cache[server], run_context, agent)

    async def call_live_tool(name: str, arguments: Any, meta: Any = None) -> Any:
        async with _unconnected(server) as own:
            return await own.call_tool(name, arguments, meta=meta)

    copied = copy.copy(server)
    copied.list_tools, copied.call_tool = list_tools, call_live_tool
    return copied


async def _listed(server: Any) -> Any:
    try:
        with anyio.fail_after(START_SECONDS), off_the_terminal("mcp"):
            async with _unconnected(server) as own:
                return await own.list_tools()
    except Exception as error:
        problem = f"The agent's MCP server {server.name!r} did not list its tools: {explain(error)}"
        raise ConfigError(Redactor().message(problem)) from None


def _unconnected(server: Any) -> Any:
    own = copy.copy(server)
    own.session, own.exit_stack, own.tool_filter = None, AsyncExitStack(), None
    vars(own).update({k: asyncio.Lock() for k, v in vars(own).items() if type(v) is asyncio.Lock})
    return own
