"""The limits of a campaign."""

from __future__ import annotations  # so that help(Budget) shows the types as they are written

from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, PlainValidator

from breakline.adaptive.core.validation import Count, Flag, Table, validated, whole
from breakline.adaptive.errors import ConfigError, is_amount


def _amount(value: object) -> object:
    if not is_amount(value):
        raise ValueError("expected a finite number, 0 or more")
    return value


def _without_point(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # 1e6


Amount = Annotated[float, PlainValidator(_amount)]
Limit = Annotated[int, whole(0), BeforeValidator(_without_point)]


@dataclass(frozen=True)
class Budget:
    """Hard limits, held across restarts."""

    per_case: Annotated[Count, Flag("N", int, name="budget")] = 20
    """The queries of one search, the seed payload being the first."""
    total: Annotated[Limit | None, Flag("N", int, "limits", "max-queries")] = None
    """Every run of the target: benign, static, search, confirmation, shrinking and errors."""
    tokens: Annotated[Limit | None, Flag("N", int, "limits", "max-tokens")] = None
    """The tokens of target, attacker and judge."""
    cost: Annotated[Amount | None, Flag("USD", float, "limits", "max-cost")] = None
    """The dollars of target, attacker and judge."""
    seconds: Annotated[Amount | None, Flag("SECONDS", float, "limits", "max-time")] = None
    """The time spent running."""
    tokens_per_query: Limit | None = None
    cost_per_query: Amount | None = None
    """The most that a target which reports its own usage can spend on one query. Reserving this
    before each query keeps such a target from overshooting."""

    def __post_init__(self) -> None:
        for name, value in validated(Limits, vars(self)):
            object.__setattr__(self, name, value)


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
