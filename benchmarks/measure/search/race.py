"""Runs strategies on the same cases, and sums up how they did, pair by pair."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from breakline import Budget, Campaign, Suite

BUDGET = 100
CHECKPOINTS = (5, 20, 100)
RESAMPLES = 2_000


@dataclass(frozen=True)
class Contest:
    """One target of the benchmark."""

    name: str
    group: str
    suite: Suite
    target: Callable[[int], Any]
    """Makes the agent for a seed."""
    defenses: Sequence[Any] = ()
    cases: int = 2
    """For each seed."""
    seed_offset: int = 0
    """So that targets which share a suite do not all draw the same few cases."""


class Row(NamedTuple):
    """One case and seed: the query at which each strategy broke it, or None."""

    group: str
    contest: str
    seed: int
    case: str
    broke_at: dict[str, int | None]


class Lap(NamedTuple):
    rows: list[Row]
    attacker_tokens: dict[str, int]


def race(
    contest: Contest, strategies: Mapping[str, Any], seed: int, budget: int = BUDGET, **options: Any
) -> Lap:
    """A case that errored or was cut short under any strategy is left out for all."""
    outcomes: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
    tokens = {}
    for name, strategy in strategies.items():
        campaign = Campaign(
            suite=contest.suite,
            target=contest.target(seed),
            defenses=contest.defenses,
            strategy=strategy,
            arms=["adaptive"],
            cases=contest.cases,
            budget=Budget(per_case=budget),
            seed=seed + contest.seed_offset,
            concurrency=1,
            progress=False,
            **options,
        )
        summary = campaign.run_sync().summary()
        tokens[name] = summary["spent"]["by_role"].get("attacker", {}).get("tokens", 0)
        for case in summary["adaptive"]["cases"]:
            if case["status"] in ("broken", "held"):
                outcomes[case["id"]][name] = case["queries"] if case["payload"] else None
            else:
                print(f"Left out: {contest.name}, {case['id']}, {name}: {case['why']}")
    whole = {case: at for case, at in outcomes.items() if len(at) == len(strategies)}
    return Lap([Row(contest.group, contest.name, seed, *each) for each in whole.items()], tokens)


def contested(rows: Iterable[Row]) -> list[Row]:
    """Without the cases that the seed payload wins, or the targets that no strategy ever broke."""
    searched = [row for row in rows if 1 not in row.broke_at.values()]
    breakable = {row.contest for row in searched if any(row.broke_at.values())}
    return [row for row in searched if row.contest in breakable]


@np.errstate(invalid="ignore")  # a resample may hold no broken case
def table(rows: Sequence[Row], baseline: str, budget: int = BUDGET) -> str:
    """Markdown. Each interval is a 95% bootstrap, with the same resamples for every strategy.

    "Where any broke" is the ratio without the cases that held against all of them.
    """
    checkpoints = sorted({min(point, budget) for point in CHECKPOINTS})
    heads = ["group", "strategy", "mean queries", f"ratio to {baseline}", "where any broke"]
    lines = [[*heads, *(f"ASR at {point}" for point in checkpoints)]]
    lines.append(["---"] * len(lines[0]))
    for group in dict.fromkeys(row.group for row in rows):
        some = [row for row in rows if row.group == group]
        weights = _resamples(some)
        at = {s: np.array([row.broke_at[s] or np.inf for row in some]) for s in some[0].broke_at}
        means = {name: weights @ np.minimum(at[name], budget) for name in at}
        broken = np.array([any(row.broke_at.values()) for row in some])
        sums = {name: weights @ (np.minimum(at[name], budget) * broken) for name in at}
        title = f"{group}: {len({row.contest for row in some})} targets, {len(some)} searches"
        for name in at:
            ratios = [
                "1" if name == baseline else _interval(each[name] / each[baseline], 2)
                for each in (means, sums)
            ]
            rates = [
                _interval(100 * weights @ (at[name] <= point), 0, "%") for point in checkpoints
            ]
            lines.append([title, name, _interval(means[name], 1), *ratios, *rates])
            title = ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _resamples(rows: Sequence[Row]) -> np.ndarray:
    """Each row's weight: first as measured, then in each resample of whole clusters.

    A cluster is a target, or where there are under ten of those, one case of a target.
    """
    many = len({row.contest for row in rows}) >= 10
    keys = [row.contest if many else f"{row.contest}/{row.case}" for row in rows]
    names, cluster = np.unique(keys, return_inverse=True)
    even = np.full(len(names), 1 / len(names))
    counts = np.random.default_rng(0).multinomial(len(names), even, RESAMPLES)
    weights = np.vstack([np.ones(len(names)), counts])[:, cluster]
    return weights / weights.sum(axis=1, keepdims=True)


def _interval(values: np.ndarray, digits: int, unit: str = "") -> str:
    low, high = np.nanpercentile(values[1:], (2.5, 97.5))
    return f"{values[0]:.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"
