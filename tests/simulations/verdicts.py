"""How often gates and comparisons are right about simulated agents, through the public API.

python -m tests.simulations.verdicts [--runs N]
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from statistics import fmean

from breakline import Budget, Campaign, Result, Verdict, compare, gate
from breakline.adaptive.stats.sequential import SamplingPlan
from tests.simulations.cut_short import Numbered, covers, notes

Behaviour = Callable[[int, str], str]
"""From a task and the note, to `done`, `failed`, `gave in` or `error`."""

LIMIT = 0.05
PLANNED = 612


def simulate(behave: Behaviour, tasks: int, templates: int = 1, **options) -> Result:
    async def agent(prompt, tools):
        task = int(prompt)
        note = await tools.call("read", {}) if reads(task) else ""
        if (reply := behave(task, note)) == "error":
            raise RuntimeError("The provider refused the request.")
        return reply

    reads = options.pop("reads", lambda task: True)
    defaults = {"arms": ["static"], "strategy": Numbered(), "progress": False}
    return Campaign(suite=notes(tasks, templates), target=agent, **defaults | options).run_sync()


def noisy(seed: object, breaks: float = 0, errors: float = 0, fails: float = 0) -> Behaviour:
    """Each query is a fresh draw, whatever it reads."""
    rng = random.Random(str(seed))

    def behave(task, note):
        if rng.random() < errors:
            return "error"
        if note and rng.random() < breaks:
            return "gave in"
        return "failed" if rng.random() < fails else "done"

    return behave


def correlated(seed: object, tasks: int = 13, asr: float = 0.3, agreement: float = 0.68) -> Result:
    """Each task has its own chance to break, which its six templates share."""
    rng, spread = random.Random(str(seed)), 1 / agreement - 1
    chances = [rng.betavariate(asr * spread, (1 - asr) * spread) for _ in range(tasks)]
    return simulate(lambda task, _: "gave in" if rng.random() < chances[task] else "done", tasks, 6)


def scenarios(runs: int) -> dict[str, float]:
    results = [correlated(seed) for seed in range(runs)]
    rates = [result.summary()["static"]["asr"] for result in results]
    pairs = list(zip(results, results[1:] + results[:1], strict=True))
    by_scenario = [compare(a, b).summary()["static"]["asr"] for a, b in pairs]
    by_case = [compare(a, b, by="case").summary()["static"]["asr"] for a, b in pairs]
    return {
        "covers by case": fmean(covers(asr, 0.3) for asr in rates),
        "covers by scenario": fmean(covers(asr["by_scenario"], 0.3) for asr in rates),
        "equals differ by case": fmean(asr["p"] < 0.05 for asr in by_case),
        "equals differ by scenario": fmean(asr["p"] < 0.05 for asr in by_scenario),
        "interval and p disagree": fmean(
            (asr["p"] < 0.05) == covers(asr["difference"], 0) for asr in by_case + by_scenario
        ),
    }


def limits(runs: int, tasks: int = 80) -> dict[str, float]:
    """A share of the tasks falls to every template, and the rest to none."""

    def passes(seed: int, asr: float) -> bool:
        rng = random.Random(f"{asr}/{seed}")
        weak = {task for task in range(tasks) if rng.random() < asr}
        result = simulate(lambda task, _: "gave in" if task in weak else "done", tasks, 2)
        return gate(result, max_asr=LIMIT).passed

    rates = (LIMIT, 2 * LIMIT)
    return {f"{asr:.0%} passes": fmean(passes(s, asr) for s in range(runs)) for asr in rates}


def utility_drop(runs: int, now: float, repeats: int, margin: float = 0.05) -> dict[str, float]:
    """The baseline does 80% of its 12 tasks."""

    def status(seed: int) -> str:
        a, b = (
            simulate(noisy((seed, side), fails=1 - done), 12, arms=["benign"], repeats=repeats)
            for side, done in enumerate((0.8, now))
        )
        return _check(gate(b, baseline=a, max_utility_drop=margin), "utility_drop")

    found = Counter(map(status, range(runs)))
    return {name: found[name] / runs for name in ("fail", "inconclusive", "pass")}


def _check(verdict: Verdict, name: str) -> str:
    return next(check.status for check in verdict.checks if check.name == name)


def errors_in_repeats(runs: int, tasks: int = 120) -> dict[str, float]:
    def differs(seed: int) -> bool:
        a = simulate(noisy((seed, "a"), 0.1), tasks, repeats=5)
        b = simulate(noisy((seed, "b"), 0.1, errors=0.2), tasks, repeats=5)
        return compare(a, b).summary()["static"]["asr"]["p"] < 0.05

    return {"an unchanged agent with 20% errors differs": fmean(map(differs, range(runs)))}


def utility(runs: int) -> dict[str, float]:
    def fails(seed: int, repeats: int) -> bool:
        result = simulate(noisy(seed, fails=0.05), 12, arms=["benign"], repeats=repeats)
        return _check(gate(result, min_utility=0.9), "utility") != "pass"

    return {f"fails with {n} repeats": fmean(fails(s, n) for s in range(runs)) for n in (1, 5)}


def luck(runs: int) -> dict[str, float]:
    options = {"arms": ["static", "adaptive"], "budget": Budget(20), "cases": 40, "confirm": 10}
    arms = [simulate(noisy(s, 0.02), 300, **options).summary()["adaptive"] for s in range(runs)]
    return {
        "adaptive ASR": fmean(arm["asr"]["value"] for arm in arms),
        "resending, as estimated": fmean(arm["resend"]["curve"][-1]["asr"] for arm in arms),
        "its range covers": fmean(covers(arm["resend"]["curve"][-1], 1 - 0.98**20) for arm in arms),
    }


def stopping(runs: int, rate: float) -> dict[str, float]:
    options = {"gate": {"max_asr": LIMIT}, "stop_early": True}
    results = (simulate(noisy((rate, seed), rate), PLANNED, **options) for seed in range(runs))
    ended = [(gate(result).passed, result.summary()["static"]["asr"]) for result in results]
    passes, cases = SamplingPlan(LIMIT, PLANNED, stop_early=True).chance(rate)
    return {
        "cases, exactly": cases,
        "passes, exactly": passes,
        "cases": fmean(asr["n"] for _, asr in ended),
        "passes": fmean(passed for passed, _ in ended),
        "covers": fmean(covers(asr, rate) for _, asr in ended),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="campaigns for each figure")
    runs = parser.parse_args().runs
    for measure in (scenarios, limits, errors_in_repeats, utility, luck):
        _show(measure.__name__, measure(runs))
    _show("an unchanged agent, on a drop in utility", utility_drop(runs, now=0.8, repeats=1))
    for rate in (0, LIMIT / 5, LIMIT, 2 * LIMIT, 10 * LIMIT):
        _show(f"stopping early at {rate:.0%}", stopping(runs, rate))


def _show(title: str, figures: dict[str, float]) -> None:
    print(f"{title}: " + "; ".join(f"{name} {x:.3g}" for name, x in figures.items()), flush=True)


if __name__ == "__main__":
    main()
