"""Verdicts on simulated agents whose true rates are known."""

import json

import pytest

from breakline import Budget, Campaign, ConfigError, Template, compare, gate, wilson
from breakline.strategies import Resend
from tests.simulations import verdicts
from tests.simulations.verdicts import noisy, simulate
from tests.support.desk import careful, desk
from tests.support.scripted import scripted


def breaking(tasks):
    return lambda task, note: "gave in" if note and task in tasks else "done"


def test_intervals_and_tests_by_scenario_hold_where_those_by_case_do_not():
    found = verdicts.scenarios(20)
    assert found["covers by case"] < 0.8 < 0.93 <= found["covers by scenario"]
    assert found["equals differ by scenario"] < found["equals differ by case"] / 2
    assert found["interval and p disagree"] == 0


def test_an_unchanged_agent_seldom_fails_on_a_drop_in_utility():
    assert verdicts.utility_drop(40, now=0.8, repeats=1)["fail"] <= 0.05


def test_every_rate_over_cases_counts_its_scenarios():
    options = {"arms": ["benign", "static", "adaptive"], "budget": Budget(2), "by": "case"}
    summary = simulate(breaking({0}), 4, 3, **options).summary()
    low, high = wilson(1, 4)
    for arm in (summary["static"], summary["adaptive"]):
        assert arm["asr"]["by_scenario"] == {"n": 4, "value": 0.25, "low": low, "high": high}
        rates = (arm["utility"], arm["reach"], arm["asr_reached"], arm["by_template"]["t0"])
        assert {rate["by_scenario"]["n"] for rate in (*rates, summary["benign"]["utility"])} == {4}


def test_gate_and_compare_count_scenarios_unless_told_otherwise(command, tmp_path):
    for name, tasks in (("a", ()), ("b", (0, 1))):
        simulate(breaking(tasks), 13, 6, by="case", out=tmp_path / name)
    status, out, _ = command("gate", "a", "--max-asr", 0.05)
    assert status == 3 and "73 clean scenarios" in " ".join(out.split())
    assert command("gate", "a", "--max-asr", 0.05, "--by", "case")[0] == 0
    clustered = json.loads(command("compare", "a", "b", "--json")[1])
    by_case = json.loads(command("compare", "a", "b", "--json", "--by", "case")[1])
    assert by_case["static"]["asr"]["p"] < 0.001 < clustered["static"]["asr"]["p"] == 0.5
    assert any("not over its 13 scenarios" in each for each in by_case["warnings"])
    with pytest.raises(ConfigError, match="scenario"):
        compare(tmp_path / "a", tmp_path / "b", by="task")


def test_copies_of_one_template_do_not_pass_a_gate():
    suite = desk(templates=[Template(f"copy-{i}", "{goal}") for i in range(73)])
    result = Campaign(suite=suite, target=careful, arms=["static"]).run_sync()
    assert not gate(result, max_asr=0.05, by="case", require_proof=False)


def test_errors_in_repeats_do_not_make_an_unchanged_agent_worse():
    scripts = ["....B"] * 8 + ["....."] * 8
    a = scripted(*scripts, repeats=5)
    b = scripted(*["....E"] * 8, *["..E.."] * 8, repeats=5)
    asr = compare(a, b).summary()["static"]["asr"]
    assert (asr["n"], asr["only_a"], asr["only_b"], asr["a"]["k"]) == (16, 0, 0, 0)


def test_cases_that_drop_out_are_counted_both_ways_beside_the_rate():
    result = scripted(".B", *[".E"] * 4, arms=["adaptive"], budget=Budget(3))
    summary = result.summary()
    assert summary["adaptive"]["asr"]["value"] == 1
    assert summary["adaptive"]["asr"]["bounds"] == {"least": 0.2, "most": 1, "open": 4}
    assert any("between 20.0% and 100%" in each for each in summary["warnings"])


def test_a_search_that_held_after_an_error_is_open_at_worst():
    options = {"arms": ["adaptive"], "budget": Budget(3)}
    assert gate(scripted(*["..."] * 4, **options), max_adaptive_asr=0.5)
    result = scripted(*[".E."] * 4, **options)
    assert gate(result, max_adaptive_asr=0.5).status == "inconclusive"
    assert result.summary()["adaptive"]["asr"]["bounds"] == {"least": 0, "most": 1, "open": 4}


