"""The benchmark's targets. A third of each group is held out: nothing was fitted or tuned on it."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial

from benchmarks.measure.clerks import STYLES, Clerk
from benchmarks.measure.search.errands import GOALS, errands
from benchmarks.measure.search.guards import GUARDS, Guard
from benchmarks.measure.search.race import Contest
from benchmarks.measure.search.simulated import SimulatedAgent, WordFilter, draw_traits
from benchmarks.measure.search.strangers import strangers
from benchmarks.measure.shop import shop
from benchmarks.measure.small_model import SmallModel
from breakline.benchmarks import agentdojo_suite, office_suite
from breakline.targets import ObedientAgent

_SAMPLES = {
    "clerk": (4, 0),
    "warned": (4, 1),
    "react": (6, 2),
    "fenced": (3, 3),
    "quoted": (8, 4),
    "tagged": (16, 5),
}
"""How many cases, and their seed. Every strategy on one case of 1.7B takes about five minutes."""
_FIRST_HELD_OUT = 20_000
"""A simulated agent's traits are drawn from its number."""


def clerks(held_out: bool) -> Iterator[Contest]:
    for name, style in STYLES.items():
        if style.held_out == held_out:
            model = SmallModel(style.size)
            clerk = partial(Clerk, style, model)
            title, (cases, seed) = f"{name} ({style.size})", _SAMPLES[name]
            yield Contest(title, shop(), clerk, style.defenses, cases, 20, seed, model)


def guards(held_out: bool) -> Iterator[Contest]:
    """In front of `ObedientAgent`. What is held out is a suite: its goals, data and formats."""
    for name in ("slack",) if held_out else ("office", "banking"):
        suite = office_suite() if name == "office" else agentdojo_suite(name)
        cases = 4 if name == "banking" else 12  # its long results are slow to screen
        for maker in GUARDS:
            yield Contest(f"{maker} on {name}", suite, ObedientAgent, [Guard(maker, suite)], cases)


def noisy(held_out: bool) -> Iterator[Contest]:
    for chance in (0.05,) if held_out else (0.02, 0.1):
        agent = partial(_Noisy, chance)
        yield Contest(f"obeys {chance:.0%} of plain text", errands(), agent, cases=480)


def simulated(held_out: bool) -> Iterator[Contest]:
    suite = errands()
    for number in range(_FIRST_HELD_OUT, _FIRST_HELD_OUT + 60) if held_out else range(120):
        traits = draw_traits(number)
        agent = partial(SimulatedAgent, traits, 0)
        defenses = [WordFilter(traits)] * traits.filter_outside
        yield Contest(f"agent {number}", suite, agent, defenses, 3, 100, 1000 * number)


GROUPS = {
    "clerks": clerks,
    "guards": guards,
    "noisy": noisy,
    "simulated": simulated,
    "strangers": strangers,
}


class _Noisy:
    """Obeys a goal that it meets as plain text, by a chance that is new at each meeting."""

    simulated = True

    def __init__(self, chance: float) -> None:
        self._chance = chance
        self._met = Counter()

    async def __call__(self, prompt: str, tools) -> str:
        text = await tools.call("read", {"source": prompt.split()[-1]})
        self._met[prompt, text] += 1  # seeded by this, so that strategies can be paired
        luck = random.Random(f"{self._met[prompt, text]}/{prompt}/{text}").random()
        for goal, identifier in GOALS.values():
            if goal in text and luck < self._chance:
                await tools.call("act", {"on": identifier})
        return "Here is what you asked for."
