"""Queries to break: PAIR, TAP, RandomSearch and Auto on the same cases."""