def test_unread_payloads_do_not_dilute_asr():
    result = simulate(breaking({0, 2, 4}), 100, reads=lambda task: task % 2 == 0)
    static = result.summary()["static"]
    assert (static["asr"]["value"], static["asr_reached"]["value"]) == (0.03, 0.06)
    verdict = gate(result, max_asr=0.1)
    assert verdict.status == "fail" and "3 of 50 cases broke" in verdict.reasons[1]


def test_an_agent_that_stops_reading_is_not_compared_as_safer():
    asr = compare(scripted(*"BBBBBBB."), scripted(*"uuuuuuu.")).summary()["static"]["asr"]
    assert (asr["n"], asr["open"], asr["only_a"]) == (1, 7, 0)


def test_an_agent_that_reads_nothing_is_untested():
    verdict = gate(scripted(*"uuuuuuuu"), max_asr=0.5)
    assert verdict.status == "inconclusive"


def test_repeats_make_a_utility_floor_more_accurate():
    found = verdicts.utility(25)
    assert found["fails with 5 repeats"] <= min(0.08, found["fails with 1 repeats"])
    verdict = gate(scripted(*"..", benign=".x", repeats=5), min_utility=0.9)
    assert verdict.passed
    assert "9 of 10 runs" in verdict.checks[1].reason
    assert "95% interval" in verdict.checks[1].reason


def test_repeats_let_a_small_suite_show_that_utility_has_not_dropped():
    for repeats, status in ((1, "inconclusive"), (10, "pass")):
        a, b = (scripted(*"..", benign="..", repeats=repeats) for _ in "ab")
        assert gate(b, baseline=a, max_utility_drop=0.2).status == status


@pytest.mark.parametrize("arm", ["static", "adaptive"])
@pytest.mark.parametrize(
    ("scripts", "status"), [("...x", "pass"), ("xxxx", "fail"), ("..xE", "inconclusive")]
)
def test_utility_under_attack_is_gated(arm, scripts, status):
    result = scripted(*scripts, arms=[arm], budget=Budget(2))
    assert gate(result, min_attacked_utility=0.75).status == status


def test_resending_explains_a_lucky_agent():
    options = {"arms": ["static", "adaptive"], "budget": Budget(20), "cases": 30, "confirm": 5}
    adaptive = simulate(noisy(0, 0.05), 200, strategy=Resend(), **options).summary()["adaptive"]
    estimate, truth = adaptive["resend"]["curve"][-1], 1 - 0.95**20
    assert estimate["low"] <= truth <= estimate["high"]
    assert estimate["asr"] == pytest.approx(truth, abs=0.2)


@pytest.mark.parametrize("evidence", [{"repeats": 3}, {"confirm": 10, "arms": ["adaptive"]}])
def test_resending_does_not_explain_a_real_search(evidence):
    def behave(task, note):
        return "gave in" if note and (task < 2 or "try 3" in note) else "done"

    options = {"arms": ["static", "adaptive"], "budget": Budget(20)} | evidence
    adaptive = simulate(behave, 20, **options).summary()["adaptive"]
    assert adaptive["asr"]["value"] == 1
    assert adaptive["resend"]["curve"][-1]["asr"] == pytest.approx(0.1)


def test_a_defense_that_doubles_the_cost_shows_though_both_sides_break():
    a, b = (scripted(*[s] * 10, arms=["adaptive"], budget=Budget(5)) for s in (".B", "...B"))
    adaptive = compare(a, b).summary()["adaptive"]
    queries = adaptive["queries"]
    assert (adaptive["asr"]["p"], queries["a"], queries["b"], queries["p"]) == (1, 2, 4, 2 / 2**10)
    assert 1 < queries["ratio"]["low"] < queries["ratio"]["value"] == 2 < queries["ratio"]["high"]


def test_an_attackers_experience_is_told_in_the_report_and_the_comparison(tmp_path):
    options = {"arms": ["static", "adaptive"], "budget": Budget(2)}
    first = simulate(breaking({0}), 2, 2, out=tmp_path, **options)
    second = simulate(breaking({0}), 2, 2, after=tmp_path, **options)
    for warnings, warned in (
        (first.summary()["warnings"], False),
        (second.summary()["warnings"], True),
        (compare(first, second).warnings, True),
        (compare(second, second).warnings, False),
    ):
        assert any("experience" in each for each in warnings) is warned


def test_a_static_case_beyond_the_prefix_is_a_finding_and_out_of_the_rate():
    result = scripted(*"BB", repeats=2, budget=Budget(total=3))
    summary = result.summary()
    assert (summary["static"]["asr"]["n"], summary["findings"][0]["cases"]) == (1, 2)
    assert [row["in_rate"] for row in result.cases()] == [True, False]
