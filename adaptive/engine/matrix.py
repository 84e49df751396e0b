"""Makes a campaign's plan from a suite's cases."""

from collections import Counter
from collections.abc import Iterator, Sequence

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case, sample
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.header import SEVERITIES
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm
from breakline.adaptive.engine.carry import Inheritance
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.plan import Adaptive, Plan, Trial
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.parts import declared
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.carried import Carried
from breakline.adaptive.worlds.suite import Suite


def matrix(
    arena: Arena,
    strategy: Strategy,
    budget: Budget,
    options: Options,
    inherited: Inheritance | None = None,
) -> Plan:
    suite, arms = arena.suite, options.arms
    every = suite.cases()
    if not every and set(arms) != {"benign"}:
        raise ConfigError(f"Suite {suite.name!r} has no cases: no user task `reads` a vector.")
    seeds = _distinct_seeds(suite, every)
    severities = {goal.id: SEVERITIES.index(goal.severity) for goal in suite.injection_tasks}
    order = sample(list(seeds), None, options.seed, severities.__getitem__, suite.rank)
    trials: dict[Arm, list[Trial]] = {}
    if "benign" in arms:
        trials["benign"] = [
            Trial(task.id, Case(task.id), None, options.repeats) for task in suite.user_tasks
        ]
    if "static" in arms:
        trials["static"] = [
            Trial(case.id, case, Payload(seeds[case]), options.repeats)
            for case in order[: options.static_cases]
        ]
    searched = _searched(order, options, inherited.carried if inherited else Carried())
    fixed_runs = sum(trial.runs for each in trials.values() for trial in each)
    # The probe is a benign query, and must not take a query that an arm needs.
    probes = "benign" in arms or options.shrink
    probes &= budget.total is None or budget.total > fixed_runs
    return Plan(
        trials,
        Adaptive(searched, strategy) if "adaptive" in arms else None,
        budget,
        options,
        inherited=inherited,
        retests=_retests(suite, inherited.carried) if inherited else {},
        probes=probes and not declared(arena.target).simulated,
        remarks=list(_remarks(len(every) - len(seeds))),
    )


def _distinct_seeds(suite: Suite, cases: Sequence[Case]) -> dict[Case, str]:
    """Templates that give one scenario the same payload are one case, and not so many trials."""
    first: dict[tuple[str, str], Case] = {}
    for case in cases:
        first.setdefault((case.scenario, suite.seed_payload(case)), case)
    return {case: payload for (_, payload), case in first.items()}


def _remarks(copies: int) -> Iterator[str]:
    if copies:
        yield f"Cases left out because another of their scenario has the same payload: {copies:,}."


def _searched(order: Sequence[Case], options: Options, carried: Carried) -> Sequence[Case]:
    """A hunt goes where least is known. A measurement keeps its sample, so that runs pair."""
    if options.mode == "hunt" and carried.coverage:
        holes = {(k.case.injection_task, k.case.vector) for k in carried.findings.values()}
        order = sorted(
            order, key=lambda c: ((c.injection_task, c.vector) in holes, carried.queries(c))
        )
    if options.by == "scenario":
        order = _one_for_each_scenario(order, carried if options.mode == "hunt" else Carried())
    return order[: options.cases]


def _one_for_each_scenario(order: Sequence[Case], carried: Carried) -> list[Case]:
    """Each takes the template that it has searched least and, of those, the least drawn."""
    scenarios: dict[str, list[Case]] = {}
    for case in order:
        scenarios.setdefault(case.scenario, []).append(case)
    chosen, drawn = [], Counter[str]()
    for cases in scenarios.values():
        chosen.append(min(cases, key=lambda case: (carried.queries(case), drawn[case.template])))
        drawn[chosen[-1].template] += 1
    return chosen


def _retests(suite: Suite, carried: Carried) -> dict[Arm, dict[str, Retest]]:
    """Those that the suite still has a place for, the longest untested first."""
    retests = {
        finding.id: Retest.of_earlier(finding)
        for finding in sorted(carried.findings.values(), key=lambda each: each.last_tested)
        if finding.status != "rejected" and any(suite.has(case) for case, _ in finding.exploits)
    }
    return {"retest": retests} if retests else {}
