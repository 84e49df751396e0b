"""How agents in other processes are reached: HTTP, MCP and commands."""
