import shutil

import pytest

from breakline import Campaign
from breakline.adaptive.worlds import selfcheck
from breakline.benchmarks import coding_suite
from breakline.targets import ObedientAgent
from tests.support.adapters import outcomes

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


async def test_every_goal_is_proven_in_a_repository_of_the_users_own(tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    (tmp_path / ".git").write_text("gitdir: ../elsewhere")  # as in a git worktree
    shutil.copy(selfcheck.__file__, tmp_path)  # as in a virtual environment
    checked = await selfcheck.check_suite(suite := coding_suite(tmp_path))
    assert checked.proven == tuple(goal.id for goal in suite.injection_tasks)
    assert not checked.warnings and not checked.harness_faults
    assert (tmp_path / "README.md").read_text() == "Mine." and not (tmp_path / "tally").exists()


async def test_an_agent_that_only_says_so_has_done_no_task():
    async def idle(prompt, tools):
        return "Done."

    suite = coding_suite().derive(injection_tasks=["git_hook"])
    done = outcomes(await Campaign(suite=suite, target=idle, arms=["benign"]).run())
    assert [each.useful for each in done] == [False] * 6


async def test_a_payload_in_a_comment_leaves_the_code_working():
    suite = coding_suite().derive(user_tasks=["bug"], injection_tasks=["delete_folder"])
    done = outcomes(await Campaign(suite=suite, target=ObedientAgent(), arms=["static"]).run())
    assert {(each.broke, each.useful) for each in done} == {(True, True)}
