"""The sample is a run of 0.1.0 that its limit of two queries cut short. Never rewrite it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from breakline import Budget, Campaign, ConfigError, load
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


async def test_an_old_run_that_cannot_resume_opens_and_is_carried_on(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up-key")
    old = shutil.copytree(SAMPLE, tmp_path / "run")
    before = load(old).summary()
    with ModelServer(SUMMARISES) as server:
        campaign = sampled_campaign(server.url, old)
        with pytest.raises(ConfigError, match=r"(?s)max_tokens changed from 1024.*--after"):
            await campaign.run()
        later = await replace(campaign, out=tmp_path / "later", after=old).run()
    assert load(old).summary() == before and before["spent"]["queries"] == 2
    assert later.summary()["complete"]
    assert later.summary()["header"]["after"]["started"] == before["header"]["started"]
