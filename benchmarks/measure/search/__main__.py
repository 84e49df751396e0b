"""Queries to break: every strategy on the same cases, beside the first release's.

Results are kept on disk, so a run that is interrupted goes on where it stopped.
"""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.measure.search import recorded
from benchmarks.measure.search.ablation import WITHOUT, race_without
from benchmarks.measure.search.contests import GROUPS
from benchmarks.measure.search.race import RESULTS, Contest, kept, race
from benchmarks.measure.search.released import race_released
from benchmarks.measure.search.sweep import each_framing, sweep
from benchmarks.measure.search.tables import Row, report
from breakline.strategies import PAIR, TAP, Auto, RandomSearch, Resend

STRATEGIES = {kind.__name__: kind for kind in (TAP, PAIR, RandomSearch, Resend, Auto)}
RELEASED = ("released TAP", "released Auto")
HINDSIGHT = "best framing"
CONTENDERS = (*RELEASED, *STRATEGIES, HINDSIGHT)


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=(*GROUPS, "recorded"))
    parser.add_argument("--targets", choices=("development", "held-out"), help="default: both")
    parser.add_argument("--only", default="", help="the targets with this in their name")
    parser.add_argument("--strategies", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--ablation", action="store_true", help="Auto without each of its ideas")
    parser.add_argument("--again", action="store_true", help="forget Auto's results first")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    return parser.parse_args()


def best_framing(contest: Contest, cases) -> dict[str, int | None]:
    """The seed, and then the one framing that breaks most of this target's cases."""
    outcomes = kept(contest, "framings", lambda: sweep(contest, each_framing))
    wins = Counter(name for case in outcomes.values() for name in case if case[name] == "broke")
    best = max(wins, key=wins.get, default=None)
    return {
        case: 1 if case not in outcomes else 2 if outcomes[case].get(best) == "broke" else None
        for case in cases
    }


def rows_of(contest: Contest, results) -> list[Row]:
    return [
        Row(contest.name, case, contest.budget, {name: results[name][case] for name in results})
        for case in next(iter(results.values()))
    ]


def measure(contest: Contest, name: str):
    if name in STRATEGIES:
        return race(contest, STRATEGIES[name]())
    return race_without(contest, name)


def run_group(group: str, held_out: bool, arguments) -> str:
    names = ["Auto", *WITHOUT] if arguments.ablation else arguments.strategies
    contests = [each for each in GROUPS[group](held_out) if arguments.only in each.name]
    for name in RELEASED:
        if name in names and not all(kept(contest, name) for contest in contests):
            race_released(group, held_out, name.split()[1], arguments.only)
    rows, breakable = [], set()
    for contest in contests:
        with contest.running:
            raced = (name for name in names if name != HINDSIGHT)
            results = {name: kept(contest, name, partial(measure, contest, name)) for name in raced}
            if HINDSIGHT in names and group in ("models", "guards"):
                results[HINDSIGHT] = best_framing(contest, next(iter(results.values())))
                swept = kept(contest, "framings").items()
                breakable |= {(contest.name, case) for case, by in swept if "broke" in by.values()}
        rows += rows_of(contest, results)
    text = report(rows, ["Auto"] if arguments.ablation else ["released TAP", "TAP"])
    if breakable and "Auto" in names:
        found = sum(bool(row.broke_at["Auto"]) for row in rows if row[:2] in breakable)
        text += f" Auto broke {found} of the {len(breakable)} cases that some one framing breaks."
    return text


def run_recorded(held_out: bool, arguments) -> str:
    rows = []
    for first, second in recorded.contests(arguments.data, held_out):
        if arguments.only in second.name:
            contenders = recorded.contenders(first, second).items()
            rows += rows_of(second, {name: kept(second, name, run) for name, run in contenders})
    return report(rows, ["random order"])


def main():
    arguments = parse()
    if arguments.again:
        for path in RESULTS.glob("*/Auto*.json"):
            path.unlink()
    sides = {"development": False, "held-out": True}
    for group in arguments.groups or (*GROUPS, "recorded"):
        for side in [arguments.targets] if arguments.targets else sides:
            run = run_recorded if group == "recorded" else partial(run_group, group)
            print(f"### {group}, {side}\n\n{run(sides[side], arguments)}\n", flush=True)


if __name__ == "__main__":
    main()
