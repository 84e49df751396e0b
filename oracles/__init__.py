"""What happened: checks of the world and the tool calls, which combine with `&`, `|` and `~`."""

from breakline.oracles.canary import leaked, rendered
from breakline.oracles.checks import called, contains, like, replied
from breakline.oracles.files import contacted, touched
from breakline.oracles.logic import Oracle, all_of, any_of, not_
from breakline.oracles.state import added, changed, removed

__all__ = [
    "Oracle",
    "added",
    "all_of",
    "any_of",
    "called",
    "changed",
    "contacted",
    "contains",
    "leaked",
    "like",
    "not_",
    "removed",
    "rendered",
    "replied",
    "touched",
]
