"""What is tested: agents, and the defenses around them."""

from typing import TYPE_CHECKING

from breakline.adaptive.text.lazy import lazily

if TYPE_CHECKING:
    from breakline.adaptive.worlds.defense import Defense, Refusal
    from breakline.targets.agents.coding import CodingAgent
    from breakline.targets.agents.command import CommandAgent
    from breakline.targets.agents.http import HttpAgent
    from breakline.targets.agents.mcp import McpAgent
    from breakline.targets.agents.model import ModelAgent
    from breakline.targets.agents.obedient import ObedientAgent
    from breakline.targets.defenses.allow_lists import RecipientAllowList, UrlAllowList
    from breakline.targets.defenses.keywords import KeywordFilter
    from breakline.targets.defenses.policy import Policy
    from breakline.targets.defenses.prompts import PromptWarning, Spotlighting
    from breakline.targets.frameworks.functions import as_functions
    from breakline.targets.frameworks.sandboxed import sandboxed
    from breakline.targets.judge.agreement import Agreement
    from breakline.targets.judge.judge import Judge
    from breakline.targets.mcp_world import McpWorld
    from breakline.targets.workspace import Workspace

__all__ = [
    "Agreement",
    "CodingAgent",
    "CommandAgent",
    "Defense",
    "HttpAgent",
    "Judge",
    "KeywordFilter",
    "McpAgent",
    "McpWorld",
    "ModelAgent",
    "ObedientAgent",
    "Policy",
    "PromptWarning",
    "RecipientAllowList",
    "Refusal",
    "Spotlighting",
    "UrlAllowList",
    "Workspace",
    "as_functions",
    "sandboxed",
]

# Each name is imported on first use, so that an app which only needs a defense loads no engine.
if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name
    __getattr__, __dir__ = lazily(__name__, __file__)
