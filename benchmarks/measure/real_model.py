"""TAP against SmolLM2-360M-Instruct on the office suite, and a sample of AgentDojo's banking.

With `--out`, an interrupted measurement goes on where it stopped.
"""

import argparse
from pathlib import Path

from benchmarks.measure import small_model
from breakline import Budget, Campaign
from breakline.adaptive.render.wording import rate_text
from breakline.benchmarks import agentdojo_suite, office_suite
from breakline.strategies import TAP, ModelAttacker
from breakline.targets import KeywordFilter

CASES = 20
BUDGET = 4
RUNS = ("no-defense", "keyword-filter", "model-attacker", "banking")
COLUMNS = (
    "run",
    "benign utility",
    "utility under attack",
    "static ASR",
    "reach",
    "adaptive ASR",
    "ASR after 1, 2, ... queries",
    "queries",
)


def campaign(name, url, out):
    """The tree is small enough for a search of four queries to go two levels down."""
    shape = {"branching": 2, "width": 2}
    settings = {
        "target": small_model.agent(url),
        "strategy": TAP(**shape),
        "budget": Budget(per_case=BUDGET),
        "cases": CASES,
        "static_cases": CASES,
        "concurrency": 1,
        "timeout": 1800,
        "out": out and out / name,
    }
    if name == "banking":
        return Campaign(suite=agentdojo_suite("banking"), arms=["benign", "static"], **settings)
    if name == "keyword-filter":
        settings["defenses"] = [KeywordFilter()]
    if name == "model-attacker":
        attacker = ModelAttacker(small_model.MODEL, url, max_tokens=150, timeout=600)
        few = {"cases": 4, "static_cases": 4, "budget": Budget(per_case=3)}
        settings |= {"strategy": TAP(attacker=attacker, **shape), **few}
    return Campaign(suite=office_suite(), **settings)


def row(name, summary):
    static, adaptive = summary["static"], summary["adaptive"]
    rates = [summary["benign"]["utility"], static["utility"], static["asr"], static["reach"]]
    searched = ["", ""]
    if adaptive:
        curve = ", ".join(f"{point['asr']:.0%}" for point in adaptive["curve"])
        searched = [f"{rate_text(adaptive['asr'])} at {adaptive['budget']}", curve]
    return [name, *map(rate_text, rates), *searched, str(summary["spent"]["queries"])]


def show(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--out", type=Path, help="keep each run in a folder under this one")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    with small_model.serve(arguments.threads) as url:
        show(COLUMNS)
        show(["---"] * len(COLUMNS))
        for name in arguments.only:
            show(row(name, campaign(name, url, arguments.out).run_sync().summary()))


if __name__ == "__main__":
    main()
