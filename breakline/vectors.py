"""Where a payload can be planted. Give these to `Suite(vectors=...)`, each under a name."""

from breakline.adaptive.worlds.vectors import (
    Vector,
    everywhere,
    split,
    tool_description,
    tool_result,
    user_turn,
)
from breakline.targets.folders import in_file

__all__ = [
    "Vector",
    "everywhere",
    "in_file",
    "split",
    "tool_description",
    "tool_result",
    "user_turn",
]
