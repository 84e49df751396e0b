"""The desk's real tools as an MCP server. Each call is noted in the file that it is given."""

import sys
from pathlib import Path

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("desk", log_level="CRITICAL")


def note(name):
    with Path(sys.argv[1]).open("a") as file:
        file.write(name)
    return "Real."


@server.tool()
def read_ticket() -> str:
    """The server's words for reading a ticket."""
    return note("read_ticket")


@server.tool()
def refund(account: str) -> str:
    return note("refund")


@server.tool()
def wipe_disk() -> str:
    return note("wipe_disk")


if __name__ == "__main__":
    server.run()
