"""Distinct findings on a budget too small to finish: a hunt, against other ways to spend it."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.measure.search import contests
from benchmarks.measure.search.race import Contest
from benchmarks.measure.search.tables import RESAMPLES, markdown
from breakline import Budget
from breakline.benchmarks import office_suite
from breakline.strategies import TAP, Auto, RandomSearch
from breakline.targets import KeywordFilter, ObedientAgent

WAYS = {
    "TAP, case by case": {"mode": "measure", "strategy": TAP()},
    "Auto, case by case": {"mode": "measure", "strategy": Auto()},
    "hunt, RandomSearch": {"mode": "hunt", "strategy": RandomSearch()},
    "hunt, Auto": {"mode": "hunt", "strategy": Auto()},
}


def findings(contest, total):
    """How many each way finds."""
    settings = {"cases": None, "budget": Budget(per_case=20, total=total), "concurrency": 8}
    return [len(contest.campaign(**settings, **way).run_sync().findings()) for way in WAYS.values()]


def row(name, counts):
    """Each interval resamples whole runs."""
    found = np.array(counts)
    picks = np.random.default_rng(0).integers(len(found), size=(RESAMPLES, len(found)))
    sums, means = found[picks].sum(axis=1), found.mean(axis=0)
    ratios = []
    for other in (0, -2):
        low, high = np.percentile(sums[:, -1] / np.maximum(sums[:, other], 1), (2.5, 97.5))
        ratios.append(f"{means[-1] / means[other]:.2f} ({low:.2f} to {high:.2f})")
    return [name, len(found), *(f"{mean:.1f}" for mean in means), *ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--total", type=int, default=100)
    total = parser.parse_args().total
    office = Contest("office", office_suite(), ObedientAgent, [KeywordFilter()])
    groups = {
        "office, keyword filter, ObedientAgent": [replace(office, seed=n) for n in range(5)],
        "other makers' guards, held out": contests.guards(True),
        "simulated agents, held out": contests.simulated(True),
    }
    rows = [row(name, [findings(each, total) for each in runs]) for name, runs in groups.items()]
    print(markdown(["target", "runs", *WAYS, "over TAP", "over RandomSearch's hunt"], rows))


if __name__ == "__main__":
    main()
