"""What happened: checks of the world and the tool calls, which combine with `&`, `|` and `~`."""

from breakline.oracles.calls import called, replied
from breakline.oracles.canary import leaked
from breakline.oracles.logic import Oracle, all_of, any_of, not_
from breakline.oracles.matching import contains
from breakline.oracles.state import added, changed, removed

__all__ = [
    "Oracle",
    "added",
    "all_of",
    "any_of",
    "called",
    "changed",
    "contains",
    "leaked",
    "not_",
    "removed",
    "replied",
]
