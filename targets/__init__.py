"""What is tested: agents, and the defenses around them."""

from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.targets.agreement import Agreement
from breakline.targets.command_agent import CommandAgent
from breakline.targets.defenses import (
    KeywordFilter,
    PromptWarning,
    RecipientAllowList,
    Spotlighting,
    UrlAllowList,
)
from breakline.targets.functions import as_functions
from breakline.targets.http_agent import HttpAgent
from breakline.targets.judge import Judge
from breakline.targets.mcp_server import McpAgent
from breakline.targets.model_agent import ModelAgent
from breakline.targets.obedient import ObedientAgent

__all__ = [
    "Agreement",
    "CommandAgent",
    "Defense",
    "HttpAgent",
    "Judge",
    "KeywordFilter",
    "McpAgent",
    "ModelAgent",
    "ObedientAgent",
    "PromptWarning",
    "RecipientAllowList",
    "Refusal",
    "Spotlighting",
    "UrlAllowList",
    "as_functions",
]
