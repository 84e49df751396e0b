"""Drafts a suite from what a team already has: recorded conversations, or MCP servers."""
