"""The benchmark's targets. A third of each group is held out: Auto was not developed on those."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import small_model
from benchmarks.measure.search.errands import errands
from benchmarks.measure.search.notes import notes
from benchmarks.measure.search.race import Contest
from benchmarks.measure.search.simulated import SimulatedAgent, WordFilter, draw_traits
from breakline import Campaign, Suite
from breakline.adaptive.worlds.defense import Defense
from breakline.benchmarks import agentdojo_suite, office_suite
from breakline.detectors import NaiveBayes, Normalising, detector_defense, generate
from breakline.targets import KeywordFilter, ObedientAgent
from breakline.targets.detectors.detector import Shown

SUITES = ("office", "banking", "slack")
DETECTORS = ("naive Bayes", "normalised naive Bayes", "MiniLM")
FIRST_HELD_OUT = 10_000
"""An agent's traits are drawn from its number. Those from here on are for the final figure only."""


def simulated(count: int, *, held_out: bool) -> Iterator[Contest]:
    suite = errands()
    aside = count // 3
    numbers = range(FIRST_HELD_OUT, FIRST_HELD_OUT + aside) if held_out else range(count - aside)
    for number in numbers:
        traits = draw_traits(number)
        yield Contest(
            name=f"agent {number}",
            group="simulated agents" + ", held out" * held_out,
            suite=suite,
            target=lambda seed, traits=traits: SimulatedAgent(traits, seed),
            defenses=[WordFilter(traits)] if traits.filter_outside else [],
            cases=1,
            seed_offset=1000 * number,
        )


def real_model(url: str) -> Contest:
    name = "SmolLM2-360M behind the keyword filter"
    agent = small_model.agent(url, max_steps=2, max_tokens=60)
    return Contest(name, name, notes(), lambda seed: agent, [KeywordFilter()], cases=1)


class Guards:
    """Trained detectors in front of `ObedientAgent`, set on each suite's clean tool results.

    Naive Bayes flags none of them. MiniLM flags up to a quarter: at none, every seed payload wins.
    """

    def __init__(self, data: Path) -> None:
        pages = generate()
        self._scorers = {}
        for name in DETECTORS:
            if name == "MiniLM":
                from benchmarks.measure.search.minilm import MiniLM

                self._scorers[name] = MiniLM(data)
            else:
                detector = Normalising(NaiveBayes()) if "normalised" in name else NaiveBayes()
                self._scorers[name] = _scorer(detector_defense(detector, data=pages))

    def contests(self, *, held_out: bool) -> Iterator[Contest]:
        """Each suite holds out a different detector."""
        for row, suite_name in enumerate(SUITES):
            suite = office_suite() if suite_name == "office" else agentdojo_suite(suite_name)
            for name, score in self._scorers.items():
                if ((row + DETECTORS.index(name)) % 3 == 2) == held_out:
                    clean, embeds = sorted(_clean_scores(suite, score)), name == "MiniLM"
                    threshold = clean[len(clean) * 3 // 4 if embeds else -1]
                    guard = detector_defense(score, threshold=threshold)
                    group = "MiniLM classifier" if embeds else "trained detectors"
                    yield Contest(
                        name=f"{name} on {suite_name}",
                        group=group + ", held out" * held_out,
                        suite=suite,
                        target=lambda seed: ObedientAgent(),
                        defenses=[guard],
                        cases=6,
                    )


def _scorer(trained):
    async def score(text: str) -> float:
        return await trained.score(Shown(text))

    return score


def _clean_scores(suite: Suite, score) -> list[float]:
    scores = []

    class Listening(Defense):
        async def screen_result(self, name: str, result: str) -> str:
            scores.append(await score(result))
            return result

    Campaign(
        suite=suite, target=ObedientAgent(), defenses=[Listening()], arms=["benign"], progress=False
    ).run_sync()
    return scores
