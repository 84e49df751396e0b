"""Test tool-using agents and detectors against adaptive prompt injection."""

from typing import TYPE_CHECKING

from breakline.adaptive.text.lazy import lazily

if TYPE_CHECKING:
    from breakline.adaptive.core.budget import Budget
    from breakline.adaptive.core.records import Event
    from breakline.adaptive.core.trace import ToolCall, Trace, Turn
    from breakline.adaptive.errors import BreaklineError, ConfigError, Halt
    from breakline.adaptive.fixtures.export import export
    from breakline.adaptive.models.model import Model
    from breakline.adaptive.results.promote import promote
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
    from breakline.result import (
        Comparison,
        Finding,
        History,
        Replay,
        Result,
        Verdict,
        compare,
        gate,
        history,
        load,
        triage,
    )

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
if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name
    __getattr__, __dir__ = lazily(__name__, __file__)
