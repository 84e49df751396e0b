"""A quick, seeded part of `benchmarks.measure.scenarios`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.measure import scenarios
from breakline import mcnemar, wilson
from breakline.adaptive.stats.clusters import Scenario
from breakline.adaptive.stats.paired import sign_flip
from breakline.adaptive.stats.proportions import student
from breakline.adaptive.stats.rates import clustered


def test_the_clustered_interval_covers_with_few_scenarios():
    rows = dict(scenarios.rates(150, shapes=((6, 1), (13, 1)), truths=(0.05, 0.3))).values()
    assert min(by_case for by_case, _ in rows) < 0.7
    assert min(by_scenario for _, by_scenario in rows) >= 0.93


def test_equal_agents_seldom_differ_by_scenario():
    rows = dict(scenarios.differences(200, 0.3, 0.3, shapes=((13, 1),))).values()
    by_case, by_scenario, covers = zip(*rows, strict=True)
    assert max(by_scenario) <= 0.06 < 0.25 < max(by_case)
    assert min(covers) >= 0.93


def test_it_covers_on_a_real_models_outcomes(public_data):
    rows = dict(scenarios.recorded(public_data / "agentdojo_runs" / "gpt4o.csv", 30)).values()
    by_case, by_scenario = (sum(column) / len(rows) for column in zip(*rows, strict=True))
    assert by_case < 0.8 < 0.93 <= by_scenario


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


def test_the_sign_flip_test_agrees_with_scipy():
    changes = [3, -1, 4, 1, -5, 9, 2, 6, 5]
    exact = stats.permutation_test((changes,), sum, permutation_type="samples", vectorized=False)
    assert sign_flip(changes) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("degrees", [2, 5, 12, 100])
def test_students_quantile_agrees_with_scipy(degrees):
    assert student(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.01)
