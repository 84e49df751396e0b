"""Cases, and the seeded order in which they are sampled and run."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

_CHOICES = 32
"""How many of a vector's next cases are weighed for each of its turns."""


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

    @property
    def scenario(self) -> str:
        """Shared by the cases that differ only in their template."""
        return f"{self.user_task}/{self.injection_task}/{self.vector}"


def sample(cases: Sequence[Case], size: int | None, seed: int) -> list[Case]:
    """The first `size` cases of a seeded order, so a smaller sample is part of a larger one.

    Every prefix holds each vector, template and goal close to its share of the whole, and no case
    is likelier than another to be early. A sample's rate therefore estimates the whole suite's.
    """
    ordered = sorted(cases, key=lambda case: case.id)
    rng = random.Random(f"sample/{seed}")
    spread = _spread(ordered, ("vector", "template", "injection_task"), rng)
    # Any start is as likely as any other, or a vector with many cases would lead too often.
    start = rng.randrange(len(spread) or 1)
    return list(islice(_evened(spread[start:] + spread[:start]), size))


def _evened(order: Sequence[Case]) -> Iterator[Case]:
    """Each vector keeps its turns, and spends each on the template and goal drawn least so far."""
    queues: defaultdict[str, deque[Case]] = defaultdict(deque)
    for case in order:
        queues[case.vector].append(case)
    templates, goals = Counter[str](), Counter[str]()
    for turn in order:
        queue = queues[turn.vector]
        choices = islice(queue, _CHOICES)
        case = min(choices, key=lambda c: templates[c.template] + goals[c.injection_task])
        queue.remove(case)
        templates[case.template] += 1
        goals[case.injection_task] += 1
        yield case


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
