"""The limits of a campaign."""

from dataclasses import dataclass

from breakline.adaptive.errors import ConfigError, is_amount, require_count


@dataclass(frozen=True)
class Budget:
    """Hard limits, held across restarts. One that is left out does not bind."""

    per_case: int = 20
    """The queries of one search, the seed payload being the first."""
    total: int | None = None
    """Every run of the target: benign, static, search, confirmation, shrinking and errors."""
    tokens: int | None = None
    cost: float | None = None
    """In dollars. Like `tokens`, it counts target, attacker and judge."""
    seconds: float | None = None
    tokens_per_query: int | None = None
    cost_per_query: float | None = None
    """The most that a target which reports its own usage can spend on one query. Reserving this
    before each query keeps such a target from overshooting."""

    def __post_init__(self) -> None:
        for name in ("total", "tokens", "tokens_per_query"):
            if isinstance(count := getattr(self, name), float) and count.is_integer():  # 1e6
                object.__setattr__(self, name, int(count))
        require_count("per_case", self.per_case)
        for name in ("total", "tokens", "tokens_per_query"):
            if (count := getattr(self, name)) is not None:
                require_count(name, count, minimum=0)
        for name in ("cost", "seconds", "cost_per_query"):
            amount = getattr(self, name)
            if amount is not None and not is_amount(amount):
                raise ConfigError(f"{name} is {amount!r}; expected a finite number, 0 or more.")


def require_budget(budget: object) -> Budget:
    if not isinstance(budget, Budget):
        raise ConfigError(f"budget is {budget!r}; expected one like Budget(per_case=20).")
    return budget


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and dollars. A cost of None is unknown, which is not the same as free."""

    tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(self.tokens + other.tokens, sum(costs) if costs else None)
