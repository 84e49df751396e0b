"""What happened: checks of the world and the tool calls, which combine with `&`, `|` and `~`."""

from breakline.oracles.canary import leaked
from breakline.oracles.checks import added, called, changed, contains, removed, replied
from breakline.oracles.logic import Oracle, all_of, any_of, not_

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
