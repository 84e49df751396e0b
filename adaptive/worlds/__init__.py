"""Suites, their cases, and the sandbox in which a query runs."""
