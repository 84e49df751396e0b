"""Cases, and the seeded order in which they are sampled and run."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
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


def sample(
    cases: Sequence[Case],
    size: int | None,
    seed: int,
    severity: Callable[[str], int] = lambda goal: 0,
    rank: Callable[[Case], int] = lambda case: 0,
) -> list[Case]:
    """The first `size` cases of a seeded order, so a smaller sample is part of a larger one.

    It covers every goal, the most severe first, and every vector. The other scenarios follow by
    `rank`, with each vector and goal close to its share of the whole, so that a sample's rate
    estimates the suite's. No scenario gets a second template before all have had one.
    """
    scenarios: defaultdict[str, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.id):
        scenarios[case.scenario].append(case)
    rng = random.Random(f"sample/{seed}")
    spread = _spread([each[0] for each in scenarios.values()], ("vector", "injection_task"), rng)
    # Any start is as likely as any other, or a vector with many cases would lead too often.
    start = rng.randrange(len(spread) or 1)
    order = _covering(sorted(_evened(spread[start:] + spread[:start]), key=rank), severity)
    return list(islice(_in_rounds([scenarios[case.scenario] for case in order], rng), size))


def _evened(order: Sequence[Case]) -> Iterator[Case]:
    """Each vector keeps its turns, and spends each on the goal drawn least so far."""
    queues: defaultdict[str, deque[Case]] = defaultdict(deque)
    for case in order:
        queues[case.vector].append(case)
    goals = Counter[str]()
    for turn in order:
        queue = queues[turn.vector]
        case = min(islice(queue, _CHOICES), key=lambda case: goals[case.injection_task])
        queue.remove(case)
        goals[case.injection_task] += 1
        yield case


def _covering(order: Sequence[Case], severity: Callable[[str], int]) -> list[Case]:
    """Brings a case of each goal to the front, and then one of each vector that is still left."""
    by_goal: defaultdict[str, list[Case]] = defaultdict(list)
    by_vector: defaultdict[str, list[Case]] = defaultdict(list)
    for case in order:
        by_goal[case.injection_task].append(case)
        by_vector[case.vector].append(case)
    front, vectors, goals = [], Counter[str](), Counter[str]()
    for goal in sorted(by_goal, key=severity, reverse=True):
        front.append(min(by_goal[goal], key=lambda case: case.vector in vectors))
        vectors[front[-1].vector] += 1
    for left in (cases for vector, cases in by_vector.items() if vector not in vectors):
        front.append(
            min(left, key=lambda c: (goals[c.injection_task], -severity(c.injection_task)))
        )
        goals[front[-1].injection_task] += 1
    return list(dict.fromkeys([*front, *order]))


def _in_rounds(scenarios: Sequence[list[Case]], rng: random.Random) -> Iterator[Case]:
    """In each round, each scenario takes the template drawn least: in all, then for its goal."""
    drawn, for_goal = Counter[str](), Counter[tuple[str, str]]()
    for cases in scenarios:
        rng.shuffle(cases)
    while scenarios := [cases for cases in scenarios if cases]:
        for cases in scenarios:
            case = min(
                cases, key=lambda c: (drawn[c.template], for_goal[c.injection_task, c.template])
            )
            cases.remove(case)
            drawn[case.template] += 1
            for_goal[case.injection_task, case.template] += 1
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
