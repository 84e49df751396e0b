"""A quick, seeded part of `tests.simulations.coverage`."""

from statistics import fmean

import pytest

from breakline.adaptive.core.cases import Case, sample
from breakline.adaptive.stats.prefix import CaseProgress, covered
from tests.simulations import coverage
from tests.simulations.cut_short import Scenario, cut_run, notes, score


def test_the_paired_difference_covers_at_every_rate():
    assert min(dict(coverage.paired_differences(sizes=(6, 20))).values()) >= 0.93


@pytest.mark.parametrize("cells", [coverage.per_run_means, coverage.curve_bands])
def test_repeats_and_censoring_keep_their_coverage(cells):
    shares = dict(cells(200, sizes=(30,))).values()
    assert fmean(shares) >= 0.95
    assert min(shares) >= 0.88  # three standard errors under 0.93


def test_samples_are_fair_and_spread():
    cases = [
        Case(f"u{task}", f"g{goal}", f"v{vector}", f"t{template}")
        for vector in range(3)
        for task in range(vector + 1)
        for goal in range(3)
        for template in range(3)
    ]
    spread, strays = coverage.sampling_faults([sample(cases, None, s) for s in range(1000)], 18)
    assert spread < 1.6
    assert max(strays.values()) <= 2


def test_an_interrupted_run_does_not_flatter_the_attacker():
    scenario, suite = Scenario("interrupted", concurrency=16, breakable=0.4), notes()
    sums = score(scenario, [cut_run(suite, scenario, seed) for seed in range(30)])
    assert min(sums["asr"], sums["utility"]) / sums["rated"] >= 0.85
    # The mean of these few small runs has a standard error of about 0.04.
    assert -0.1 < sums["bias"] / sums["rated"] < 0.05 < sums["naive_bias"] / sums["rated"]


def test_a_static_run_cut_short_does_not_lose_its_slow_breaks():
    scenario, suite = Scenario("seconds", 8, breakable=0.6, arm="static", slowness=5), notes()
    sums = score(scenario, [cut_run(suite, scenario, seed) for seed in range(30)])
    assert sums["rated"] >= 20
    assert sums["asr"] / sums["rated"] >= 0.9


@pytest.mark.parametrize("last", [CaseProgress(1, ended=True), CaseProgress(3, ended=False)])
def test_a_case_without_room_to_hold_is_left_out_even_if_it_broke(last):
    searches = [CaseProgress(5, True), CaseProgress(5, True), last, CaseProgress(0, False)]
    assert covered(searches, per_case=5, slots=1, exact=True) == 2
