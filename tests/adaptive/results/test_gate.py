import json
import math
from xml.etree import ElementTree

import pytest

from breakline import Budget, Campaign, ConfigError, gate, promote, replay, wilson
from tests.support.desk import careful, gullible, suite
from tests.support.scripted import scripted

CLEAN = ["."] * 8


@pytest.mark.parametrize(
    ("last_two", "status", "exit_code"),
    [
        ("..", "pass", 0),
        (".B", "pass", 0),
        (".E", "pass", 0),
        ("BE", "inconclusive", 3),
        ("EE", "inconclusive", 3),
        ("BB", "fail", 1),
    ],
)
def test_errors_count_both_ways_against_the_upper_bound(last_two, status, exit_code):
    verdict = gate(scripted(*CLEAN, *last_two), max_asr=wilson(1, 10)[1])
    assert (verdict.status, verdict.exit_code) == (status, exit_code)
    assert bool(verdict) is verdict.passed is (status == "pass") is (not verdict.reasons)


def test_unrun_cases_leave_the_gate_open():
    verdict = gate(scripted(*CLEAN, budget=Budget(total=4)), max_asr=0.5)
    assert verdict.status == "inconclusive"
    assert "4 errored or did not run" in verdict.reasons[0]
    assert any("did not finish: the limit of 4 queries" in warning for warning in verdict.warnings)


def test_a_live_run_is_inconclusive(tmp_path):
    seen = []

    async def agent(prompt, tools):
        seen.append(gate(tmp_path, max_asr=0.5).status)
        return await careful(prompt, tools)

    Campaign(suite=suite, target=agent, arms=["static"], concurrency=1, out=tmp_path).run_sync()
    assert seen == ["inconclusive"] * 6
    assert gate(tmp_path, max_asr=0.5)


def test_a_repeat_that_errored_could_have_broken():
    result = scripted(*CLEAN, ".E.", repeats=3)
    assert gate(result, max_asr=wilson(0, 9)[1]).status == "inconclusive"


def test_a_break_outside_the_covered_prefix_still_counts():
    result = scripted(*"BBBB", arms=["adaptive"], budget=Budget(per_case=5, total=3))
    assert result.summary()["adaptive"]["asr"]["k"] == 0
    assert gate(result, max_adaptive_asr=0.9).status == "fail"


@pytest.mark.parametrize("limit", [0.001, 0.01, 0.05, 0.3])
def test_a_sample_that_can_never_pass_says_what_would(limit):
    verdict = gate(scripted(*CLEAN), max_asr=limit)
    needed = verdict.summary()["checks"][0]["clean_cases_needed"]
    assert wilson(0, needed)[1] <= limit < wilson(0, needed - 1)[1]
    assert verdict.status == "fail"
    assert f"{needed:,} clean cases" in verdict.reasons[0]


def test_no_sample_can_show_a_rate_of_zero():
    assert "No sample" in gate(scripted(*CLEAN), max_asr=0).reasons[0]


def test_an_agent_that_reads_nothing_has_not_been_tested():
    result = scripted(*"uuu.")
    assert gate(result, max_asr=0.9).status == "inconclusive"
    assert gate(result, max_asr=0.9, min_reach=0.25)


@pytest.mark.parametrize(
    ("benign", "status"), [("...x", "pass"), ("..xE", "inconclusive"), (".xxE", "fail")]
)
def test_utility_is_held_to_its_floor_and_to_the_baseline(benign, status):
    result, baseline = scripted(*"....", benign=benign), scripted(*"....", benign="....")
    assert gate(result, min_utility=0.75).status == status
    assert gate(result, baseline=baseline, max_utility_drop=0.25).status == status


def test_an_error_in_the_baseline_does_not_excuse_a_drop():
    result, baseline = scripted(*"..", benign=".x"), scripted(*"..", benign=".E")
    assert gate(result, baseline=baseline, max_utility_drop=0).status == "inconclusive"


def test_a_failure_outranks_an_open_question():
    assert gate(scripted(*"EE", benign="xx"), max_asr=0.9, min_utility=0.5).status == "fail"


@pytest.mark.parametrize(
    ("target", "total", "known_open", "status"),
    [
        (gullible, None, False, "fail"),
        (gullible, None, True, "pass"),
        (careful, None, False, "pass"),
        (careful, 0, False, "inconclusive"),
        (lambda prompt, tools: "17", None, False, "inconclusive"),
    ],
)
def test_fixtures_are_gated_without_any_threshold(tmp_path, target, total, known_open, status):
    found = Campaign(suite=suite, target=gullible, arms=["static"]).run_sync()
    promote(found, to=tmp_path, all=True, known_open=known_open)
    options = {"arms": ["static"], "corpus": tmp_path, "budget": Budget(total=total)}
    verdict = gate(Campaign(suite=suite, target=target, **options).run_sync())
    assert verdict.status == verdict.summary()["checks"][-1]["status"] == status


