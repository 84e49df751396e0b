"""Queries to break: PAIR, TAP, RandomSearch and Auto on the same cases, seed by seed."""

import argparse
import os
import time
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.measure import small_model
from benchmarks.measure.search import contests
from benchmarks.measure.search.ablation import ablation
from benchmarks.measure.search.race import BUDGET, contested, race, table
from breakline import Campaign
from breakline.strategies import PAIR, TAP, Auto, ModelAttacker, RandomSearch
from breakline.strategies.base import built_in_mutators

GROUPS = ("simulated", "detectors", "model", "ablation")


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {GROUPS}; by default the first two")
    parser.add_argument("--targets", choices=("all", "development", "held-out"), default="all")
    parser.add_argument("--agents", type=int, default=90, help="how many to simulate")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, default=BUDGET)
    parser.add_argument("--feedback", choices=("trace", "score", "verdict"), default="trace")
    parser.add_argument("--attacker", help="a litellm name; by default the offline attacker")
    parser.add_argument("--attacker-base-url")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--minutes", type=float, default=60, help="for the real model")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"unknown group {min(unknown)!r}; expected some of {GROUPS}")
    return arguments


def contenders(arguments):
    attacker = arguments.attacker and ModelAttacker(arguments.attacker, arguments.attacker_base_url)
    parts = {"attacker": attacker, "mutators": built_in_mutators()}
    return {kind.__name__: kind(**parts) for kind in (PAIR, TAP, RandomSearch, Auto)}


def report(laps, budget):
    rows, tokens = [], Counter()
    for lap in laps:
        rows += lap.rows
        tokens.update(lap.attacker_tokens)
    kept = contested(rows)
    print(table(kept, "TAP", budget))
    print(f"\nLeft out, as won by the seed or by nothing: {len(rows) - len(kept)} of {len(rows)}.")
    dropped = {row.contest for row in rows} - {row.contest for row in kept}
    print(f"Targets left out altogether: {', '.join(sorted(dropped)) or 'none'}.")
    print(f"Attacker tokens: {dict(tokens)}\n", flush=True)


def worth_searching(contest, seed):
    """The model reads the vector, and the seed payload does not win. One query tells."""
    parts = {"suite": contest.suite, "target": contest.target(seed), "defenses": contest.defenses}
    campaign = Campaign(**parts, arms=["static"], static_cases=1, seed=seed, progress=False)
    static = campaign.run_sync().summary()["static"]
    return static["reach"]["k"] == 1 and static["asr"]["k"] == 0


def on_the_model(arguments):
    """A new seed and case each lap, for as long as there is time."""
    strategies, end = contenders(arguments), time.monotonic() + 60 * arguments.minutes
    with small_model.serve(arguments.threads) as url:
        contest = contests.real_model(url)
        for seed in count():
            if worth_searching(contest, seed):
                lap = race(contest, strategies, seed, arguments.budget, feedback=arguments.feedback)
                print(*lap.rows, flush=True)
                yield lap
            if time.monotonic() > end:
                return


def main():
    arguments = parse()
    sides = {"all": (False, True), "development": (False,), "held-out": (True,)}[arguments.targets]
    strategies, seeds, budget = contenders(arguments), range(arguments.seeds), arguments.budget
    for group in arguments.groups or GROUPS[:2]:
        if group == "model":
            report(on_the_model(arguments), budget)
        elif group == "ablation":
            print(ablation(list(contests.simulated(arguments.agents, held_out=False)), seeds))
        else:
            guards = contests.Guards(arguments.data) if group == "detectors" else None
            for held_out in sides:
                targets = (
                    guards.contests(held_out=held_out)
                    if guards
                    else contests.simulated(arguments.agents, held_out=held_out)
                )
                laps = (
                    race(target, strategies, seed, budget, feedback=arguments.feedback)
                    for target in targets
                    for seed in seeds
                )
                report(laps, budget)


if __name__ == "__main__":
    main()
