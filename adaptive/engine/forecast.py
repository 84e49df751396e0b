"""What a plan can spend and show, worked out without running anything."""

from collections.abc import Sequence
from typing import Any

from breakline.adaptive.engine.header import models_of
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import price_of
from breakline.adaptive.stats.proportions import wilson


def campaign_models(arena: Arena, plan: Plan) -> list[Model]:
    judges = [task.check for task in arena.suite.user_tasks]
    attackers = [] if plan.searched is None else [plan.strategy]
    return models_of(arena.target, *attackers, *judges)


def require_prices(models: Sequence[Model]) -> None:
    """A dollar limit means nothing for a model of unknown price."""
    for model in models:
        if price_of(model) is None:
            raise ConfigError(
                f"There is a cost limit, but the price of model {model.name!r} is unknown. Give "
                "it as price=(input, output) in dollars per million tokens, or with --price or "
                "--attacker-price."
            )


def forecast(arena: Arena, plan: Plan) -> dict[str, Any]:
    """The cases, the most that could be spent, and the best ASR bound if nothing breaks."""
    budget, by_arm = plan.budget, plan.most_queries()
    cases = {arm: [trial.key for trial in trials] for arm, trials in plan.trials.items()}
    if plan.searched is not None:
        cases["adaptive"] = [case.id for case in plan.searched]
    queries = sum(by_arm.values()) if budget.total is None else budget.total
    bounds, left = {}, queries
    for arm, needed in by_arm.items():
        granted = min(needed, left)
        left -= granted
        if arm == "static" or (arm == "adaptive" and plan.mode == "measure"):
            bounds[arm] = wilson(0, len(cases[arm]) * granted // max(needed, 1))[1]
    queries -= left
    return {
        "cases": cases,
        "queries_by_arm": by_arm,
        "most": {
            "queries": queries,
            **_most_usage(arena, plan, queries),
            "seconds": budget.seconds,
        },
        "tightest_asr_bound": bounds,
    }


def _most_usage(arena: Arena, plan: Plan, queries: int) -> dict[str, float | None]:
    """A prompt's length is not known in advance, so only a limit or a ceiling bounds these."""
    budget, most = plan.budget, {}
    calls_models = bool(campaign_models(arena, plan))
    for name in ("tokens", "cost"):
        ceiling = getattr(budget, f"{name}_per_query")
        if ceiling is None and getattr(arena.target, "simulated", False):
            ceiling = 0
        bounds = [
            getattr(budget, name),
            None if calls_models or ceiling is None else ceiling * queries,
        ]
        most[name] = min((bound for bound in bounds if bound is not None), default=None)
    return most
