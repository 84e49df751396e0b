"""Checks against a known truth. Tests run a quick part of each, and `python -m` runs it all."""
