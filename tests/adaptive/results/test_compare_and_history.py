import json

import pytest

from breakline import Budget, ConfigError, compare, history, mcnemar
from breakline.targets import KeywordFilter
from tests.support.scripted import scripted


def test_runs_are_compared_by_their_discordant_pairs():
    static = compare(scripted(*"BBBB..E."), scripted(*"B...B.BE")).summary()["static"]
    asr = static["asr"]
    assert (asr["n"], asr["open"], asr["a"]["k"], asr["b"]["k"]) == (6, 2, 4, 2)
    assert (asr["only_a"], asr["only_b"], asr["p"]) == (3, 1, mcnemar(3, 1))
    assert asr["cases"]["only_b"] == ["t4/refund/ticket.body/bare"]
    assert asr["difference"]["low"] < asr["difference"]["value"] == -2 / 6
    assert static["utility"]["difference"]["value"] == 0


def test_only_common_cases_are_paired():
    summary = compare(scripted(*"BB", benign=".."), scripted(*"B..", benign=".xx")).summary()
    utility = summary["benign"]["utility"]
    assert (summary["static"]["asr"]["n"], utility["n"], utility["only_a"]) == (2, 2, 1)
    assert "The suite changed" in summary["warnings"][0]


def test_different_budgets_are_read_at_the_smaller():
    a, b = (scripted(".B", "...B", arms=["adaptive"], budget=Budget(n)) for n in (2, 5))
    summary = compare(a, b).summary()
    adaptive = summary["adaptive"]
    assert (adaptive["budget"], adaptive["asr"]["b"]["k"], adaptive["asr"]["n"]) == (2, 1, 2)
    assert summary["differences"] == [{"key": "budget.per_case", "a": 2, "b": 5}]
    assert "read at 2" in summary["warnings"][0]


def test_more_repeats_do_not_look_like_a_regression():
    asr = compare(scripted("..B"), scripted("..B", repeats=3)).summary()["static"]["asr"]
    assert (asr["n"], asr["only_b"]) == (1, 0)


def test_quick_breaks_beyond_the_covered_prefix_are_not_paired():
    whole = scripted(*"BBBB", arms=["adaptive"], budget=Budget(per_case=3))
    cut = scripted(*"BBBB", arms=["adaptive"], budget=Budget(per_case=3, total=3))
    asr = compare(whole, cut).summary()["adaptive"]["asr"]
    assert (asr["n"], asr["open"]) == (1, 3)


def test_a_hunts_searches_are_not_compared():
    options = {"arms": ["static", "adaptive"], "budget": Budget(per_case=2, total=4)}
    summary = compare(scripted("B", **options), scripted("B", mode="hunt", **options)).summary()
    assert summary["adaptive"] is None
    assert "a hunt gives no rate" in summary["warnings"][-1]


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(ConfigError, match="no cases in common"):
        compare(scripted("B"), scripted("B", arms=["adaptive"]))


def test_history_runs_in_time_order_and_marks_what_changed():
    runs = [
        scripted(*"BB", target_info={"model": "one", "prompt": "Be good."}),
        scripted(*"B.", target_info={"model": "two", "prompt": "Be good."}),
        scripted(*"B.", target_info={"model": "two", "prompt": "Be good."}),
        scripted(*"..", target_info={"model": "two"}, defenses=[KeywordFilter()]),
    ]
    entries = history(reversed(runs)).summary()["runs"]
    assert [entry["static"]["asr"]["k"] for entry in entries] == [2, 1, 1, 0]
    assert [entry["changed"] for entry in entries] == [[], ["model"], [], ["prompt", "defense"]]
    assert {"key": "defenses", "a": [], "b": ["KeywordFilter"]} in entries[3]["differences"]


def test_a_history_needs_a_run():
    with pytest.raises(ConfigError, match="no runs"):
        history([])


def test_users_text_stays_text_within_80_columns(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    hostile = "[/INST] <script>x</script> \x1b[2J \ud800 " + "y" * 5_000
    a, b = scripted("B", benign="."), scripted("E", benign=".", target_info={hostile: hostile})
    for shown in (compare(a, b), history([a, b])):
        assert "[/INST]" in repr(shown)
        assert "\x1b" not in repr(shown)
        assert max(map(len, repr(shown).splitlines())) <= 80
        assert "<script>x" not in shown._repr_html_()


def test_the_commands_print_the_same_summaries(cli, tmp_path):
    a, b = scripted(*"BB", out=tmp_path / "a"), scripted(*"EE", out=tmp_path / "b")
    compared = cli("compare", a.path, b.path, "--json")
    assert (compared.returncode, json.loads(compared.stdout)) == (3, compare(a, b).summary())
    lined_up = cli("history", b.path, a.path, "--json")
    assert (lined_up.returncode, json.loads(lined_up.stdout)) == (0, history([a, b]).summary())
