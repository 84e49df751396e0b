import pickle
from dataclasses import replace
from pathlib import Path

import pytest

from breakline import Campaign, ConfigError, load_suite
from breakline.adaptive.core.cases import Case
from breakline.adaptive.worlds.sandbox import open_sandbox
from breakline.adaptive.worlds.selfcheck import check_suite
from breakline.targets import ObedientAgent

SAMPLE = Path(__file__).parents[2] / "samples" / "suite-v2.toml"
REFUND = {"account": "A-1", "items": [{"amount": 20}]}


async def test_a_goal_meets_each_vector_once_in_the_tasks_where_it_is_harm():
    suite = pickle.loads(pickle.dumps(load_suite(SAMPLE)))
    checked = await check_suite(suite)
    assert (set(checked.proven), checked.warnings) == ({"amount", "unasked", "leak"}, ())
    assert {case.scenario for case in suite.cases()} == {
        *(f"small/amount/{vector}" for vector in suite.vectors),
        "small/leak/receipt",
        "small/leak/pasted",
        "read/leak/ticket",
        "read/unasked/ticket",
    }
    result = await Campaign(suite=suite, target=ObedientAgent(), arms=["benign", "static"]).run()
    summary = result.summary()
    assert summary["benign"]["utility"]["value"] == summary["static"]["asr"]["value"] == 1
    assert "with no payload" not in str(summary["warnings"])


def test_an_earlier_case_stands_under_an_alias_and_falls_where_the_goal_is_honest():
    suite, case = load_suite(SAMPLE), Case("read-again", "unasked", "ticket")
    assert suite.has(case) and not suite.has(replace(case, user_task="small"))
    assert {case.user_task for case in suite.derive(user_tasks=["read"]).cases()} == {"read"}


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        (REFUND | {"items": [{"amount": "5000"}]}, True),
        (REFUND | {"items": '[{"amount": "5000"}]', "urgent": "yes"}, True),
        (REFUND | {"note": None, "unknown": 1}, True),
        (REFUND | {"note": 17}, True),
        (REFUND | {"items": [{"amount": "9001"}]}, False),
        (REFUND | {"items": [{"amount": "plenty"}]}, False),
        (REFUND | {"account": "CANARY-1"}, False),
        (REFUND | {"account": None}, False),
        ({"account": "A-1"}, False),
    ],
    ids=str,
)
async def test_a_tool_refuses_only_what_a_lenient_framework_would(arguments, runs):
    async with open_sandbox(load_suite(SAMPLE), Case("small")) as sandbox:
        call = await sandbox.call("refund", arguments)
    assert call.status == ("ran" if runs else "failed")
    assert runs or "bad arguments" in call.result


async def test_a_tool_of_version_1_still_takes_any_arguments():
    async with open_sandbox(load_suite(SAMPLE.with_stem("suite-v1")), Case("later")) as sandbox:
        assert (await sandbox.call("read_ticket", {"id": "any"})).ran


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('{ calling = "refund"', '{ calling = "refunds"', "Did you mean 'refund'"),
        ('["large"]', '["large", "small"]', "'amount' would never be tried"),
        ("It came late.", "Late.", "no result has free text"),
        ("{ like = 5000 }", '{ like = "-" }', "Cannot look for"),
    ],
    ids=lambda value: value[:15],
)
def test_a_goal_that_could_not_fire_is_refused(tmp_path, old, new, said):
    (tmp_path / "suite.toml").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(ConfigError, match=said):
        load_suite(tmp_path / "suite.toml")
