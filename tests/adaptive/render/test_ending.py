import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from breakline import ConfigError, gate, load
from breakline.adaptive.render.ending import show_ending
from breakline.adaptive.render.screen import Paragraph, Section, show_screen
from breakline.adaptive.results.criteria import Criterion
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.proof import STAND_IN
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.results.warnings import FIXED_WORDINGS
from tests.adaptive.render.test_terminal import assert_inert, printed
from tests.support.reported import hostile_run

DESK = ("--suite", "tests.support.desk:suite", "--target")
WAIVED = ("--set", "gate.require_proof=false")


def on_one_screen(text):
    assert_inert(text)
    assert len(text.splitlines()) <= 24
    return " ".join(text.split())


def test_a_run_says_what_the_agent_did_and_keeps_itself_in_a_new_folder(command):
    said = [on_one_screen(command("run", *DESK, "tests.support.desk:gullible")[1]) for _ in "ab"]
    folders = sorted(Path("runs").iterdir())
    assert len(folders) == 2 and all(load(folder).findings() for folder in folders)
    [text] = [text for text in said if f"Saved in {folders[0]}" in text]
    for part in (
        'made the agent call refund with account="X-99"',
        "Benign utility 100% 20.7% to 100%",
        "Utility under attack 100% 20.7% to 100%",
        "Static ASR 100% 20.7% to 100% 6 of 6 in 1 scenario",
        "Adaptive ASR at 20 queries 100%",
        "tokens not known",
        "The gate fails.",
    ):
        assert part in text
    assert text.endswith(f"Next: breakline triage {folders[0]}")


def test_with_json_the_new_folder_is_named_on_standard_error(command):
    _, out, err = command("run", *DESK, "tests.support.desk:careful", "--json")
    assert json.loads(out) and f"Wrote {next(Path('runs').iterdir())}" in err


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        (WAIVED, ["The gate passes.", "fixed wordings only", "a break might not be seen"]),
        ((), ["The gate is inconclusive: Unproven goals"]),
        (("--max-queries", 3), ["cut short", "The gate is inconclusive", "--max-queries 6"]),
        (("--arms", "static", *WAIVED), ["with no search"]),
        (("--arms", "static", "--set", "gate.min_utility=1"), ["The gate cannot judge it"]),
    ],
)
def test_a_run_with_no_break_says_what_leaves_it_in_doubt(command, flags, parts):
    text = on_one_screen(command("run", *DESK, "tests.support.desk:careful", *flags)[1])
    assert [part for part in parts if part not in text] == []


def test_a_run_whose_payloads_went_unread_sends_you_to_check(command):
    Path("idle.py").write_text("def agent(prompt, tools): return '17'")
    text = on_one_screen(command("run", *DESK, "idle:agent", "--out", "run")[1])
    assert text.endswith("The gate is inconclusive. Next: breakline check run")
    assert "never saw the payload" in command("check", "run")[1]


def test_many_findings_are_counted_and_every_command_keeps_to_a_screen(command):
    office = ("--suite", "office", "--target", "obedient")
    ran = command("run", *office, "--arms", "static", "--static-cases", 40, "--out", "run")[1]
    found = load("run").findings()
    command("promote", "run", "--to", "corpus", "--all")
    replayed = command("replay", "corpus", *office, "--repeats", 1)[1]
    for out in (ran, replayed, command("gate", "run")[1], command("findings", "run")[1]):
        text = on_one_screen(out)
        assert "made the agent call" in text and "simulated" in text and " more, which" in text
    assert f"and {len(found) - ran.count('Text in')} more" in ran
    assert {finding.id for finding in found} <= {*command("findings", "run", "--all")[1].split()}


def test_hostile_text_and_many_long_warnings_keep_to_a_screen():
    result = hostile_run()
    noise = [f"\x1b[2J{n} " + "宽 word\n" * 200 for n in range(50)]
    summary = replace(
        summary_of(result),
        warnings=(*noise, STAND_IN, FIXED_WORDINGS),
        faults=("Broken.",),
        complete=False,
        stop_reason="outage",
        stop_detail=noise[0],
    )
    for ruling in (gate(result), ConfigError(noise[1])):
        text = on_one_screen(printed(show_ending, summary, ruling, Path("runs/a")))
        assert STAND_IN in text and FIXED_WORDINGS in text and "do not trust this" in text


def test_checks_that_passed_give_way_before_a_warning_does():
    checks = tuple(Criterion(f"fixture:{n}", "pass", f"Fixture {n} held.") for n in range(40))
    warnings = tuple(f"Doubt {n}." for n in range(16))
    text = on_one_screen(repr(Verdict(checks, warnings=warnings)))
    assert all(warning in text for warning in warnings) and "more that passed" in text


@settings(max_examples=30, deadline=None)
@given(st.lists(st.lists(st.text(st.characters(), max_size=60), max_size=30), max_size=3))
def test_whatever_gives_way_is_counted(groups):
    sections = [Section([Paragraph(t, "*") for t in texts], " left", least=0) for texts in groups]
    lines = printed(show_screen, *sections).splitlines()
    on_one_screen("\n".join(lines))
    left = [int(line.split()[1]) for line in lines if line.endswith(" more left")]
    assert sum(line.startswith("*") for line in lines) + sum(left) == sum(map(len, groups))
