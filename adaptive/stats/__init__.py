"""Intervals, tests and survival curves."""
