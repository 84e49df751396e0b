"""Campaigns and suites as files, and the names that they use."""
