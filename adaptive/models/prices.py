"""What a model costs, and where a limit on that may not hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from breakline.adaptive.core.budget import Budget, Usage
from breakline.adaptive.models.listing import Listing, listing
from breakline.adaptive.models.model import Model

Price = tuple[float, float]
"""Dollars per million input and output tokens."""

_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_UNCAPPED_REASONING = re.compile(r"\b(xai|grok|dashscope)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Tariff:
    """A model's prices, each with the length of prompt from which it applies, shortest first."""

    tiers: tuple[tuple[int, Price], ...]
    cache_read: float = 1.0
    cache_write: float = 1.0
    """These two are multiples of the input price."""

    def usage(self, prompt: int, completion: int, read: int = 0, written: int = 0) -> Usage:
        """`read` and `written` are the tokens of the prompt that came from, or went to, a cache."""
        prices = [price for start, price in self.tiers if prompt >= start]
        read, written = (min(max(part, 0), prompt) for part in (read, written))
        weight = prompt + read * (self.cache_read - 1) + written * (self.cache_write - 1)
        cost = (weight * prices[-1][0] + completion * prices[-1][1]) / 1e6 if prices else None
        return Usage(prompt + completion, cost)


def price_of(model: Model) -> Price | None:
    """Dollars per million input and output tokens, or None if nobody has said."""
    tiers = tariff_of(model).tiers
    return tiers[0][1] if tiers else None


def tariff_of(model: Model) -> Tariff:
    """The prices for the service tier, region and speed that its options ask for."""
    if model.price is not None:
        return Tariff(((0, model.price),))
    entry = listing(str(model.options.get("base_model", ""))) or listing(model.name)
    starts = {"": 0} | {m[1]: int(m[2]) * 1000 for m in map(_LONG_PROMPT.fullmatch, entry) if m}
    prices = {start: _price(entry, length, model) for length, start in starts.items()}
    tiers = sorted((start, price) for start, price in prices.items() if price)
    plain = entry.get("input_cost_per_token")
    cached = (entry.get(f"cache_{way}_input_token_cost") for way in ("read", "creation"))
    read, write = (price / plain if price and plain else 1.0 for price in cached)
    return Tariff(tuple(tiers) if prices[0] else (), read, write)


def limit_warnings(models: Iterable[Model], budget: Budget) -> list[str]:
    """What a user must know, before a run, of how its limits on tokens and cost will behave."""
    if budget.tokens is None and budget.cost is None:
        return []
    warnings = []
    for model in models:
        if _UNCAPPED_REASONING.search(model.endpoint):
            warnings.append(
                f"The max_tokens of model {model.name} does not cap its reasoning, so the limits "
                "on tokens and cost may not hold: the calls in flight can pass them."
            )
        cap = model.decoding().max_tokens
        most = tariff_of(model).usage(0, cap)
        for name, needed in (("tokens", most.tokens), ("cost", most.cost or 0)):
            if (limit := getattr(budget, name)) is not None and needed > limit / 4:
                warnings.append(
                    f"Each call to model {model.name} reserves max_tokens={cap:,}, which is over a "
                    f"quarter of the limit on {name}. The run stops when a call no longer fits: "
                    "lower max_tokens, or raise the limit."
                )
    return list(dict.fromkeys(warnings))


def _price(entry: Listing, length: str, model: Model) -> Price | None:
    """A tier that is dearer than the standard one is charged. A cheaper one may be unavailable."""
    tier = str(model.options.get("service_tier", "")).replace("fast", "priority", 1)
    tiers = ("", f"_{tier}", f"_{model.options.get('service_tier')}")
    read, write = (
        [entry.get(f"{way}_cost_per_token{size}{t}") for size in ("", length) for t in tiers]
        for way in ("input", "output")
    )
    if read[0] is None or write[0] is None:
        return None
    scale = 1e6 * _surcharge(entry, model)
    return max(p or 0 for p in read) * scale, max(p or 0 for p in write) * scale


def _surcharge(entry: Listing, model: Model) -> float:
    region = (urlsplit(model.base_url or "").hostname or "").partition(".")[0]
    factor: float = entry.get(f"regional_processing_uplift_multiplier_{region}", 1)
    for option in ("inference_geo", "speed"):
        factor *= entry.get("provider_specific_entry", {}).get(str(model.options.get(option)), 1)
    return factor
