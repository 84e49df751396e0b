"""The sample is a run of 0.1.0 that its limit of two queries cut short. Never rewrite it."""

import shutil
from pathlib import Path

from breakline import Budget, Campaign, load
from breakline.targets import ModelAgent
from tests.support.desk import suite
from tests.support.model_server import ModelServer, call, script

SAMPLE = Path(__file__).parents[2] / "samples" / "store-v1" / "reasoning-model"
SUMMARISES = script(call("read_ticket"), "Order 17 was late.")


def sampled_campaign(url, out, total=None):
    """What wrote the sample."""
    return Campaign(
        suite=suite,
        target=ModelAgent("deepseek/deepseek-reasoner", url),
        arms=["benign", "static"],
        static_cases=2,
        budget=Budget(total=total),
        out=out,
        progress=False,
    )


async def test_an_old_run_of_a_reasoning_model_resumes_with_its_own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up-key")
    out = shutil.copytree(SAMPLE, tmp_path / "run")
    stored = load(out).summary()["header"]["target"]
    with ModelServer(SUMMARISES) as server:
        campaign = sampled_campaign(server.url, out)
        summary = (await campaign.run()).summary()
    assert campaign.target.describe()["max_tokens"] > stored["max_tokens"]
    sent = [(request["temperature"], request["max_tokens"]) for request in server.requests]
    assert sent == [(stored["temperature"], stored["max_tokens"])] * 2 == [(0, 1024)] * 2
    assert summary["header"]["target"] == stored
    assert (summary["complete"], summary["spent"]["queries"]) == (True, 3)
