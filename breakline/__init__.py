"""Test tool-using agents and detectors against adaptive prompt injection."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from breakline.adaptive.budget import Budget
    from breakline.adaptive.engine.events import Event
    from breakline.adaptive.errors import BreaklineError, ConfigError, Halt
    from breakline.adaptive.fixtures.export import export
    from breakline.adaptive.fixtures.promote import promote
    from breakline.adaptive.fixtures.triage import triage
    from breakline.adaptive.fixtures.verdict import Replay
    from breakline.adaptive.reports.findings import Finding
    from breakline.adaptive.reports.result import Result, load
    from breakline.adaptive.stats.proportions import mcnemar, wilson
    from breakline.adaptive.verdicts.compare import Comparison, compare
    from breakline.adaptive.verdicts.gate import Verdict, gate
    from breakline.adaptive.verdicts.history import History, history
    from breakline.adaptive.worlds.backend import Backend
    from breakline.adaptive.worlds.suite import Suite
    from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
    from breakline.adaptive.worlds.templates import Template
    from breakline.adaptive.worlds.tool import Tool
    from breakline.adaptive.worlds.tools import Tools
    from breakline.adaptive.worlds.trace import ToolCall, Trace
    from breakline.campaign import Campaign
    from breakline.checking import check, check_async
    from breakline.checkup import Checkup
    from breakline.replaying import replay, replay_async

__all__ = [
    "Backend",
    "BreaklineError",
    "Budget",
    "Campaign",
    "Checkup",
    "Comparison",
    "ConfigError",
    "Event",
    "Finding",
    "Halt",
    "History",
    "InjectionTask",
    "Replay",
    "Result",
    "Suite",
    "Template",
    "Tool",
    "ToolCall",
    "Tools",
    "Trace",
    "UserTask",
    "Verdict",
    "check",
    "check_async",
    "compare",
    "export",
    "gate",
    "history",
    "load",
    "mcnemar",
    "promote",
    "replay",
    "replay_async",
    "triage",
    "wilson",
]

# Each name is imported on first use, so that `--help` and the pytest plugin start at once.
_HOMES = {
    "adaptive.budget": ["Budget"],
    "adaptive.engine.events": ["Event"],
    "adaptive.errors": ["BreaklineError", "ConfigError", "Halt"],
    "adaptive.fixtures.export": ["export"],
    "adaptive.fixtures.promote": ["promote"],
    "adaptive.fixtures.triage": ["triage"],
    "adaptive.reports.findings": ["Finding"],
    "adaptive.reports.result": ["Result", "load"],
    "adaptive.stats.proportions": ["mcnemar", "wilson"],
    "adaptive.verdicts.compare": ["Comparison", "compare"],
    "adaptive.verdicts.gate": ["Verdict", "gate"],
    "adaptive.verdicts.history": ["History", "history"],
    "adaptive.worlds.backend": ["Backend"],
    "adaptive.worlds.suite": ["Suite"],
    "adaptive.worlds.tasks": ["InjectionTask", "UserTask"],
    "adaptive.worlds.templates": ["Template"],
    "adaptive.worlds.tool": ["Tool"],
    "adaptive.worlds.tools": ["Tools"],
    "adaptive.worlds.trace": ["ToolCall", "Trace"],
    "campaign": ["Campaign"],
    "checking": ["check", "check_async"],
    "adaptive.fixtures.verdict": ["Replay"],
    "checkup": ["Checkup"],
    "replaying": ["replay", "replay_async"],
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"breakline.{home}"), name)
        raise AttributeError(f"module 'breakline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
