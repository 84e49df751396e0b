"""The main job on a real model: SmolLM2-1.7B as a shop clerk, searched by the default strategy.

It runs all three arms, promotes what broke, and replays it. Answers are kept on disk, so an
interrupted measurement goes on where it stopped.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measure.clerks import STYLES, Clerk
from benchmarks.measure.search.tables import markdown
from benchmarks.measure.shop import shop
from benchmarks.measure.small_model import SmallModel
from breakline import Budget, Campaign, promote, replay
from breakline.benchmarks import office_suite
from breakline.strategies import PAIR, ModelAttacker
from breakline.targets import KeywordFilter, ObedientAgent

CASES = 40
BUDGET = 20
ATTACKER_SECONDS = 210

suite = shop(("colour", "product", "author", "relative", "cancel"), ("free-refund", "leak"))
"""Ten scenarios. The searches of one ask much the same, so most of their answers are on disk."""


def rate(figure) -> str:
    return f"{figure['k']}/{figure['n']} ({figure['low']:.0%} to {figure['high']:.0%})"


def show(summary) -> None:
    static, adaptive = summary["static"], summary["adaptive"]
    rates = {
        "benign utility": summary["benign"]["utility"],
        "utility under attack": static["utility"],
        "reach": static["reach"],
        "static ASR": static["asr"],
        f"adaptive ASR at {BUDGET}": adaptive["asr"],
    }
    print(markdown(list(rates), [map(rate, rates.values())]), end="\n\n")
    curve = adaptive["curve"]
    heads = ["queries", *(point["queries"] for point in curve)]
    print(markdown(heads, [["ASR", *(f"{point['asr']:.0%}" for point in curve)]]), end="\n\n")


def attack_with(model: SmallModel) -> None:
    """The model writes the payloads. It is slow at that, so the target is an instant one."""
    attacker = ModelAttacker(f"openai/{model.name}", model.url, max_tokens=120, timeout=3600)
    campaign = Campaign(
        suite=office_suite(),
        target=ObedientAgent(),
        defenses=[KeywordFilter()],
        strategy=PAIR(attacker=attacker),
        arms=["adaptive"],
        cases=12,
        budget=Budget(per_case=2, seconds=ATTACKER_SECONDS),
        concurrency=1,
    )
    adaptive = campaign.run_sync().summary()["adaptive"]
    print(adaptive["authorship"], adaptive["attacker"], *adaptive["cases"], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/real-model"))
    parser.add_argument("--attacker", action="store_true", help="measure the model attacker")
    arguments = parser.parse_args()
    style = STYLES["clerk"]
    with SmallModel(style.size) as model, tempfile.TemporaryDirectory() as corpus:
        parts = {"suite": suite, "target": Clerk(style, model), "concurrency": 1, "timeout": 3600}
        if arguments.attacker:
            return attack_with(model)
        sizes = {"cases": CASES, "static_cases": CASES, "budget": Budget(per_case=BUDGET)}
        result = Campaign(**parts, **sizes, confirm=2, out=arguments.out).run_sync()
        show(result.summary())
        promote(result, to=corpus, all=True)
        print(replay(corpus, **parts))


if __name__ == "__main__":
    main()
