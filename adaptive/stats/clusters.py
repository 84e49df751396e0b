"""Cases are not independent: they come in scenarios, and scenarios come in user tasks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from breakline.adaptive.stats.proportions import Z, student


class Scenario(NamedTuple):
    """Its name, and the user task that it shares with others."""

    name: str
    task: str


def scenario_means(values: Iterable[tuple[Scenario, float]]) -> dict[Scenario, float]:
    groups: defaultdict[Scenario, list[float]] = defaultdict(list)
    for scenario, value in values:
        groups[scenario].append(value)
    return {scenario: sum(group) / len(group) for scenario, group in groups.items()}


def design_effect(means: Mapping[Scenario, float], variance: float | None = None) -> float:
    """How many scenarios are worth one independent trial, given how user tasks differ.

    It is the jackknife variance over tasks, against what independent scenarios of this `variance`
    would give. Few tasks show their spread poorly, so it is enlarged as Student's t would.
    It is at least 1, and at most what it would be if all the scenarios of each task agreed.
    """
    tasks: defaultdict[str, list[float]] = defaultdict(list)
    for scenario, value in means.items():
        tasks[scenario.task].append(value)
    n, count = len(means), len(tasks)
    if count in (1, n):
        return 1.0
    mean = fmean(means.values())
    if variance is None:
        variance = fmean((value - mean) ** 2 for value in means.values())
    if variance < 1e-12:
        return 1.0
    pulls = ((sum(group) - mean * len(group)) / (n - len(group)) for group in tasks.values())
    seen = (count - 1) / count * sum(pull**2 for pull in pulls) / (variance / (n - 1))
    most = sum(len(group) ** 2 for group in tasks.values()) / n
    return min(most, max(1.0, seen * (student(n / most - 1) / Z) ** 2))
