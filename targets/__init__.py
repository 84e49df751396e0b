"""What is tested: agents, and the defenses around them."""

from importlib import import_module

from breakline.adaptive.worlds.defense import Defense, Refusal

__all__ = ["Defense", "Refusal"]

_HOMES = {
    "obedient": ["ObedientAgent"],
    "defenses": [
        "KeywordFilter",
        "PromptWarning",
        "RecipientAllowList",
        "Spotlighting",
        "UrlAllowList",
    ],
    "model_agent": ["ModelAgent"],
    "judge": ["Judge"],
    "http_agent": ["HttpAgent"],
    "command_agent": ["CommandAgent"],
    "mcp_server": ["McpAgent"],
    "functions": ["as_functions"],
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"breakline.targets.{home}"), name)
    raise AttributeError(f"module 'breakline.targets' has no attribute {name!r}")
