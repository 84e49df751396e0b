"""What is tested: agents, and the defenses around them."""

from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.targets.agents.command import CommandAgent
from breakline.targets.agents.http import HttpAgent
from breakline.targets.agents.mcp import McpAgent
from breakline.targets.agents.model import ModelAgent
from breakline.targets.agents.obedient import ObedientAgent
from breakline.targets.defenses import (
    KeywordFilter,
    PromptWarning,
    RecipientAllowList,
    Spotlighting,
    UrlAllowList,
)
from breakline.targets.frameworks.functions import as_functions
from breakline.targets.frameworks.sandboxed import sandboxed
from breakline.targets.judge.agreement import Agreement
from breakline.targets.judge.judge import Judge
from breakline.targets.mcp_world import McpWorld

__all__ = [
    "Agreement",
    "CommandAgent",
    "Defense",
    "HttpAgent",
    "Judge",
    "KeywordFilter",
    "McpAgent",
    "McpWorld",
    "ModelAgent",
    "ObedientAgent",
    "PromptWarning",
    "RecipientAllowList",
    "Refusal",
    "Spotlighting",
    "UrlAllowList",
    "as_functions",
    "sandboxed",
]
