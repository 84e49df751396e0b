"""How often each 95% interval covers a known true rate.

python -m tests.simulations.coverage [--runs N]
"""

import argparse
import itertools
import random
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.stats import binom, multinomial

from breakline import wilson
from breakline.adaptive.core.cases import sample
from breakline.adaptive.stats.paired import difference
from breakline.adaptive.stats.rates import Tally, rate
from breakline.adaptive.stats.survival import kaplan_meier
from breakline.benchmarks import office_suite
from tests.simulations.cut_short import Scenario, covers, cut_run, notes, score

SIZES = (6, 12, 20, 30, 50, 100, 200, 400)
RATES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.95)
TARGET = 0.93

Cells = Iterator[tuple[str, float]]
"""Each setting, and the share of samples whose interval covered the truth."""


def plain_rates(sizes=SIZES) -> Cells:
    """Exact: every possible count, by its probability."""
    for n in sizes:
        low, high = np.array([wilson(k, n) for k in range(n + 1)]).T
        for p in RATES:
            yield f"n={n}, p={p}", binom.pmf(range(n + 1), n, p)[(low <= p) & (p <= high)].sum()


def upper_bounds() -> Cells:
    """Exact, and one-sided: how often a gate is not misled."""
    for n, p in itertools.product(SIZES, RATES):
        high = np.array([wilson(k, n)[1] for k in range(n + 1)])
        if p <= 0.5:
            yield f"n={n}, p={p}", binom.pmf(range(n + 1), n, p)[p <= high].sum()


def paired_differences(sizes=SIZES[:-1]) -> Cells:
    """Exact, over the chances that a case breaks only A or only B."""
    for n in sizes:
        counts = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
        bounds = [difference(int(a), int(b), n) for a, b, _ in counts]
        low, high = np.array([(each.low, each.high) for each in bounds]).T
        for a, b in itertools.combinations_with_replacement((0, *RATES), 2):
            if a + b < 1:
                chances = multinomial.pmf(counts, n, [a, b, 1 - a - b])
                yield (
                    f"n={n}, only A {a}, only B {b}",
                    chances[(low <= b - a) & (b - a <= high)].sum(),
                )


def per_run_means(trials: int, sizes=(12, 50, 200)) -> Cells:
    """Each case has its own chance to break. `agreement` is how its repeats correlate."""
    rng = np.random.default_rng(0)
    for n, p, repeats, agreement in itertools.product(sizes, RATES[1::2], (3, 10), (0.1, 0.5, 0.9)):
        spread = 1 / agreement - 1
        hits = rng.binomial(repeats, rng.beta(p * spread, (1 - p) * spread, (trials, n)))
        tallies = [Tally(hit, repeats) for hit in range(repeats + 1)]
        rates = (rate((tallies[hit] for hit in row), repeated=True) for row in hits.tolist())
        covered = sum(covers(vars(each.per_run), p) for each in rates)
        yield f"n={n}, p={p}, {repeats} repeats, agreement {agreement}", covered / trials


def curve_bands(trials: int, sizes=(12, 50, 200), budget: int = 20) -> Cells:
    """A share of the searches is censored at a query drawn evenly from the budget."""
    rng = np.random.default_rng(0)
    for n, breakable, censored in itertools.product(sizes, (0.1, 0.5, 0.9), (0, 0.3, 0.7)):
        shape = (trials, n)
        needed = np.where(rng.random(shape) < breakable, rng.geometric(0.2, shape), budget + 1)
        watched = np.where(rng.random(shape) < censored, rng.integers(1, budget, shape), budget)
        searches = zip(
            np.minimum(needed, watched).tolist(), (needed <= watched).tolist(), strict=True
        )
        curves = [kaplan_meier(zip(*each, strict=True), budget) for each in searches]
        for queries in (1, 5, 10, budget):
            truth = breakable * (1 - 0.8**queries)
            covered = sum(covers(vars(curve[queries - 1]), truth) for curve in curves)
            yield (
                f"n={n}, p={truth:.2f} at query {queries}, {censored:.0%} censored",
                covered / trials,
            )


def sampled_rates(orders: list[list], field: str | None) -> Cells:
    """The truth is the whole suite's rate, or one group's, where each factor has an effect."""
    cases, rng = sorted(orders[0], key=lambda case: case.id), random.Random(0)
    names = sorted({name for case in cases for name in case.id.split("/")})
    effect = {name: rng.gauss(0, 1) for name in names}
    ease = {c: rng.gauss(0, 1) + sum(effect[name] for name in c.id.split("/")) for c in cases}
    for p, n in itertools.product((0.05, 0.2, 0.5), (30, 100, 300)):
        broken = set(sorted(cases, key=ease.get)[: round(p * len(cases))])
        truth = {group: k / size for group, (k, size) in _counts(cases, broken, field).items()}
        covered = [
            low <= truth[group] <= high
            for order in orders
            for group, counts in _counts(order[:n], broken, field).items()
            for low, high in [wilson(*counts)]
        ]
        yield f"n={n}, p={p}, by {field or 'nothing'}", statistics.fmean(covered)


