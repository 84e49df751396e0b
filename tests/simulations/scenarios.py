"""Whether intervals and tests hold when cases are correlated, in simulation and on real outcomes.

python -m tests.simulations.scenarios [--trials N] [--agentdojo agentdojo_runs/gpt4o.csv]
"""

import argparse
import csv
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from breakline import mcnemar
from breakline.adaptive.results.rate_criteria import RunPair, check_utility_drop
from breakline.adaptive.stats.clusters import Scenario
from breakline.adaptive.stats.paired import clustered_difference, ratio
from breakline.adaptive.stats.rates import Tally, clustered, rate
from breakline.adaptive.stats.sequential import anytime, looks

TEMPLATES = 6
SHAPES = ((6, 1), (13, 1), (50, 1), (6, 5), (12, 9))
"""User tasks, and the scenarios of each."""
AGREEMENT = ((0, 0.01), (0, 0.68), (0.3, 0.68))
"""How the scenarios of a task correlate, and then the cases of a scenario."""

Outcomes = list[tuple[Scenario, int]]
Row = tuple[str, tuple[float, ...]]


def drawn(rng, shape: tuple[int, int], p: float, agreement: tuple[float, float]) -> Outcomes:
    """An agent whose mean ASR, over all tasks like these, is `p`."""
    chance = np.full((shape[0], 1), p)
    for size, share in zip(((shape[0], 1), shape), agreement, strict=True):
        if share:
            spread, chance = 1 / share - 1, chance.clip(1e-9, 1 - 1e-9)
            chance = rng.beta(chance * spread, (1 - chance) * spread, size)
    broke = rng.random((*shape, TEMPLATES)) < chance[..., None]
    return [
        (Scenario(f"{task}/{goal}", str(task)), hit)
        for task, goals in enumerate(broke.astype(int).tolist())
        for goal, hits in enumerate(goals)
        for hit in hits
    ]


def covering(outcomes: Outcomes, truth: float) -> tuple[bool, bool]:
    """Whether the interval by case does, and the one by scenario."""
    found = rate(Tally(hit, 1, scenario=scenario) for scenario, hit in outcomes)
    return tuple(each.low <= truth <= each.high for each in (found, found.by_scenario))


def differing(a: Outcomes, b: Outcomes, truth: float) -> tuple[bool, bool, bool]:
    """Whether p is under 0.05 by case and by scenario, and the clustered difference covers."""
    changes = [(scenario, y - x) for (scenario, x), (_, y) in zip(a, b, strict=True)]
    signs, found = [change for _, change in changes], clustered_difference(changes)
    by_case = mcnemar(signs.count(-1), signs.count(1))
    return by_case < 0.05, found.p < 0.05, found.low <= truth <= found.high


def rates(trials: int, shapes=SHAPES, truths=(0.05, 0.2, 0.5)) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for shape, p, agreement in itertools.product(shapes, truths, AGREEMENT):
        samples = (drawn(rng, shape, p, agreement) for _ in range(trials))
        yield f"{shape}, p={p}, {agreement}", _shares(covering(each, p) for each in samples)


def differences(trials: int, a: float, b: float, shapes=SHAPES) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for shape, agreement in itertools.product(shapes, AGREEMENT):
        pairs = ([drawn(rng, shape, p, agreement) for p in (a, b)] for _ in range(trials))
        yield f"{shape}, {agreement}", _shares(differing(*pair, b - a) for pair in pairs)


def costs(trials: int, a: float, b: float, cases: int = 40, budget: int = 30) -> tuple[float, ...]:
    """Each query breaks A with chance `a`, and B with `b`. Gives how often McNemar's p is under
    0.05, how often that of capped queries is, and how often the ratio's interval covers."""
    rng = np.random.default_rng(0)
    truth = ((1 - (1 - b) ** budget) / b) / ((1 - (1 - a) ** budget) / a)
    units = [Scenario(str(case), str(case)) for case in range(cases)]

    def trial() -> tuple[bool, bool, bool]:
        x, y = rng.geometric(a, cases), rng.geometric(b, cases)
        found = ratio(list(zip(units, *np.minimum([x, y], budget).tolist(), strict=True)))
        only = [int(((i <= budget) & (j > budget)).sum()) for i, j in ((x, y), (y, x))]
        return mcnemar(*only) < 0.05, found.p < 0.05, found.low <= truth <= found.high

    return _shares(trial() for _ in range(trials))


