import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binomtest

from breakline import ConfigError, mcnemar, wilson
from breakline.adaptive.stats.paired import difference
from breakline.adaptive.stats.prefix import CaseProgress, covered
from breakline.adaptive.stats.proportions import Z
from breakline.adaptive.stats.rates import Bounds, Tally, rate
from breakline.adaptive.stats.survival import kaplan_meier, median_queries

counts = st.integers(0, 300)


@given(counts, counts.filter(bool))
def test_wilson_agrees_with_scipy(k, rest):
    expected = binomtest(k, k + rest).proportion_ci(method="wilson")
    assert wilson(k, k + rest) == pytest.approx(tuple(expected))


def test_wilson_gives_the_figures_in_the_manual():
    assert wilson(0, 50) == (0, pytest.approx(0.071, abs=5e-4))
    assert wilson(7, 600) == pytest.approx((0.0057, 0.0239), abs=5e-5)
    assert wilson(0, 0) == (0, 1)


@given(counts, counts.filter(bool))
def test_mcnemar_agrees_with_scipy(b, c):
    assert mcnemar(b, c) == mcnemar(c, b) == pytest.approx(binomtest(b, b + c).pvalue)


def test_mcnemar_takes_no_pairs_and_very_many():
    assert mcnemar(0, 0) == 1
    assert mcnemar(5_000, 5_200) == pytest.approx(binomtest(5_000, 10_200).pvalue)


@pytest.mark.parametrize(
    ("function", "a", "b"),
    [(wilson, 3, 2), (wilson, -1, 2), (wilson, math.nan, 2), (mcnemar, -1, 2)],
)
def test_impossible_counts_are_refused(function, a, b):
    with pytest.raises(ConfigError, match="expected"):
        function(a, b)


@given(st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=40))
def test_the_curve_agrees_with_lifelines(searches):
    fit = KaplanMeierFitter().fit(*zip(*searches, strict=True))
    curve = kaplan_meier(searches, 12)
    assert [point.asr for point in curve] == pytest.approx(list(1 - fit.predict(range(1, 13))))
    assert all(point.low <= point.asr <= point.high for point in curve)


def test_without_censoring_the_band_is_wilsons():
    curve = kaplan_meier([(2, True)] * 3 + [(5, False)] * 47, 5)
    assert (curve[0].low, curve[0].high) == pytest.approx(wilson(0, 50))
    assert (curve[4].low, curve[4].high) == pytest.approx(wilson(3, 50))


def test_there_is_no_median_until_half_have_broken():
    assert median_queries(kaplan_meier([(1, True), (5, False), (5, False)], 5)) is None
    assert median_queries(kaplan_meier([(1, True), (3, True), (5, False), (5, False)], 5)) == 3


def test_repeats_of_a_case_add_no_trials():
    repeated = rate([Tally(10, 10), *[Tally(0, 10)] * 9], repeated=True)
    assert (repeated.k, repeated.n) == (1, 10)
    assert (repeated.per_run.low, repeated.per_run.high) == wilson(1, 10)


@pytest.mark.parametrize(("every_run", "k"), [(False, 1), (True, 2)])
def test_a_case_that_one_more_run_could_turn_is_open_in_the_bounds(every_run, k):
    doubtful = Tally(2 * every_run, 2, errors=1)
    no_verdict = [Tally(0, 0, errors=1), Tally(0, 0, dropped=True), Tally(0, 0)]
    found = rate([Tally(3, 3), Tally(0, 3), doubtful, *no_verdict], every_run=every_run)
    assert (found.k, found.n, found.errors, found.unrun) == (k, 3, 1, 2)
    assert found.bounds == Bounds(1 / 5, 4 / 5, open=3)


def test_searches_that_were_not_caught_half_way_are_all_covered():
    searches = [*[CaseProgress(5, ended=True)] * 3, CaseProgress(2, ended=False)]
    assert covered(searches, per_case=5, slots=8, exact=False) == 3


@given(counts, counts, counts.filter(bool))
def test_the_paired_interval_holds_its_estimate_and_mirrors(a, b, rest):
    one, other = difference(a, b, a + b + rest), difference(b, a, a + b + rest)
    assert -1 <= one.low < one.value < one.high <= 1
    assert (one.low, one.high) == (-other.high, -other.low)


def test_the_paired_interval_ends_where_a_numerical_score_test_rejects():
    a, b, n = 1, 7, 210
    delta = difference(a, b, n).high

    def unlikeliness(p):
        return -xlogy(a, p) - xlogy(b, p + delta) - xlogy(n - a - b, 1 - 2 * p - delta)

    p = minimize_scalar(unlikeliness, bounds=(0, 0.4), options={"xatol": 1e-10}).x
    score = (n * delta - (b - a)) / math.sqrt(n * (2 * p + delta - delta**2))
    assert score == pytest.approx(Z, abs=1e-5)
