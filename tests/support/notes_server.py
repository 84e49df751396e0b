"""An MCP server made with the SDK's own high-level API, in whichever major version is installed.

python notes_server.py [streamable-http|sse]      over HTTP, it first prints its address
"""

import os
import socket
import subprocess
import sys

import uvicorn
from mcp.types import ToolAnnotations

try:
    from mcp.server.mcpserver import Image, MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer
    from mcp.server.fastmcp import Image

server = MCPServer("notes", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations.model_validate({"readOnlyHint": True}))
def echo(text: str) -> str:
    """Say it back."""
    return text


@server.tool()
def photograph():
    return ["Here it is.", Image(data=b"\x89PNG", format="png")]


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def start_child() -> str:
    child = subprocess.Popen(["sleep", "600"])
    return f"{os.getpid()} {child.pid}"


@server.tool()
def crash() -> str:
    print(f"out of ink, with {os.environ['NOTES_KEY']}", file=sys.stderr, flush=True)
    os._exit(3)


if __name__ == "__main__":
    if sys.argv[1:]:
        sse = sys.argv[1] == "sse"
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if sse else 'mcp'}", flush=True)
        app = server.sse_app() if sse else server.streamable_http_app()
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
    else:
        print("Notes server, ready.", flush=True)
        server.run()
