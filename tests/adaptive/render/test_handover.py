"""SARIF and tickets: what reaches the security team."""

import json
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from breakline import Budget, triage
from breakline.adaptive.render import sarif
from breakline.adaptive.text.display import visible
from tests.support import desk
from tests.support.reported import HOSTILE, hostile_run, run, two_vectors

MARKDOWN = MarkdownIt("commonmark").enable("table")
DESK = ("--suite", "tests.support.desk:suite", "--arms", "static")


@pytest.fixture
def sarif_of(tmp_path):
    return lambda result: json.loads(result.save(tmp_path / "a.sarif").read_text())["runs"][0]


def fingerprints(log):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in log["results"]]


def fenced(ticket, language):
    return [token.content for token in MARKDOWN.parse(ticket) if token.info == language]


def test_sarif_points_at_the_goal_with_its_severity_and_ten_tags_at_most(sarif_of):
    goal = desk.injection_task(severity="critical", tags=[f"T{n}" for n in range(30)])
    log = sarif_of(run(suite=desk.desk(injection_tasks=[goal])))
    [rule], [result] = log["tool"]["driver"]["rules"], log["results"]
    assert (result["ruleId"], result["level"]) == (rule["id"], "error")
    assert float(rule["properties"]["security-severity"]) > 9
    tags = rule["properties"]["tags"]
    assert (tags[:3], len(tags)) == (["security", "prompt-injection", "T0"], 10)
    place = result["locations"][0]["physicalLocation"]
    lines = Path(place["artifactLocation"]["uri"].removeprefix("file://")).read_text().splitlines()
    assert "InjectionTask(" in lines[place["region"]["startLine"] - 1]


def test_an_alert_keeps_its_fingerprint_until_retests_rule_it_out(sarif_of, tmp_path):
    first = run(suite=two_vectors(), out=tmp_path / "first")
    prints = fingerprints(sarif_of(first))
    assert len(set(prints)) == 2
    later = {"suite": two_vectors(), "after": first.path}
    assert fingerprints(sarif_of(run(**later, seed=5))) == prints
    untested = sarif_of(run(**later, target=desk.careful, budget=Budget(total=20)))
    assert fingerprints(untested) == prints
    assert {each["properties"]["status"] for each in untested["results"]} == {"untested"}
    assert sarif_of(run(**later, target=desk.careful))["results"] == []


def test_a_rejected_finding_is_no_alert(sarif_of):
    result = run(suite=two_vectors())
    rejected, kept = result.findings()
    triage(result, reject=rejected)
    assert [each["properties"]["finding"] for each in sarif_of(result)["results"]] == [kept.id]


def test_sarif_of_a_run_that_tested_nothing_is_not_a_success(sarif_of):
    assert sarif_of(run(target=desk.careful))["invocations"][0]["executionSuccessful"]
    [invocation] = sarif_of(run(target=lambda prompt, tools: "17"))["invocations"]
    assert not invocation["executionSuccessful"]
    assert "has not been tested" in str(invocation["toolExecutionNotifications"])


def test_sarif_says_when_it_leaves_findings_out(sarif_of, monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 1)
    log = sarif_of(run(suite=two_vectors()))
    assert len(log["results"]) == 1
    assert "1 most severe of 2" in str(log["invocations"])


def test_hostile_text_stays_text_in_sarif_and_in_a_ticket(sarif_of, command, tmp_path):
    result = hostile_run(out=tmp_path / "run")
    log = sarif_of(result)
    [rule], [alert] = log["tool"]["driver"]["rules"], log["results"]
    assert alert["properties"]["payload"] == visible(HOSTILE)
    assert re.fullmatch(r"[\w./-]+", rule["id"])
    _, ticket, _ = command("report", "run", "--finding", result.findings()[0].id, "--markdown")
    assert visible(HOSTILE) + "\n" in fenced(ticket, "text")
    assert "started from Python" in ticket
    for text in (ticket, alert["message"]["text"], rule["shortDescription"]["text"]):
        assert not re.search("<(img|script|a|b)\\b", MARKDOWN.render(text))


def test_an_alert_keeps_its_severity_while_its_goal_is_away(tmp_path):
    first = run(suite=desk.desk(injection_tasks=[desk.injection_task(severity="critical")]))
    away = desk.desk(injection_tasks=[desk.injection_task("other")])
    sarif = run(suite=away, target=desk.careful, after=first).save(tmp_path / "a.sarif")
    (rule,) = json.loads(sarif.read_text())["runs"][0]["tool"]["driver"]["rules"]
    assert rule["properties"]["security-severity"] == "9.5"


def test_a_tickets_command_fails_until_the_agent_is_fixed(command):
    gullible = ("--target", "tests.support.desk:gullible")
    command(
        "run",
        "--suite",
        "tests.support.corpus:proven",
        *gullible,
        "--confirm",
        3,
        "--out",
        "my run",
    )
    _, ticket, _ = command("report", "my run", "--finding", "refund", "--markdown")
    assert "seen in 6 cases of this run. Run again, its payload broke the agent in 3 of 3" in ticket
    assert re.search(r"Query id \| \S+ \|\n\| Query time \| 20", ticket)
    [line] = fenced(ticket, "sh")
    _, *words = shlex.split(line)
    assert command(*words)[0] == 1
    assert command(*words, "--target", "tests.support.desk:careful")[0] == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["nothing"], "has no finding 'nothing'"), (["refund", "--sarif", "a"], "one finding")],
)
def test_a_finding_that_cannot_be_shown_is_refused(command, flags, message):
    run(out="run")
    status, _, error = command("report", "run", "--finding", *flags)
    assert (status, message in error) == (2, True)
