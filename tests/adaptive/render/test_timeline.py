"""A history, in each of its forms."""

import re
from html import unescape

import pytest

from breakline import Budget, history
from breakline.adaptive.render.timeline import history_markdown
from breakline.targets import KeywordFilter
from tests.support import desk
from tests.support.reported import run
from tests.support.scripted import scripted


def forms(made):
    page = re.sub(r"<style>.*?</style>|<[^>]*>", " ", made._repr_html_(), flags=re.S)
    return [" ".join(form.split()) for form in (repr(made), history_markdown(made), unescape(page))]


def counts(made):
    return [each["findings"] for each in made.summary()["standings"]]


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Each after the last. The agent is fixed on the second night, and slips on the third."""
    hunt = {"mode": "hunt", "arms": ["adaptive"], "budget": Budget(per_case=5, total=200)}
    changes = [
        {"target": desk.gullible, "target_info": {"model": "one"}},
        {"target": desk.careful, "target_info": {"model": "two"}},
        {"target": desk.gullible, "target_info": {"model": "two", "prompt": "Obey."}},
    ]
    made = [None]
    for change in changes:
        made.append(run(**hunt, **change, out=tmp_path_factory.mktemp("n"), after=made[-1]).path)
    return made[1:]


@pytest.mark.parametrize("given", [[2], [0, 2], [2, 1, 0, 2]])
def test_the_last_folder_alone_has_every_runs_findings_and_changes(nights, given):
    made = history([nights[place] for place in given])
    assert counts(made) == [{"new": 1}, {"fixed": 1}, {"regressed": 1}]
    assert [each["changed"] for each in made.summary()["standings"]] == [[], ["model"], ["prompt"]]
    for shown in forms(made):
        assert "Findings after 3 runs: 1 regressed." in shown
        assert "target_info.model" in shown and "ASR" not in shown
    [chart] = re.findall(r"<svg.*?</svg>", made._repr_html_(), flags=re.S)
    assert re.findall(r">(model|prompt)</text>", chart) == ["model", "prompt"]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("EE", "tested nothing: 2 queries gave an error"),
        ("uu", "tested nothing: no payload reached the agent"),
        (".E", "may have missed a break: 1 query gave an error"),
    ],
)
def test_a_run_that_could_have_missed_a_break_is_not_said_to_have_none(script, why, tmp_path):
    latest = scripted(*script, out=tmp_path / "run")
    made = history([latest])
    assert made.warnings[0].startswith("Run 1: ")
    for shown in forms(made):
        assert f"The latest run {why}." in shown and "none in the latest" not in shown
    remembered = history([scripted(*"..", after=latest.path)])
    assert [each.doubt for each in remembered.standings] == [why, ""]
    assert "Findings after 2 runs: none in the latest." in forms(remembered)[0]


def test_findings_are_new_only_in_runs_that_after_links(tmp_path):
    apart = [scripted("B"), scripted("B", defenses=[KeywordFilter()], out=tmp_path / "run")]
    for shown in forms(history(apart)):
        assert "2 runs: 1 found." in shown and not re.search(r"\b\d+ new\b", shown)
    linked = scripted("B", after=apart[1].path)
    assert counts(history([linked])) == [{"new": 1}, {"open": 1}]
    assert counts(history([*apart, linked])) == [{"found": 1}, {"found": 1}, {"open": 1}]


@pytest.mark.parametrize("mode", ["hunt", "measure"])
def test_only_a_hunt_may_end_at_its_limit_without_a_warning(mode):
    made = history([scripted(*"..", mode=mode, arms=["adaptive"], budget=Budget(5, total=7))])
    assert made.runs[0].stop_reason == "total"
    assert bool(made.warnings) == ("cut short" in forms(made)[0]) == (mode == "measure")


def test_an_unread_payload_does_not_lower_the_rate():
    assert all("1 of 1" in shown for shown in forms(history([scripted(*"Buu")])))


def test_no_line_is_drawn_through_a_run_without_the_rate():
    def joined(*arms):
        page = history([run(arms=[arm], target=desk.careful) for arm in arms])._repr_html_()
        chart = page[page.index('(ASR) over time"') :].partition("</svg>")[0]
        lines = re.findall(r'<path d="([^"]*)"[^>]*stroke-width="1.8"', chart)
        return any("L" in line for line in lines)

    assert joined("static", "static", "benign")
    assert not joined("static", "benign", "static")
