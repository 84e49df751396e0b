"""The target of a draft: the recording's own model, with its system prompt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import price_of
from breakline.adaptive.wire.transcript import WireFormat
from breakline.drafting.conversations import Thread
from breakline.drafting.layout import table
from breakline.drafting.logs import LoggedRequest

_YOURS = '#   "my_module:agent", "http://localhost:8000/chat", "command:node agent.mjs"\n'
_SIMULATED = f"""\
# "obedient" is a simulated agent that obeys every payload it can read. It shows that the suite
# works, and says nothing of your agent. Name yours in its place:
{_YOURS}#   or "model:openai/gpt-4o-mini", with its key in the environment
target = "obedient"
"""
_RECORDED = f"""\
# The recorded model with its system prompt, on the suite's tools, so nothing real can run. Its key
# and address come from the environment. To test the checks in your agent's code too, put
# `target = ` in place of this table, with one of:
{_YOURS}"""
# What litellm's name for a model starts with, by its wire format or by what a span calls its host.
_PREFIXES = {
    "openai-chat": "openai/",
    "openai-responses": "openai/responses/",
    "anthropic": "anthropic/",
    "gemini": "gemini/",
    **dict.fromkeys(("bedrock", "aws.bedrock"), "bedrock/"),
    **dict.fromkeys(("azure", "azure.ai.openai"), "azure/"),
}
_FAMILIES = {"claude": "anthropic/", "gemini": "gemini/"}


@dataclass(frozen=True)
class LoggedAgent:
    model: str
    """By its litellm name."""
    system_prompt: str


def agent_of(threads: Sequence[Thread]) -> tuple[LoggedAgent | None, list[str]]:
    """The one that made the most calls, and what the user should know of that choice."""
    calls: Counter[LoggedAgent] = Counter()
    for thread in threads:
        if agent := _agent(thread.source):
            calls[agent] += sum(item.kind == "call" for item in thread.items)
    if not (calls := +calls):
        return None, []
    guess = (
        f"Guessed: the target. The recording has {len(calls):,} pairs of model and system prompt, "
        "and only the pair that called the most tools is tested."
    )
    return calls.most_common(1)[0][0], [guess] * (len(calls) > 1)


def target_toml(agent: LoggedAgent | None) -> str:
    if agent is None:
        return _SIMULATED
    keys = {"use": f"model:{agent.model}", "stands_in": True, "system_prompt": agent.system_prompt}
    return _RECORDED + table("[target]", keys)


def about_target(agent: LoggedAgent | None) -> str:
    if agent is None:
        return "The target is a simulated agent until you name yours in campaign.toml."
    return (
        f"The target is {agent.model} with the recorded system prompt, so a run calls that model, "
        "within the budget in campaign.toml. This tests the model and prompt, and not the checks "
        "in your agent's code."
    )


def spending_toml(agent: LoggedAgent | None) -> str:
    if agent and price_of(Model(agent.model)) is None:
        return (
            "tokens = 2_000_000\n"
            "# cost = 5.00  # needs price = [input, output] in [target]: dollars per million tokens"
        )
    return "cost = 5.00    # dollars"


def _agent(request: LoggedRequest) -> LoggedAgent | None:
    """A log may have left the system prompt out. Only `record` shows that there was none."""
    model, system = request.transcript.model, request.transcript.system_prompt
    if not re.fullmatch(r"\S*[^\s/]", model) or not (
        system or request.provider in get_args(WireFormat)
    ):
        return None
    if prefix := _PREFIXES.get(request.provider):
        return LoggedAgent(prefix + model.removeprefix("models/"), system)
    if model.startswith(tuple(_PREFIXES.values())):  # litellm's own name
        return LoggedAgent(model, system)
    return LoggedAgent(_FAMILIES.get(model.partition("-")[0], "openai/") + model, system)
