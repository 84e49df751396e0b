"""Distinct findings on a budget too small to finish: a hunt, against TAP case by case."""

import argparse

import numpy as np

from benchmarks.measure.search import contests
from benchmarks.measure.search.race import RESAMPLES
from breakline import Budget, Campaign
from breakline.benchmarks import office_suite
from breakline.strategies import TAP, Auto
from breakline.targets import KeywordFilter, ObedientAgent

WAYS = {
    "TAP, case by case": {"mode": "measure", "strategy": TAP()},
    "Auto, case by case": {"mode": "measure", "strategy": Auto()},
    "hunt": {"mode": "hunt", "strategy": Auto()},
}


def findings(contest, seed, total):
    """How many each way finds."""
    settings = {
        "suite": contest.suite,
        "defenses": contest.defenses,
        "arms": ["adaptive"],
        "budget": Budget(per_case=20, total=total),
        "seed": seed + contest.seed_offset,
        "progress": False,
    }
    campaigns = (Campaign(target=contest.target(seed), **settings, **way) for way in WAYS.values())
    return [len(campaign.run_sync().findings()) for campaign in campaigns]


def row(name, counts):
    """Runs in which nothing was found are left out. The interval resamples whole runs."""
    found = np.array([each for each in counts if any(each)])
    picks = np.random.default_rng(0).integers(len(found), size=(RESAMPLES, len(found)))
    sums = found[picks].sum(axis=1)
    low, high = np.percentile(sums[:, -1] / np.maximum(sums[:, 0], 1), (2.5, 97.5))
    means = found.mean(axis=0)
    ratio = f"{means[-1] / means[0]:.1f} ({low:.1f} to {high:.1f})"
    return [name, str(len(found)), *(f"{mean:.1f}" for mean in means), ratio]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--total", type=int, default=100)
    parser.add_argument("--agents", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=5, help="on the office suite")
    parser.add_argument("--development", action="store_true", help="leave the held-out agents")
    arguments = parser.parse_args()
    office = contests.Contest(
        "office",
        "office, keyword filter, ObedientAgent",
        office_suite(),
        lambda seed: ObedientAgent(),
        [KeywordFilter()],
    )
    groups = [[(office, seed) for seed in range(arguments.seeds)]]
    for held_out in (False,) if arguments.development else (False, True):
        groups.append(
            [(each, 0) for each in contests.simulated(arguments.agents, held_out=held_out)]
        )
    heads = ["target", "runs", *WAYS, "hunt over TAP"]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    for runs in groups:
        counts = [findings(contest, seed, arguments.total) for contest, seed in runs]
        print(f"| {' | '.join(row(runs[0][0].group, counts))} |", flush=True)


if __name__ == "__main__":
    main()
