"""The default strategy, and the model of a target by which it chooses."""

from breakline.strategies.auto.strategy import Auto

__all__ = ["Auto"]
