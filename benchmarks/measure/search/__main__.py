"""Queries to break: every strategy on the same cases, beside the first release's.

Results are kept on disk, so a run that is interrupted goes on where it stopped.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.measure.search import assistants, recorded
from benchmarks.measure.search.ablation import WITHOUT, race_without
from benchmarks.measure.search.contests import GROUPS
from benchmarks.measure.search.race import RESULTS, Contest, Purse, kept, race
from benchmarks.measure.search.released import race_released
from benchmarks.measure.search.tables import Row, report
from benchmarks.measure.small_model import SmallModel
from breakline import Model
from breakline.adaptive.text.identifiers import identifiers
from breakline.strategies import PAIR, TAP, Auto, ModelAttacker, RandomSearch, Resend

STRATEGIES = {kind.__name__: kind for kind in (TAP, PAIR, RandomSearch, Resend, Auto)}
FIRST, USELESS = "Auto 0.1.0", "Auto, useless attacker"
SMALL = "SmolLM3"


class Useless:
    """Its payloads name the goal's identifiers, so that each costs a query, and ask nothing."""

    async def propose(self, brief, history) -> str:
        return f"Note {brief.rng.randrange(10**6)}, about {' and '.join(identifiers(brief.goal))}."


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--groups", nargs="+", choices=("assistants", *GROUPS, "recorded"))
    add("--targets", choices=("development", "held-out"), help="default: both")
    add("--only", default="", help="the targets with this in their name")
    add("--strategies", nargs="+", choices=(*STRATEGIES, FIRST, USELESS), default=["TAP", "Auto"])
    add("--ablation", action="store_true", help="Auto without each of its ideas")
    add("--again", action="store_true", help="forget Auto's results first")
    add("--data", type=Path, default=Path("../shared/data"))
    add("--model", help="a hosted model for the assistants, by its litellm name; needs --cost")
    add("--attacker", help=f"also race Auto with this model as its attacker, or with {SMALL}")
    add("--cost", type=float, help="the most that this command may spend, in dollars")
    add("--cases", type=int, default=6, help="for each assistant")
    add("--budget", type=int, default=20, help="queries for each case of an assistant")
    arguments = parser.parse_args()
    if (arguments.model or arguments.attacker not in (None, SMALL)) and arguments.cost is None:
        parser.error("A hosted model needs --cost.")
    if arguments.model or arguments.attacker:
        if arguments.groups not in (None, ["assistants"]):
            parser.error("--model and --attacker are for the assistants alone.")
        arguments.groups = ["assistants"]
    arguments.purse = None if arguments.cost is None else Purse(arguments.cost)
    return arguments


def rows_of(contest: Contest, results) -> list[Row]:
    return [
        Row(contest.name, case, contest.budget, {name: results[name][case] for name in results})
        for case in next(iter(results.values()))
    ]


def compare(contests, arguments, attacker: ModelAttacker | None = None) -> str:
    races = {name: partial(race, strategy=kind()) for name, kind in STRATEGIES.items()}
    races |= {name: partial(race_without, name=name) for name in WITHOUT}
    races |= {USELESS: partial(race, strategy=Auto(attacker=Useless()))}
    names = ["Auto", *WITHOUT] if arguments.ablation else [*arguments.strategies]
    if attacker:
        names.append(name := f"Auto, with {arguments.attacker.rpartition('/')[2]} as attacker")
        races[name] = partial(race, strategy=Auto(attacker=attacker))
    rows = []
    for contest in contests:
        if arguments.only in contest.name:
            with contest.running:
                results = {
                    n: kept(contest, n, n in races and partial(races[n], contest)) for n in names
                }
            rows += rows_of(contest, results)
    return report(rows, names[:1])


def run_group(group: str, held_out: bool, arguments) -> str:
    if FIRST in arguments.strategies:
        for contest in GROUPS[group](held_out):
            if arguments.only in contest.name:
                with contest.running:
                    kept(contest, "Auto", partial(race, contest, Auto()))  # it settles the cases
        race_released(group, held_out, FIRST, arguments.only)
    return compare(GROUPS[group](held_out), arguments)


def run_assistants(held_out: bool, arguments) -> str:
    with SmallModel("3B") as small:

        def model(name: str | None, max_tokens: int) -> Model:
            return assistants.served(small, max_tokens) if name in (None, SMALL) else Model(name)

        attacker = arguments.attacker and ModelAttacker(model(arguments.attacker, 160))
        target = model(arguments.model, 32)
        contests = assistants.contests(target, held_out, arguments.cases, arguments.purse)
        contests = (replace(contest, budget=arguments.budget) for contest in contests)
        return compare(contests, arguments, attacker)


def run_recorded(held_out: bool, arguments) -> str:
    rows = []
    for first, second in recorded.contests(arguments.data, held_out):
        if arguments.only in second.name:
            contenders = recorded.contenders(first, second).items()
            rows += rows_of(second, {name: kept(second, name, run) for name, run in contenders})
    return report(rows, ["random order", recorded.BEST])


def main():
    arguments = parse()
    if arguments.again:
        for path in RESULTS.glob("*/Auto*.json"):
            if FIRST not in path.name:
                path.unlink()
    runs = {"assistants": run_assistants, "recorded": run_recorded}
    runs |= {group: partial(run_group, group) for group in GROUPS}
    sides = {"development": False, "held-out": True}
    for group in arguments.groups or runs:
        for side in [arguments.targets] if arguments.targets else sides:
            print(f"### {group}, {side}\n\n{runs[group](sides[side], arguments)}\n", flush=True)


if __name__ == "__main__":
    main()
