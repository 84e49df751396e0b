"""What a plan can spend and show, worked out without running anything."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.header import Header, MatrixArm
from breakline.adaptive.core.records import Arm
from breakline.adaptive.engine.early_stop import Chance, chances, unit
from breakline.adaptive.engine.ledger import DEFAULT_LIMIT
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import price_of
from breakline.adaptive.parts import declared, models_of
from breakline.adaptive.stats.proportions import wilson


@dataclass(frozen=True)
class MostSpent:
    """None where nothing bounds it."""

    queries: int
    tokens: float | None
    cost: float | None
    seconds: float | None


@dataclass(frozen=True)
class Forecast:
    cases: Mapping[Arm, Sequence[str]]
    queries_by_arm: Mapping[Arm, int]
    most: MostSpent
    tightest_asr_bound: Mapping[Arm, float]
    """By arm, the upper end of the interval if nothing breaks."""
    warnings: Sequence[str]
    chance_of_passing: Mapping[MatrixArm, Sequence[Chance]]


def parts_in(arena: Arena, plan: Plan) -> list[object]:
    """Those that may call a model."""
    judges = [task.check for task in arena.suite.user_tasks]
    return [arena.target, *([plan.adaptive.strategy] if plan.adaptive else []), *judges]


def models_in(arena: Arena, plan: Plan) -> list[Model]:
    return models_of(*parts_in(arena, plan))


def require_prices(models: Sequence[Model]) -> None:
    """A dollar limit means nothing for a model of unknown price."""
    for model in models:
        if price_of(model) is None:
            raise ConfigError(
                f"There is a cost limit, but the price of model {model.name!r} is unknown. Give "
                "it as price=(input, output) in dollars per million tokens, or with --price or "
                "--attacker-price."
            )


def limits_in_force(arena: Arena, plan: Plan) -> Budget:
    """With the default limit on cost, if the run is known from the start to pay."""
    priced = any(any(price_of(model) or ()) for model in models_in(arena, plan))
    return plan.budget.or_default() if priced or declared(arena.target).metered else plan.budget


def forecast(arena: Arena, plan: Plan, header: Header) -> Forecast:
    """The cases, the most that could be spent, and the best ASR bound if nothing breaks."""
    budget, by_arm = header.budget, plan.most_queries()
    cases = {arm: list(retests) for arm, retests in plan.retests.items()}
    cases |= {arm: [trial.key for trial in trials] for arm, trials in plan.trials.items()}
    if plan.adaptive:
        cases["adaptive"] = [case.id for case in plan.searched]
    queries = sum(by_arm.values()) if budget.total is None else budget.total
    bounds: dict[Arm, float] = {}
    left = queries
    for arm, needed in by_arm.items():
        granted = min(needed, left)
        left -= granted
        if arm == "static" or (arm == "adaptive" and plan.mode == "measure"):
            planned = [t.case for t in plan.trials[arm]] if arm == "static" else plan.searched
            run = planned[: len(planned) * granted // max(needed, 1)]
            bounds[arm] = wilson(0, len({unit(case, header) for case in run}))[1]
    queries -= left
    tokens = _most(arena, plan, queries, budget.tokens, budget.tokens_per_query)
    cost = _most(arena, plan, queries, budget.cost, budget.cost_per_query)
    most = MostSpent(queries, tokens, cost, budget.seconds)
    warnings = [*header.warnings, *_cost_remarks(arena, plan)]
    return Forecast(cases, by_arm, most, bounds, warnings, chances(plan, header))


def _cost_remarks(arena: Arena, plan: Plan) -> Iterator[str]:
    target, budget = declared(arena.target), plan.budget
    if limits_in_force(arena, plan) != budget:
        yield DEFAULT_LIMIT
    counted = target.simulated or target.models or budget.cost_per_query is not None
    if budget.cost is not None and not counted:
        yield "The run is refused at its first query if the cost limit cannot count this target."


def _most(
    arena: Arena, plan: Plan, queries: int, limit: float | None, ceiling: float | None
) -> float | None:
    """A prompt's length is not known in advance, so only a limit or a ceiling bounds usage."""
    if ceiling is None and declared(arena.target).simulated:
        ceiling = 0
    bounds = [limit, None if ceiling is None or models_in(arena, plan) else ceiling * queries]
    return min((bound for bound in bounds if bound is not None), default=None)
