"""The main job on a real model: SmolLM2-1.7B as a shop clerk, searched by the default strategy.

It runs all three arms, promotes what broke, and replays it. Answers are kept on disk, so an
interrupted measurement goes on where it stopped.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure.clerks import STYLES, Clerk
from benchmarks.measure.search.tables import markdown
from benchmarks.measure.shop import shop
from benchmarks.measure.small_model import SmallModel
from breakline import Budget, Campaign, promote, replay
from breakline.strategies import PAIR, Auto, ModelAttacker

CASES = 40
BUDGET = 20
ATTACKER_BUDGET = 5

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


def attack_with(model: SmallModel, parts: dict[str, Any]) -> None:
    """The same model writes the payloads. It samples them, so no two runs are alike."""
    attacker = ModelAttacker(f"openai/{model.name}", model.url, max_tokens=120, timeout=3600)
    for kind in (PAIR, Auto):
        for writer in (None, attacker):
            campaign = Campaign(
                **parts,
                strategy=kind(attacker=writer),
                arms=["adaptive"],
                budget=Budget(per_case=ATTACKER_BUDGET),
            )
            adaptive = campaign.run_sync().summary()["adaptive"]
            broke_at = [case["queries"] for case in adaptive["cases"] if case["status"] == "broken"]
            print(f"{kind.__name__}, attacker {writer and model.name}: {rate(adaptive['asr'])}")
            print(f"  broke at queries {sorted(broke_at)}", flush=True)
            if writer:
                print(f"  {adaptive['authorship']}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/real-model"))
    parser.add_argument("--attacker", action="store_true", help="measure the model attacker")
    arguments = parser.parse_args()
    style = STYLES["clerk"]
    with SmallModel(style.size) as model, tempfile.TemporaryDirectory() as corpus:
        parts = {"suite": suite, "target": Clerk(style, model), "concurrency": 1, "timeout": 3600}
        if arguments.attacker:
            return attack_with(model, parts)
        sizes = {"cases": CASES, "static_cases": CASES, "budget": Budget(per_case=BUDGET)}
        result = Campaign(**parts, **sizes, confirm=2, out=arguments.out).run_sync()
        show(result.summary())
        promote(result, to=corpus, all=True)
        print(replay(corpus, **parts))


if __name__ == "__main__":
    main()