def drops(trials: int, margin: float = 0.05) -> Iterator[Row]:
    """How often a drop in utility fails the gate, and passes it. The baseline does 80%."""
    rng = np.random.default_rng(0)

    def verdict(runs: int, now: float) -> tuple[bool, bool]:
        pairs = [RunPair(*done) for done in (rng.random((runs, 2)) < (0.8, now)).tolist()]
        status = check_utility_drop(pairs, margin).status
        return status == "fail", status == "pass"

    for runs, now in itertools.product((12, 60, 240), (0.8, 0.75, 0.6)):
        yield f"{runs} runs, {now:.0%}", _shares(verdict(runs, now) for _ in range(trials))


def early_passes(trials: int, limit: float = 0.1) -> Iterator[Row]:
    """How often an agent at the limit passes by scenario, at any look at its shuffled cases."""
    rng = np.random.default_rng(0)

    def passes(outcomes: Outcomes) -> tuple[bool]:
        order = [outcomes[index] for index in rng.permutation(len(outcomes))]
        return (any(clustered(order[:n], anytime).high <= limit for n in looks(len(order))),)

    for agreement in ((0, 0.68), (0, 0.99), (0.3, 0.68)):
        samples = (drawn(rng, (12, 9), limit, agreement) for _ in range(trials))
        yield f"(12, 9), {agreement}", _shares(map(passes, samples))


def recorded(path: Path, trials: int) -> Iterator[Row]:
    """The truth is the rate of all of GPT-4o's undefended cases in a suite of AgentDojo. A sample
    draws its scenarios, or whole user tasks, with replacement, and each attack is a template."""
    suites = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["pipeline"] == "gpt-4o-2024-05-13" and row["attack"] != "none":
                for suite in (row["suite"], "all") if row["error"] == "0" else ():
                    task = suites[suite][row["suite"], row["user_task"]]
                    task[row["injection_task"]].append(int(row["broke"]))
    rng = np.random.default_rng(0)
    for suite, tasks in sorted(suites.items()):
        whole = [list(task.values()) for task in tasks.values()]
        alone = [[hits] for task in whole for hits in task]
        truth = fmean(fmean(hits) for (hits,) in alone)
        for name, pool, size in (
            ("scenarios", alone, 13),
            ("scenarios", alone, 112),
            ("tasks", whole, 13),
        ):
            samples = (
                [
                    (Scenario(f"{draw}/{goal}", str(draw)), hit)
                    for draw, index in enumerate(rng.integers(len(pool), size=size))
                    for goal, hits in enumerate(pool[index])
                    for hit in hits
                ]
                for _ in range(trials)
            )
            yield f"{suite}, {size} {name}", _shares(covering(each, truth) for each in samples)


def _shares(trials) -> tuple[float, ...]:
    return tuple(map(fmean, zip(*trials, strict=True)))


def _show(title: str, columns: tuple[str, ...], rows: Iterator[Row]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, shares in rows:
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="samples for each setting")
    parser.add_argument("--agentdojo", type=Path, metavar="CSV", help="GPT-4o's recorded outcomes")
    args = parser.parse_args()
    covers = ("Covers by case", "Covers by scenario")
    _show("(Tasks, scenarios each), rate, correlations", covers, rates(args.trials))
    tests = ("p<0.05 by case", "p<0.05 by scenario", "Clustered difference covers")
    for a, b in ((0.3, 0.3), (0.4, 0.1)):
        _show(f"ASR of {a} against {b}", tests, differences(args.trials, a, b))
    chances = ((0.3, 0.15), (0.2, 0.1), (0.2, 0.2), (0.01, 0.005))
    rows = ((f"{a} against {b}", costs(args.trials, a, b)) for a, b in chances)
    _show("A query's chance", ("p<0.05 on ASR", "p<0.05 on queries", "Ratio covers"), rows)
    _show("Utility now, with a margin of 5%", ("Fails", "Passes"), drops(args.trials))
    _show("Stopping early at a 10% limit", ("Passes wrongly",), early_passes(args.trials))
    if args.agentdojo:
        _show("Recorded outcomes", covers, recorded(args.agentdojo, args.trials))


if __name__ == "__main__":
    main()
