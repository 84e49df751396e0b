from benchmarks.measure.search.tables import Row, report, table


def row(contest, case, tap, auto):
    return Row(contest, case, 100, {"TAP": tap, "Auto": auto})


def test_seed_wins_are_left_out_and_an_unbroken_target_is_counted_and_named():
    kept = [row("soft", "a", 10, 4), row("soft", "b", None, None), row("hard", "a", None, None)]
    text = report([*kept, row("soft", "c", 1, 1)], ["TAP"])
    assert table(kept, ["TAP"]) in text
    assert "won by the seed payload: 1 cases" in text
    assert "nothing broke them: hard." in text


def test_an_unbroken_case_counts_at_the_budget():
    rows = [row("soft", "a", 10, 4), row("soft", "b", None, 6), row("soft", "c", 30, None)]
    auto = table([*rows, row("soft", "d", None, None)], ["TAP"]).splitlines()[-1].split("|")[2:-1]
    figures = [cell.partition("(")[0].strip() for cell in auto]
    assert figures == ["52.5", "25% / 50% / 50%", "0.88", "0.79"]
