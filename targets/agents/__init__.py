"""Agents that can be a target."""
