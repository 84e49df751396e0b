"""Draws results for a terminal, a page or another tool."""