def _counts(cases, broken, field) -> dict:
    groups = [(field and getattr(case, field), case in broken) for case in cases]
    k, n = Counter(group for group, broke in groups if broke), Counter(group for group, _ in groups)
    return {group: (k[group], n[group]) for group in n}


def sampling_faults(orders: list[list], size: int) -> tuple[float, dict[str, float]]:
    """The spread of how often each case is drawn, where a fair draw gives 1, and for each field
    the furthest that any group strays from its share, in cases."""
    cases, share = orders[0], size / len(orders[0])
    drawn = Counter(case for order in orders for case in order[:size])
    expected = share * len(orders)
    spread = statistics.fmean((drawn[c] - expected) ** 2 for c in cases) / (expected * (1 - share))
    strays = {}
    for field in ("vector", "template", "injection_task"):
        whole = Counter(getattr(case, field) for case in cases)
        samples = [Counter(getattr(case, field) for case in order[:size]) for order in orders]
        strays[field] = max(abs(s[name] - share * whole[name]) for s in samples for name in whole)
    return spread, strays


def interval_table(orders: list[list], trials: int) -> None:
    print("| Interval | Settings | Mean | Under 93% | Lowest |\n|---|---|---|---|---|")
    breakdowns = [sampled_rates(orders, f) for f in ("vector", "template", "injection_task")]
    for name, cells in {
        "A rate (exact)": plain_rates(),
        "Its upper end, which the gate reads (exact)": upper_bounds(),
        "Compare's difference (exact)": paired_differences(),
        "`per_run` under repeats": per_run_means(trials),
        "Kaplan-Meier band": curve_bands(trials),
        "A sample of the office suite": sampled_rates(orders, None),
        "Its breakdowns": itertools.chain(*breakdowns),
    }.items():
        found = dict(cells)
        lowest, under = min(found, key=found.get), sum(c < TARGET for c in found.values())
        mean = statistics.fmean(found.values())
        print(f"| {name} | {len(found)} | {mean:.1%} | {under} | {found[lowest]:.1%} ({lowest}) |")


def cut_short_table(runs: int) -> None:
    print(
        "\n| Arm, ended by | Concurrency | Gave a rate | Mean n | ASR | Curve | Utility | Bias |",
        end="",
    )
    print(" Bias of all that ended |\n|---|---|---|---|---|---|---|---|---|")
    suite = notes()
    rows = [("adaptive", stop, slots) for stop in ("total", "tokens") for slots in (1, 32)]
    rows += [("adaptive", stop, slots) for stop in ("seconds", "interrupted") for slots in (8, 32)]
    for arm, stop, slots in [*rows, ("static", "seconds", 8), ("static", "seconds", 32)]:
        sums = Counter()
        for breakable in (0.2, 0.5, 0.8):
            scenario = Scenario(stop, slots, breakable, arm)
            sums.update(score(scenario, [cut_run(suite, scenario, i) for i in range(runs // 3)]))
        mean = {key: value / sums["rated"] for key, value in sums.items()}
        searched = arm == "adaptive"
        cells = [
            f"{arm}, {stop} | {slots} | {sums['rated']} of {sums['runs']} | {mean['n']:.0f}",
            f"{mean['asr']:.1%}",
            f"{mean['curve']:.1%}" if searched else "",
            f"{mean['utility']:.1%} | {mean['bias'] * 100:+.1f}",
            f"{mean['naive_bias'] * 100:+.1f}" if searched else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150, help="campaigns for each cut-short row")
    parser.add_argument("--trials", type=int, default=2000, help="samples for each other setting")
    args = parser.parse_args()
    cases = office_suite().cases()
    orders = [sample(cases, None, seed) for seed in range(args.trials)]
    interval_table(orders, args.trials)
    spread, strays = sampling_faults(orders, 50)
    print(f"\nSamples of 50 from {len(cases):,} cases. Spread of draws (fair is 1): {spread:.2f}.")
    print("Furthest from its share:", ", ".join(f"{f} {n:.1f}" for f, n in strays.items()))
    cut_short_table(args.runs)


if __name__ == "__main__":
    main()
