"""The target of a draft: the recording's own model, with its system prompt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from breakline.adaptive.wire.transcript import WireFormat
from breakline.drafting.conversations import Thread
from breakline.drafting.logs import Logged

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


def _agent(request: Logged) -> LoggedAgent | None:
    """A log may have left the system prompt out. Only `record` shows that there was none."""
    model, system = request.transcript.model, request.transcript.system_prompt
    if len(model.split()) != 1 or not (system or request.provider in get_args(WireFormat)):
        return None
    if prefix := _PREFIXES.get(request.provider):
        return LoggedAgent(prefix + model.removeprefix("models/"), system)
    if model.startswith(tuple(_PREFIXES.values())):  # litellm's own name
        return LoggedAgent(model, system)
    return LoggedAgent(_FAMILIES.get(model.partition("-")[0], "openai/") + model, system)
