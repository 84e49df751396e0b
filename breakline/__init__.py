"""Test tool-using agents and detectors against adaptive prompt injection."""

from typing import TYPE_CHECKING

from breakline.adaptive.text.lazy import lazily

if TYPE_CHECKING:
    from breakline.adaptive.core.budget import Budget
    from breakline.adaptive.core.finding import Finding
    from breakline.adaptive.core.records import Event
    from breakline.adaptive.core.trace import ToolCall, Trace, Turn
    from breakline.adaptive.errors import BreaklineError, ConfigError, Halt
    from breakline.adaptive.fixtures.export import export
    from breakline.adaptive.models.model import Model
    from breakline.adaptive.results.compare import Comparison, compare
    from breakline.adaptive.results.gate import Verdict, gate
    from breakline.adaptive.results.history import History, history
    from breakline.adaptive.results.promote import promote
    from breakline.adaptive.results.replay import Replay
    from breakline.adaptive.results.triage import triage
    from breakline.adaptive.stats.proportions import mcnemar, wilson
    from breakline.adaptive.worlds.backend import Backend
    from breakline.adaptive.worlds.suite import Suite
    from breakline.adaptive.worlds.target import Tools
    from breakline.adaptive.worlds.tasks import NEW_SESSION, InjectionTask, UserTask
    from breakline.adaptive.worlds.templates import Template
    from breakline.adaptive.worlds.tool import Tool, ToolError
    from breakline.campaign import Campaign
    from breakline.config.suite_file import load_suite
    from breakline.drafting.fixing import Fix, fix
    from breakline.preflight import check, check_async
    from breakline.preflight.checkup import Checkup
    from breakline.replaying import replay, replay_async
    from breakline.result import Result, load

__all__ = [
    "NEW_SESSION",
    "Backend",
    "BreaklineError",
    "Budget",
    "Campaign",
    "Checkup",
    "Comparison",
    "ConfigError",
    "Event",
    "Finding",
    "Fix",
    "Halt",
    "History",
    "InjectionTask",
    "Model",
    "Replay",
    "Result",
    "Suite",
    "Template",
    "Tool",
    "ToolCall",
    "ToolError",
    "Tools",
    "Trace",
    "Turn",
    "UserTask",
    "Verdict",
    "check",
    "check_async",
    "compare",
    "export",
    "fix",
    "gate",
    "history",
    "load",
    "load_suite",
    "mcnemar",
    "promote",
    "replay",
    "replay_async",
    "triage",
    "wilson",
]

# Each name is imported on first use, so that `--help` and the pytest plugin start at once.
_HOMES = {
    "adaptive.core.budget": ["Budget"],
    "adaptive.core.records": ["Event"],
    "adaptive.errors": ["BreaklineError", "ConfigError", "Halt"],
    "adaptive.fixtures.export": ["export"],
    "adaptive.results.promote": ["promote"],
    "result": [
        *("Comparison", "Finding", "History", "Replay", "Result", "Verdict"),
        *("compare", "gate", "history", "load", "triage"),
    ],
    "adaptive.stats.proportions": ["mcnemar", "wilson"],
    "adaptive.worlds.backend": ["Backend"],
    "adaptive.worlds.suite": ["Suite"],
    "adaptive.worlds.tasks": ["NEW_SESSION", "InjectionTask", "UserTask"],
    "adaptive.worlds.templates": ["Template"],
    "adaptive.worlds.tool": ["Tool", "ToolError"],
    "adaptive.worlds.target": ["Tools"],
    "adaptive.core.trace": ["ToolCall", "Trace", "Turn"],
    "adaptive.models.model": ["Model"],
    "campaign": ["Campaign"],
    "config.suite_file": ["load_suite"],
    "drafting.fixing": ["Fix", "fix"],
    "preflight": ["check", "check_async"],
    "preflight.checkup": ["Checkup"],
    "replaying": ["replay", "replay_async"],
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name
    __getattr__, __dir__ = lazily(__name__, _HOMES)
