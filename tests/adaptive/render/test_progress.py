import asyncio
import io
import sys

from breakline import Budget, Campaign
from tests.support import desk
from tests.support.reported import run


def test_without_a_terminal_progress_is_plain_lines_on_stderr(capsys):
    run(progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("desk: starting benign, static, adaptive; up to 38 queries\n")
    assert "desk: adaptive 100%, 6 breaks, 0 errors; 26 queries" in err
    assert "\x1b" not in err


def test_a_script_is_quiet_by_default(capsys):
    run(progress=None)
    assert capsys.readouterr() == ("", "")


def test_a_starving_plan_is_warned_of_before_the_first_query(capsys):
    before = []

    async def agent(prompt, tools):
        before.append(capsys.readouterr().err)
        return "17"

    run(target=agent, budget=Budget(total=3), progress=None)
    assert "Warning: The total of 3 queries may starve the static arm" in before[0]


def test_a_resumed_run_counts_what_the_earlier_sitting_did(tmp_path, capsys):
    run(budget=Budget(per_case=5, total=17), out=tmp_path)
    run(out=tmp_path, progress=True)
    assert "adaptive 100%, 6 breaks, 0 errors; 26 queries" in capsys.readouterr().err


async def test_two_campaigns_share_a_terminal_and_leave_it_as_it_was(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    both = asyncio.Barrier(2)

    async def agent(prompt, tools):
        await both.wait()
        return "17"

    campaigns = [
        Campaign(suite=desk.desk(name=name), target=agent, arms=["benign"])
        for name in ("first", "second")
    ]
    await asyncio.gather(*(campaign.run() for campaign in campaigns))
    seen = terminal.getvalue()
    assert sys.stderr is terminal
    assert "first: " in seen
    assert "second: " in seen
    assert seen.count("\x1b[?25l") == seen.count("\x1b[?25h") == 1  # the cursor, hidden and shown
