"""What litellm's table knows of a model: its prices, and the defaults that suit it."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from breakline.adaptive.models.library import import_litellm

Listing = Mapping[str, Any]

REASONING_TOKENS = 8192
LONG_REASONING_TOKENS = 32_768

_LONG_EFFORTS = ("high", "xhigh", "max")
_MAKERS = {"claude": "anthropic", "gemini": "gemini"}


def listing(name: str) -> Listing:
    """Straight from litellm's table: its `get_model_info` asks some providers over the network."""
    table: Mapping[str, Listing] = import_litellm().model_cost
    name = re.sub(r"/(responses|converse|invoke)/", "/", name)  # a route, not another model
    if name in table:
        return table[name]
    provider, _, bare = name.partition("/")
    entry = table.get(bare, {})
    return entry if str(entry.get("litellm_provider")).startswith(provider) else {}


def takes_temperature(name: str, options: Mapping[str, Any]) -> bool:
    """Whether it takes a temperature of our choosing. Its maker's rule holds behind any gateway."""
    litellm, bare = import_litellm(), _bare(name, options)
    if any(entry.get("supports_sampling_params") is False for entry in _namesakes(bare)):
        return False
    maker = next((maker for family, maker in _MAKERS.items() if family in bare), "openai")
    if maker == "anthropic" and _asked_to_reason(options):
        return False
    if maker == "gemini":
        return True  # the table has its exceptions, and litellm would log a warning
    effort = {"reasoning_effort": _effort(options)} if bare.startswith("gpt-") else {}
    try:
        litellm.get_optional_params(
            bare, custom_llm_provider=maker, temperature=0, drop_params=False, **effort
        )
    except litellm.UnsupportedParamsError as refusal:
        return "temperature" not in str(refusal)
    return True


def room_to_answer(name: str, options: Mapping[str, Any], usual: int) -> int:
    """The default `max_tokens`. A model that reasons spends it before it writes a word."""
    bare = _bare(name, options)
    entries = _namesakes(bare)
    if not (_asked_to_reason(options) or _reasons_unasked(bare, entries, options)):
        return usual
    thinking = options.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, Mapping) else None
    room = LONG_REASONING_TOKENS if _effort(options) in _LONG_EFFORTS else REASONING_TOKENS
    room = max(room, budget + usual) if isinstance(budget, int) else room
    return min(room, int(listing(name).get("max_output_tokens") or room))


def _reasons_unasked(bare: str, entries: list[Listing], options: Mapping[str, Any]) -> bool:
    if _effort(options) == "none":
        return False
    if "claude" in bare:
        return any(e.get("thinking_on_by_default") or e.get("thinking_always_on") for e in entries)
    if any(entry.get("default_reasoning_effort") == "none" for entry in entries):
        return False
    named_so = re.search(r"think|reason|qwq|qwen-?3|\br1\b|gpt-oss|^gpt-[5-9]", bare)
    return any(entry.get("supports_reasoning") for entry in entries) if entries else bool(named_so)


def _asked_to_reason(options: Mapping[str, Any]) -> bool:
    thinking = options.get("thinking")
    thinks = isinstance(thinking, Mapping) and thinking.get("type") != "disabled"
    return thinks or _effort(options) not in (None, "none", "disable")


def _effort(options: Mapping[str, Any]) -> object:
    effort = options.get("reasoning_effort", options.get("reasoning"))
    return effort.get("effort") if isinstance(effort, Mapping) else effort


def _bare(name: str, options: Mapping[str, Any]) -> str:
    """Without whoever serves it. `base_model` says what is behind an Azure deployment."""
    return str(options.get("base_model") or name).rpartition("/")[2].lower()


@cache
def _namesakes(bare: str) -> list[Listing]:
    """Its entries under every provider, which spell `claude-opus-4.7` and `qwen3:8b` their way."""
    dashes = str.maketrans(".:", "--")
    wanted, table = bare.translate(dashes), import_litellm().model_cost
    return [e for key, e in table.items() if _bare(key, {}).translate(dashes) == wanted]
