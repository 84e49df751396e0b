"""Runs the arms of a campaign under one budget."""
