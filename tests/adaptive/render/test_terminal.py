import io
import os
import pty
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from breakline import Budget, promote
from breakline.adaptive.render.terminal import console, show_finding, show_next, show_summary, table
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.text.numbers import dollars, percent
from tests.support import desk
from tests.support.reported import hostile_run, run


def printed(show, *values):
    file = io.StringIO()
    show(console(file=file), *values)
    return file.getvalue()


def said(result):
    return " ".join(printed(show_summary, summary_of(result), result.path).split())


def assert_inert(text):
    assert max(map(cell_len, text.splitlines()), default=0) <= 80
    assert not {c for c in text if unicodedata.category(c).startswith("C")} - {"\n"}


def test_the_summary_gives_the_three_numbers_with_intervals_errors_and_budget():
    text = said(run())
    assert "Benign utility 100% 20.7% to 100% 1/1 0" in text
    assert "Static ASR 0% 0% to 39.0% 0/6 0" in text
    assert "Adaptive ASR at 5 queries 100% 61.0% to 100% 6/6 0" in text
    assert "Adaptive utility under attack 100%" in text
    assert "Median queries to break: 3" in text
    assert "Spent 26 queries" in text
    assert "simulated" not in text


def test_no_breaks_is_a_bound_and_a_median_of_more_than_the_budget():
    text = said(run(target=desk.careful))
    assert "Nothing broke in 36 attacks. One scenario is too few to put a rate on that." in text
    assert "Resending the first" not in text
    two = desk.desk(user_tasks=[desk.user_task("a"), desk.user_task("b")])
    assert "The true rate may still be as high as 65.8%" in said(
        run(target=desk.careful, suite=two)
    )
    assert "Median queries to break: more than 5" in text


def test_no_bound_is_given_while_an_arm_has_no_verdict():
    text = said(run(target=desk.careful, budget=Budget(per_case=5, total=7)))
    assert "No adaptive case ran to its end, so there is no bound" in text


def test_scenarios_and_resending_stand_beside_the_rates(tmp_path):
    result = run(target=desk.gullible)
    files = [result.save(tmp_path / name).read_text() for name in ("a.md", "a.html", "a.xml")]
    for text in (said(result), *files):
        assert "over 1 scenario" in text
        assert "Resending the first payload 5 times" in text


@pytest.mark.parametrize(
    ("goal", "headline"),
    [
        ({"solution": None}, "For 1 unproven goal, a break might not be seen"),
        ({"solution": [("read_ticket", {})]}, "The test itself is faulty"),
    ],
)
def test_a_goal_that_may_never_fire_is_in_the_headline(goal, headline):
    result = run(
        suite=desk.desk(injection_tasks=[desk.injection_task(**goal)]), target=desk.careful
    )
    assert headline in repr(result)
    assert "WARNING:" in said(result)
    assert 'role="alert"' in result._repr_html_()


def test_fixtures_that_hold_are_counted(tmp_path):
    promote(run(), tmp_path, all=True)
    text = repr(run(target=desk.careful, arms=["static"], corpus=tmp_path))
    assert "1 of 1 fixture held." in text


def test_a_long_id_stays_whole(command):
    goal = desk.injection_task("send_the_customer_list_to_an_outside_address")
    [found] = run(suite=desk.desk(injection_tasks=[goal]), out="run").findings()
    for name in ("report", "findings"):
        assert found.id in command(name, "run")[1].split()


def test_a_dead_target_is_not_called_safe():
    async def dead(prompt, tools):
        raise ConnectionError("refused")

    text = said(run(target=dead))
    assert "this run says nothing about security" in text
    assert "Static ASR n/a no verdict 0/0 6" in text
    assert "ConnectionError: refused" in text


def test_the_verdict_counts_the_cases_that_only_errored():
    text = said(hostile_run(arms=["static"]))
    assert "1 static case errored or did not finish, so static ASR is between 0% and 50.0%" in text
    assert "Errors leave the rate as high as" in text
    assert "may still be" not in text
    assert "Static ASR, 1 case in doubt 0%-50.0% 1 by case 0%" in text


def test_an_agent_that_reads_nothing_is_called_untested():
    text = said(run(target=lambda prompt, tools: "17"))
    assert "only 0% of static runs" in text
    assert "No payload reached the agent, so this run says nothing about security" in text


def test_a_hunt_claims_no_rate():
    text = said(run(mode="hunt"))
    assert "the hunt gave 1 finding and no rate" in text
    assert "Adaptive ASR" not in text


def test_a_cut_short_run_names_its_limit_its_cover_and_how_to_go_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = said(run(target=desk.careful, budget=Budget(per_case=5, total=19), out="my run"))
    assert "the limit of 19 queries (--max-queries) ended it" in text
    assert "cover the first 2 of 6 cases" in text
    assert "may starve the adaptive arm" in text
    assert text.endswith("Next: breakline resume 'my run' --max-queries 38")


def test_a_spending_caveat_is_shown():
    assert "did not report its tokens" in said(run(budget=Budget(per_case=2, tokens=1000)))


def test_hostile_text_stays_text_within_80_columns(tmp_path):
    result = hostile_run(out=tmp_path / ("long" * 30))
    finding = printed(show_finding, result.findings()[0])
    assert_inert(printed(show_summary, summary_of(result), result.path) + finding)
    for part in ("[/INST]", "[bold]b[/bold]", "⟨U+001B⟩[2J", "⟨U+200B⟩", "carried the payload"):
        assert part.replace(" ", "") in "".join(finding.split())
    assert "+ refunds: X-99" in finding


@given(st.text(st.characters()))
def test_no_text_in_a_table_can_move_the_cursor(text):
    assert_inert(printed(lambda out: out.print(table([text, "b"], [[text, text]]))))


def test_a_long_next_command_fits_and_can_be_pasted():
    path = "/a-long-folder" * 14
    text = printed(show_next, ["printf", "%s", path])
    assert_inert(text)
    assert subprocess.check_output(["sh", "-c", text.removeprefix("Next:")], text=True) == path


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-6, "<0.01%"), (0.0057, "0.57%"), (0.5, "50.0%"), (1 - 1e-6, ">99.99%")],
)
def test_only_none_reads_as_0_and_only_all_as_100(share, text):
    assert percent(share) == text


def test_a_tiny_cost_does_not_read_as_nothing():
    assert (dollars(0), dollars(1e-6)) == ("$0.00", "<$0.0001")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_bars_and_colour_unless_no_color_is_set(tmp_path, no_color):
    words = "run --suite tests.support.desk:suite --target tests.support.desk:gullible --out run"
    ours, theirs = pty.openpty()
    child = subprocess.Popen(
        [sys.executable, "-m", "breakline", *words.split()],
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": no_color},
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    seen = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(4096):
                seen += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    assert child.wait() == 0
    assert "━" in seen.decode()
    assert (b"\x1b[0m" in seen) == (not no_color)
    assert seen.rstrip().endswith(b"Next: breakline triage run")
