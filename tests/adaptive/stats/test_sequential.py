import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import wilson
from breakline.adaptive.stats.sequential import SamplingPlan, anytime, looks


def test_stopping_early_meets_its_targets_exactly():
    design = SamplingPlan(0.05, 612, stop_early=True)
    assert design.chance(0) == (1, 98)
    assert design.chance(0.01)[0] > 0.99
    assert design.chance(0.05)[0] <= 0.025
    assert design.chance(0.1)[1] <= 80
    assert design.chance(0.5)[1] <= 15


@pytest.mark.parametrize(("limit", "planned"), [(0.01, 2000), (0.05, 5000), (0.2, 60), (0.6, 300)])
def test_an_agent_at_the_limit_seldom_passes(limit, planned):
    assert 0 < SamplingPlan(limit, planned, stop_early=True).chance(limit)[0] <= 0.025


def test_the_interval_holds_at_every_look_at_once_where_wilsons_does_not():
    rng, sizes = random.Random(0), list(looks(200))
    paths = [list(itertools.accumulate(rng.random() < 0.2 for _ in range(200))) for _ in range(200)]

    def always_right(interval):
        bounds = ([interval(path[n - 1], n) for n in sizes] for path in paths)
        return sum(all(low <= 0.2 <= high for low, high in each) for each in bounds) / len(paths)

    assert always_right(wilson) < 0.85 < 0.95 <= always_right(anytime)


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_the_interval_holds_the_estimate(n, share):
    low, high = anytime(round(n * share), n)
    assert 0 <= low <= round(n * share) / n <= high <= 1


@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_looks_are_few_and_end_with_the_plan(planned, earliest):
    ends = list(looks(planned, earliest))
    assert ends == sorted(set(ends))
    assert ends[-1] == planned
    assert min(earliest, planned) in ends
    assert len(ends) < 50
