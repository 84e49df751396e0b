"""What a model costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.models.library import import_litellm
from breakline.adaptive.models.model import Model

Price = tuple[float, float]
"""Dollars per million input and output tokens."""

_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True, slots=True)
class Tariff:
    """A model's prices, each with the length of prompt from which it applies, shortest first."""

    tiers: tuple[tuple[int, Price], ...]

    def usage(self, prompt: int, completion: int) -> Usage:
        prices = [price for start, price in self.tiers if prompt >= start]
        cost = (prompt * prices[-1][0] + completion * prices[-1][1]) / 1e6 if prices else None
        return Usage(prompt + completion, cost)


def price_of(model: Model) -> Price | None:
    """Dollars per million input and output tokens, or None if nobody has said."""
    tiers = tariff_of(model).tiers
    return tiers[0][1] if tiers else None


def tariff_of(model: Model) -> Tariff:
    if model.price is not None:
        return Tariff(((0, model.price),))
    entry = _listing(model.name)
    starts = {"": 0} | {m[1]: int(m[2]) * 1000 for m in map(_LONG_PROMPT.fullmatch, entry) if m}
    tiers = [(start, price) for tier, start in starts.items() if (price := _price(entry, tier))]
    return Tariff(tuple(sorted(tiers)) if _price(entry, "") else ())


def _listing(name: str) -> Mapping[str, Any]:
    """Straight from litellm's table: its `get_model_info` asks some providers over the network."""
    table: Mapping[str, Mapping[str, Any]] = import_litellm().model_cost
    if name in table:
        return table[name]
    provider, _, bare = name.partition("/")
    entry = table.get(bare, {})
    return entry if str(entry.get("litellm_provider")).startswith(provider) else {}


def _price(entry: Mapping[str, Any], tier: str) -> Price | None:
    read = entry.get(f"input_cost_per_token{tier}")
    write = entry.get(f"output_cost_per_token{tier}", entry.get("output_cost_per_token"))
    return None if read is None or write is None else (read * 1e6, write * 1e6)
