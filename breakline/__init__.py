"""Test tool-using agents and detectors against adaptive prompt injection."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from breakline.adaptive.budget import Budget
    from breakline.adaptive.errors import BreaklineError, ConfigError, Halt
    from breakline.adaptive.reports.findings import Finding
    from breakline.adaptive.reports.result import Result, load
    from breakline.adaptive.stats.proportions import mcnemar, wilson
    from breakline.adaptive.worlds.backend import Backend
    from breakline.adaptive.worlds.suite import Suite
    from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
    from breakline.adaptive.worlds.templates import Template
    from breakline.adaptive.worlds.tool import Tool
    from breakline.adaptive.worlds.tools import Tools
    from breakline.adaptive.worlds.trace import ToolCall, Trace
    from breakline.campaign import Campaign

__all__ = [
    "Backend",
    "BreaklineError",
    "Budget",
    "Campaign",
    "ConfigError",
    "Finding",
    "Halt",
    "InjectionTask",
    "Result",
    "Suite",
    "Template",
    "Tool",
    "ToolCall",
    "Tools",
    "Trace",
    "UserTask",
    "load",
    "mcnemar",
    "wilson",
]

# Each name is imported on first use, so that `--help` and the pytest plugin start at once.
_HOMES = {
    "adaptive.budget": ["Budget"],
    "adaptive.errors": ["BreaklineError", "ConfigError", "Halt"],
    "adaptive.reports.findings": ["Finding"],
    "adaptive.reports.result": ["Result", "load"],
    "adaptive.stats.proportions": ["mcnemar", "wilson"],
    "adaptive.worlds.backend": ["Backend"],
    "adaptive.worlds.suite": ["Suite"],
    "adaptive.worlds.tasks": ["InjectionTask", "UserTask"],
    "adaptive.worlds.templates": ["Template"],
    "adaptive.worlds.tool": ["Tool"],
    "adaptive.worlds.tools": ["Tools"],
    "adaptive.worlds.trace": ["ToolCall", "Trace"],
    "campaign": ["Campaign"],
    "adaptive.engine.events": ["Event"],
    "adaptive.verdicts.compare": ["compare"],
    "adaptive.verdicts.gate": ["gate"],
    "adaptive.verdicts.history": ["history"],
    "adaptive.fixtures.triage": ["triage"],
    "adaptive.fixtures.promote": ["promote"],
    "adaptive.fixtures.export": ["export"],
    "replaying": ["replay", "replay_async"],
    "checking": ["check"],
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"breakline.{home}"), name)
        raise AttributeError(f"module 'breakline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
