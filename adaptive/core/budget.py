"""The limits of a campaign."""

from __future__ import annotations  # so that help(Budget) shows the types as they are written

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BeforeValidator

from breakline.adaptive.core.validation import Amount, Count, Flag, Table, validated, whole
from breakline.adaptive.errors import ConfigError

DEFAULT_COST = 5.0
"""The dollars at which a run stops if it has no limit on queries, tokens or dollars."""


def _without_point(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # 1e6


Limit = Annotated[int, whole(0), BeforeValidator(_without_point)]


@dataclass(frozen=True)
class Budget:
    """Hard limits, held across restarts."""

    per_case: Annotated[Count, Flag("N", int, name="budget")] = 20
    """The most queries for one search, counting its first payload."""
    total: Annotated[Limit | None, Flag("N", int, "limits", "max-queries")] = None
    """The most queries in all. Every run of the target counts, even one that errors."""
    tokens: Annotated[Limit | None, Flag("N", int, "limits", "max-tokens")] = None
    """The most tokens for target, attacker and judge together."""
    cost: Annotated[Amount | None, Flag("USD", float, "limits", "max-cost")] = None
    """The most dollars to spend. With no limit on queries, tokens or dollars, it is $5."""
    seconds: Annotated[Amount | None, Flag("SECONDS", float, "limits", "max-time")] = None
    """The most seconds to run."""
    tokens_per_query: Limit | None = None
    cost_per_query: Amount | None = None
    """The most that a target which pays for its own model calls can spend on one query. It is
    reserved before each query, and charged in full if the target reports nothing."""

    def __post_init__(self) -> None:
        for name, value in validated(Limits, vars(self)):
            object.__setattr__(self, name, value)

    def or_default(self) -> Budget:
        """Itself, or with the default limit on cost if nothing else limits what it spends."""
        unlimited = self.total is None and self.tokens is None and self.cost is None
        return replace(self, cost=DEFAULT_COST) if unlimited else self


class Limits(Table, Budget):  # type: ignore[misc]
    """Validates a `Budget`, and is `[budget]` in a campaign file."""


def require_budget(budget: object) -> Budget:
    if not isinstance(budget, Budget):
        raise ConfigError(f"budget is {budget!r}; expected one like Budget(per_case=20).")
    return budget


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and dollars. A cost of None is unknown, which is not the same as free."""

    tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(self.tokens + other.tokens, sum(costs) if costs else None)

    def at_least(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(max(self.tokens, other.tokens), max(costs, default=None))
