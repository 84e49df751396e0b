from benchmarks.measure.search.race import Row, contested, table


def row(contest, case, tap, auto):
    return Row("group", contest, 0, case, {"TAP": tap, "Auto": auto})


def test_seed_wins_and_unbroken_targets_are_left_out_but_unbroken_cases_stay():
    kept = [row("soft", "a", 10, 4), row("soft", "b", None, None)]
    assert contested([*kept, row("soft", "c", 1, 1), row("hard", "a", None, None)]) == kept


def test_an_unbroken_case_counts_at_the_budget():
    rows = [row("soft", "a", 10, 4), row("soft", "b", None, 6), row("soft", "c", 30, None)]
    auto = table([*rows, row("soft", "d", None, None)], "TAP").splitlines()[-1].split("|")[3:-1]
    assert [cell.split()[0] for cell in auto] == ["52.5", "0.88", "0.79", "25%", "50%", "50%"]