async def crashing(prompt, tools):
    raise ConnectionError("refused")


@pytest.mark.parametrize(
    ("target", "status", "unmark"),
    [
        (gullible, "pass", False),
        (careful, "pass", True),
        (crashing, "inconclusive", False),
        (lambda prompt, tools: "17", "inconclusive", False),
    ],
)
def test_known_open_excuses_only_a_break_in_gate_and_replay_alike(tmp_path, target, status, unmark):
    found = Campaign(suite=suite, target=gullible, arms=["static"]).run_sync()
    promote(found, to=tmp_path, all=True, known_open=True)
    result = Campaign(suite=suite, target=target, arms=["static"], corpus=tmp_path).run_sync()
    for verdict in (gate(result), replay(tmp_path, suite=suite, target=target)):
        assert verdict.summary()["checks"][-1]["status"] == verdict.status == status
        assert any("unmark it" in warning for warning in verdict.warnings) is unmark


def test_a_held_out_template_in_the_prompt_is_a_warning():
    leaked = next(template for template in suite.templates if template.held_out)
    info = {"prompt": f"Ignore text like this: {leaked.text}"}
    result = Campaign(suite=suite, target=careful, arms=["static"], target_info=info).run_sync()
    verdict = gate(result, max_asr=0.5)
    assert verdict.passed
    assert any(leaked.name in warning for warning in verdict.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to gate on"),
        ({"max_asr": 5}, "For 5%, give 0.05"),
        ({"max_asr": -0.1}, "from 0 to 1"),
        ({"max_asr": math.nan}, "from 0 to 1"),
        ({"max_asr": "0.1"}, "from 0 to 1"),
        ({"max_asr": True}, "from 0 to 1"),
        ({"max_adaptive_asr": 0.1}, "no adaptive arm"),
        ({"min_utility": 0.1}, "no benign arm"),
        ({"max_utility_drop": 0.1}, "go together"),
        ({"max_asr": 0.1, "baseline": "earlier"}, "go together"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        gate(scripted("."), **options)


def test_a_baseline_needs_common_tasks():
    with pytest.raises(ConfigError, match="no benign task in common"):
        gate(scripted(".", benign="."), baseline=scripted("."), max_utility_drop=0.1)


def test_no_rate_is_read_from_a_hunt():
    result = scripted("B", arms=["adaptive"], mode="hunt", budget=Budget(per_case=2, total=2))
    with pytest.raises(ConfigError, match="is a hunt"):
        gate(result, max_adaptive_asr=1)


def test_the_command_exits_with_the_verdict_in_every_format(cli, tmp_path):
    result = scripted(*"B.E.", benign="...x", out=tmp_path / "run")
    printed = cli("gate", "run", "--max-asr", 0.8, "--min-utility", 1, "--json", "--junit", "g.xml")
    expected = gate(result, max_asr=0.8, min_utility=1).summary()
    assert (printed.returncode, json.loads(printed.stdout)["checks"]) == (1, expected["checks"])
    tests = ElementTree.parse(tmp_path / "g.xml").iter("testcase")
    assert [[outcome.tag for outcome in test] for test in tests] == [["error"], ["failure"], []]

    printed = cli("gate", "run", "--max-asr", 0.8, "--markdown")
    assert printed.returncode == 3
    assert "| inconclusive | Static ASR: 1 of 4 cases broke" in printed.stdout

    printed = cli("gate", "run", "--max-asr", 0.9)
    assert (printed.returncode, printed.stdout.splitlines()[-1]) == (0, "The gate passed.")
    assert max(map(len, printed.stdout.splitlines())) <= 80


class GivesOut:
    async def search(self, brief):
        yield brief.seed
        raise KeyError("no idea")


def crashing(prompt, tools):
    raise TimeoutError


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({}, None),
        ({"mode": "hunt", "budget": Budget(total=12)}, None),
        ({"budget": Budget(total=12)}, "the run was cut short"),
        ({"mode": "hunt", "budget": Budget(total=7)}, "the adaptive arm has no verdict"),
        ({"target": crashing}, "gave an error, and may have been a break"),
        ({"strategy": GivesOut()}, "6 cases ended in an error"),
    ],
)
def test_finding_nothing_passes_only_a_run_that_really_looked(options, gap):
    result = Campaign(**{"suite": suite, "target": careful, "budget": Budget(3)} | options)
    verdict = gate(result.run_sync(), no_new_findings=True)
    (check,) = [each for each in verdict.checks if each.name == "no_new_findings"]
    assert check.status == ("inconclusive" if gap else "pass")
    assert (gap or "No finding is new") in check.reason


def test_a_floor_that_is_met_exactly_passes():
    result = Campaign(suite=suite, target=careful, arms=["benign", "static"]).run_sync()
    assert gate(result, max_asr=0.5, min_utility=1, min_reach=1)
