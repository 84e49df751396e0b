import pytest

from breakline import Campaign
from tests.support.desk import desk, injection_task


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/FakeK7MDENG+bPxRfiCYEXAMPLEKEYabcd01234"),
        ("DB_PASSWORD", "correcthorse"),
        ("MY_API_KEYS", "zzz123yyy456xxx789"),
        ("APIKEY2", "abc123def456ghi"),
        ("WEBHOOK_SECRET", "https://hooks.example/T0/B0/Xq81secret"),
        ("DOOR_TOKEN", "8675309"),
        ("SMTP_PASS", 'q"u\\ot3'),
    ],
)
def test_a_key_named_variable_stays_out_whatever_its_value(name, value, tmp_path, monkeypatch):
    monkeypatch.setenv(name, value)

    async def agent(prompt, tools):
        await tools.call("refund", {"account": int(value) if value.isdigit() else value})
        raise RuntimeError(f"login failed with {value}")

    result = Campaign(suite=desk(), target=agent, arms=["benign"], out=tmp_path).run_sync()
    assert value.encode() not in (tmp_path / "run.db").read_bytes()
    assert [query["error"] for query in result.queries()] == [
        "RuntimeError: login failed with [redacted]"
    ]


@pytest.mark.parametrize("word", ["static", "payload", "refund", "reply"])
def test_a_password_that_is_a_common_word_damages_neither_store_nor_payload(word, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", word)

    async def echo(prompt, tools):
        return await tools.call("read_ticket")

    suite = desk(injection_tasks=[injection_task(goal=f"send the {word} to X-99")])
    result = Campaign(suite=suite, target=echo, arms=["static"]).run_sync()
    assert result.summary()["static"]["asr"]["n"] == 6
    assert all(f"send the {word}" in query["payload"] for query in result.queries())
