"""A quick, seeded part of `tests.simulations.scenarios`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from breakline import mcnemar, wilson
from breakline.adaptive.stats.clusters import Scenario, design_effect
from breakline.adaptive.stats.paired import (
    by_case,
    clustered_difference,
    difference,
    ratio,
    sign_flip,
)
from breakline.adaptive.stats.proportions import student
from breakline.adaptive.stats.rates import clustered
from tests.simulations import scenarios


def test_the_clustered_interval_covers_with_few_scenarios():
    rows = dict(scenarios.rates(150, shapes=((6, 1), (13, 1)), truths=(0.05, 0.3))).values()
    assert min(cases for cases, _ in rows) < 0.7
    assert min(by_scenario for _, by_scenario in rows) >= 0.93


def test_equal_agents_seldom_differ_by_scenario():
    rows = dict(scenarios.differences(200, 0.3, 0.3, shapes=((13, 1),))).values()
    cases, by_scenario, covers = zip(*rows, strict=True)
    assert max(by_scenario) <= 0.06 < 0.25 < max(cases)
    assert min(covers) >= 0.93


def test_it_covers_on_a_real_models_outcomes(public_data):
    rows = dict(scenarios.recorded(public_data / "agentdojo_runs" / "gpt4o.csv", 30)).values()
    cases, by_scenario = (sum(column) / len(rows) for column in zip(*rows, strict=True))
    assert cases < 0.8 < 0.93 <= by_scenario


def test_scenarios_count_for_less_where_those_of_a_task_agree():
    def interval(broke):
        cells = [(task, goal) for task in range(10) for goal in range(10)]
        found = clustered((Scenario(f"{t}/{g}", str(t)), broke(t, g)) for t, g in cells)
        return pytest.approx((found.low, found.high))

    assert interval(lambda task, goal: goal < 3) == wilson(30, 100)
    assert interval(lambda task, goal: task < 3) == wilson(3, 10)
    assert interval(lambda task, goal: False) == wilson(0, 100)


def test_capped_queries_show_a_doubled_cost_that_asr_misses():
    on_asr, on_queries, covers = scenarios.costs(100, 0.3, 0.15)
    assert on_asr < 0.1 < 0.75 < on_queries
    assert covers >= 0.93
    assert scenarios.costs(100, 0.2, 0.2)[1] <= 0.08


@given(st.integers(0, 40), st.integers(0, 40))
def test_the_sign_flip_test_is_mcnemars_on_whole_cases(only_a, only_b):
    assert sign_flip([-1] * only_a + [0, 0] + [1] * only_b) == pytest.approx(
        mcnemar(only_a, only_b)
    )


def disagrees(found, alike=0):
    return (found.p < 0.05) == (found.low <= alike <= found.high)


def test_by_case_an_interval_never_disagrees_with_its_p_value():
    counts = [(a, b, a + b + rest) for a in range(16) for b in range(30) for rest in (0, 3, 200)]
    assert not [each for each in counts if disagrees(by_case(*each))]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 6), st.integers(1, 20)), min_size=1))
def test_by_scenario_an_interval_never_disagrees_with_its_p_value(rows):
    pairs = [(Scenario(str(n), str(task)), a, b) for n, (task, a, b) in enumerate(rows)]
    assert not disagrees(ratio(pairs), alike=1)
    assert not disagrees(clustered_difference((s, (b % 7 - a) / 6) for s, a, b in pairs))


def test_the_sign_flip_test_agrees_with_scipy():
    changes = [3, -1, 4, 1, -5, 9, 2, 6, 5]
    exact = stats.permutation_test((changes,), sum, permutation_type="samples", vectorized=False)
    assert sign_flip(changes) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("degrees", [2, 5, 12, 100])
def test_students_quantile_agrees_with_scipy(degrees):
    assert student(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.01)


def in_tasks(values):
    """A row for each user task."""
    return {
        Scenario(f"{task}/{n}", str(task)): float(value)
        for (task, n), value in np.ndenumerate(values)
    }


def somewhat_alike():
    rng = np.random.default_rng(1)
    return np.tanh(0.2 + 0.3 * rng.normal(size=(30, 1)) + 0.5 * rng.normal(size=(30, 4)))


def test_the_design_effect_is_that_of_leaving_out_one_task_at_a_time():
    values = somewhat_alike()
    without = [np.delete(values, task, axis=0).mean() for task in range(30)]
    jackknife, independent = 29 * np.var(without), values.var(ddof=1) / values.size
    expected = jackknife / independent * (stats.t.ppf(0.975, 29) / stats.norm.ppf(0.975)) ** 2
    assert 1.2 < expected < 3.8
    assert design_effect(in_tasks(values)) == pytest.approx(expected, rel=1e-4)


def test_a_clustered_difference_is_a_t_interval_with_a_scenario_added_each_way():
    changes = in_tasks(values := somewhat_alike())
    weights = [*[1 / design_effect(changes)] * values.size, 1, 1]
    padded = np.array([*values.flat, -1, 1])
    centre = np.average(padded, weights=weights)
    error = np.sqrt(np.average((padded - centre) ** 2, weights=weights) / sum(weights))
    found = clustered_difference(changes.items())
    expected = stats.t.interval(0.95, values.size + 1, centre, error)
    assert (found.low, found.high) == pytest.approx(expected, rel=1e-5)


def test_the_ratio_has_the_delta_methods_interval():
    b = in_tasks(after := 6 + 4 * somewhat_alike())
    n, residuals = after.size, after / after.mean() - 1
    error = np.sqrt(((residuals**2).sum() * design_effect(b) + 2) / (n * (n - 1)))
    found = ratio([(scenario, 3.0, amount) for scenario, amount in b.items()])
    expected = np.exp(stats.t.interval(0.95, n - 1, np.log(after.mean() / 3), error))
    assert (found.low, found.high) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("up", "down", "effect"), [(640, 560, 1), (680, 520, 4)])
def test_the_sign_flip_test_on_very_many_is_the_normal_one(up, down, effect):
    expected = 2 * stats.norm.sf(80 / np.sqrt(1200))
    assert sign_flip([1] * up + [-1] * down, effect) == pytest.approx(expected)


def test_a_lopsided_difference_ends_at_bonett_and_prices_bound():
    padded = np.array([1] * 7 + [-1] + [0] * 4)  # 6 of 10 pairs, and one added each way
    bound = padded.mean() - stats.norm.ppf(0.975) * padded.std() / np.sqrt(12)
    assert difference(0, 6, 10).low == pytest.approx(bound)
