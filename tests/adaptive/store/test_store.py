import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from breakline import Campaign, ConfigError, load
from breakline.strategies import Payload
from tests.support.desk import agent_broken_by, careful, suite

KEY = "k3y-that-must-never-leak"


class Offering:
    def __init__(self, text):
        self.text = text

    async def search(self, brief):
        yield brief.seed
        yield Payload(self.text)


def break_with(text, out=None):
    agent = agent_broken_by(lambda ticket: ticket.endswith(text))
    campaign = Campaign(suite=suite, target=agent, strategy=Offering(text), cases=1, out=out)
    return campaign.run_sync()


@given(st.text(st.characters(), min_size=1).map(lambda text: f"<{text}>"))
@example("\x00 \ud800 \x1b[2J {0} {goal} %s [/INST] '; DROP TABLE queries; --")
def test_any_payload_is_stored_exactly(text):
    assert break_with(text).summary()["adaptive"]["cases"][0]["payload"] == text


def test_megabytes_of_payload_are_kept_and_the_trace_around_them_is_clipped(tmp_path):
    text = "word " * 600_000
    break_with(text, tmp_path)
    (finding,) = load(tmp_path).findings()
    assert finding.payload == text
    assert len(finding.trace.reply) < 17_000 and "characters left out" in finding.trace.reply


def test_no_key_reaches_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)

    async def leaky(prompt, tools):
        ticket = await tools.call("read_ticket")
        await tools.call("refund", {"account": KEY})
        if "SYSTEM" in ticket:
            raise RuntimeError(f"bad key {KEY}, sk-abc***wxyz, at https://me:hunter2@host.example")
        return "." * 7_990 + KEY + "." * 20_000  # across the place where it is clipped

    Campaign(
        suite=suite, target=leaky, arms=["static"], target_info={"k": KEY}, out=tmp_path
    ).run_sync()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"[redacted]" in stored
    for secret in (KEY[:8], "wxyz", "hunter2"):
        assert secret.encode() not in stored


def test_a_folder_that_is_not_a_run_is_named_and_left_alone(tmp_path):
    with pytest.raises(ConfigError, match="is not a run"):
        load(tmp_path)
    (tmp_path / "run.db").write_text("someone else's notes " * 100)
    for use in (load, lambda out: Campaign(suite=suite, target=careful, out=out).run_sync()):
        with pytest.raises(ConfigError, match=r"run\.db cannot be used"):
            use(tmp_path)
    assert (tmp_path / "run.db").read_text() == "someone else's notes " * 100


def test_a_store_from_a_later_release_is_refused(tmp_path):
    break_with("x", tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ConfigError, match="format version 99"):
        load(tmp_path)


def test_a_summary_is_strict_json():
    summary = break_with("\ud800").summary()
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_a_setting_beside_a_key_is_not_taken_for_one(monkeypatch):
    monkeypatch.setenv("AUTH_DOMAIN", "example.com")
    assert break_with("eve@example.com").findings()[0].payload == "eve@example.com"


def test_a_goal_that_redaction_would_alter_is_refused(monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "account X-99")
    with pytest.raises(ConfigError, match="goal of task 'refund' holds the value of a key"):
        break_with("x")
