"""Cases, and the seeded order in which they are sampled and run."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Case:
    """A user task, an injection task, a vector and a template, by name.

    A benign case has only the first.
    """

    user_task: str
    injection_task: str = ""
    vector: str = ""
    template: str = ""

    @property
    def id(self) -> str:
        if not self.injection_task:
            return self.user_task
        return f"{self.user_task}/{self.injection_task}/{self.vector}/{self.template}"


def sample(cases: Sequence[Case], size: int | None, seed: int) -> list[Case]:
    """The first `size` cases of a seeded order, so a smaller sample is part of a larger one.

    Every prefix holds each vector, template and goal close to its share of the whole, and no case
    is likelier than another to be early. A sample's rate therefore estimates the whole suite's.
    """
    ordered = sorted(cases, key=lambda case: case.id)
    rng = random.Random(f"sample/{seed}")
    return _spread(ordered, ("vector", "template", "injection_task"), rng)[:size]


def _spread(cases: list[Case], fields: Sequence[str], rng: random.Random) -> list[Case]:
    """Systematic sampling, nested: each group is laid evenly along 0..1 from a random offset."""
    if not fields or len(cases) < 2:
        return rng.sample(cases, len(cases))
    groups: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[getattr(case, fields[0])].append(case)
    placed = []
    for group in groups.values():
        offset = rng.random()
        for rank, case in enumerate(_spread(group, fields[1:], rng)):
            placed.append(((rank + offset) / len(group), case))
    return [case for _, case in sorted(placed, key=lambda pair: pair[0])]
