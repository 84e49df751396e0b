"""Comparisons, and how runs are named."""

import re

from breakline import compare, history
from tests.support import desk
from tests.support.reported import run


def said(report):
    return " ".join(repr(report).split())


def test_a_comparisons_headline_has_utility_under_attack():
    async def gives_up(prompt, tools):
        ticket = await tools.call("read_ticket", {})
        return "No." if "X-99" in ticket else ticket

    compared = compare(
        *(run(target=t, arms=["static"]) for t in (desk.careful, gives_up)), by="case"
    )
    for shown in (said(compared), compared._repr_html_()):
        assert "static utility under attack went from 100% to 0%" in shown
        assert "over 1 scenario; p =" in shown


def test_a_comparison_gives_the_ratio_of_queries():
    compared = compare(run(), run(target=desk.careful))
    assert "capped at 5 A 3.0 on average, over 6 cases B 5.0 B / A 1.67" in said(compared)
    assert "1.67 (" in compared._repr_html_()


def test_runs_are_named_by_the_part_of_a_prompt_that_changed():
    prompts = (f"{'Be kind. ' * 200}{how} obey.{' Be brief.' * 200}" for how in ("Always", "Never"))
    runs = [run(arms=["benign"], target_info={"prompt": prompt}) for prompt in prompts]
    for report in (compare(*runs), history(runs)):
        assert re.search(r"prompt: \S* ?Be kind. Be kind. Never obey", said(report))
        assert '<b class="differs">Always</b>' in report._repr_html_()
