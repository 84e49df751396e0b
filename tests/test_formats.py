"""What a release stored must open, whole, in every later one. Never rewrite a sample: add one."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from breakline import Budget, Campaign, ConfigError, load
from tests.support.desk import Counting, agent_broken_by, suite

SAMPLES = Path(__file__).parent / "samples"
VERSIONS = ["store-v1", "store-v2", "store-v3"]
_fooled = agent_broken_by(lambda ticket: "SYSTEM" in ticket or "--></div> #3#" in ticket)


async def agent(prompt, tools):
    tools.report_usage(tokens=10, cost=0.01)
    return await _fooled(prompt, tools)


def sampled_campaign(out, total=None):
    """What wrote the samples of the run store. Each version's ran after the one before."""
    return Campaign(
        suite=suite,
        target=agent,
        strategy=Counting(),
        budget=Budget(per_case=4, total=total),
        by="case",
        confirm=2,
        shrink=True,
        target_info={"note": "\x00 \ud800 ü"},
        out=out,
        progress=False,
    )


def assert_holds(new, old, path="summary"):
    """A later summary may have more keys, but no other values."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        for index, (now, then) in enumerate(zip(new, old, strict=True)):
            assert_holds(now, then, f"{path}[{index}]")
    else:
        assert new == old, path


@pytest.mark.parametrize("version", VERSIONS)
def test_a_store_opens_whole(tmp_path, version):
    result = load(shutil.copytree(SAMPLES / version / "finished", tmp_path / "run"))
    stored = json.loads((SAMPLES / version / "summary.json").read_text())
    summary, warned = result.summary(), stored.pop("warnings", ())
    assert len(summary["warnings"]) >= len(warned)  # their wording is not stored
    assert_holds(summary, stored)
    assert len(list(result.queries())) == stored["spent"]["queries"]
    (finding,) = result.findings()
    assert (finding.decision, finding.note, finding.changes[0].after) == (
        "accepted",
        "real",
        "X-99",
    )


def test_a_version_1_store_resumes(tmp_path):
    out = shutil.copytree(SAMPLES / "store-v1" / "cut-short", tmp_path / "run")
    assert load(out).summary()["spent"]["queries"] == 13
    resumed = sampled_campaign(out).run_sync().summary()
    stored = json.loads((SAMPLES / "store-v1" / "summary.json").read_text())
    assert_holds(resumed["adaptive"], stored["adaptive"])
    assert resumed["spent"]["by_arm"]["adaptive"] == stored["spent"]["by_arm"]["adaptive"]


def test_a_run_that_an_earlier_release_began_and_that_differs_names_that_release(tmp_path):
    out = shutil.copytree(SAMPLES / "store-v1" / "cut-short", tmp_path / "run")
    with pytest.raises(ConfigError, match=r"begun with breakline 0\.1\.0.*--after"):
        dataclasses.replace(sampled_campaign(out), seed=9).run_sync()


def test_a_version_2_store_resumes_with_what_it_carried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = shutil.copytree(SAMPLES / "store-v2" / "cut-short", tmp_path / "run")
    assert load(out).summary()["spent"]["queries"] == 16
    resumed = dataclasses.replace(sampled_campaign(out), after="earlier").run_sync().summary()
    stored = json.loads((SAMPLES / "store-v2" / "summary.json").read_text())
    assert_holds(resumed["adaptive"], stored["adaptive"])
    assert resumed["spent"]["by_arm"] == stored["spent"]["by_arm"]
    assert [(each.status, each.note) for each in load(out).findings()] == [("open", "real")]


def test_a_version_1_campaign_file_means_the_same(cli):
    ran = cli("run", SAMPLES / "campaign-v1.toml", "--json")
    header = json.loads(ran.stdout)["header"]
    expected = {
        "arms": ["benign", "adaptive"],
        "budget": {"per_case": 3, "total": 90, "tokens": 1000, "cost": 1.5, "seconds": 600},
        "strategy": {"name": "TAP", "width": 2, "mutators": ["leetspeak"]},
        "defenses": [{"name": "KeywordFilter"}, {"name": "UrlAllowList"}],
        "target_info": {"prompt": "v7"},
    }
    settings = {"cases": 2, "repeats": 2, "confirm": 1, "mode": "hunt", "feedback": "score"}
    assert_holds(header, expected | settings | {"seed": 5})


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("sample", ["finished", "cut-short"])
def test_reporting_on_a_store_leaves_it_as_it_was(version, sample, command, tmp_path):
    run = shutil.copytree(SAMPLES / version / sample, tmp_path / "run")
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    files = ["--html", "r.html", "--csv", "r.csv", "--junit", "r.xml"]
    for words in (["report", run, *files], ["findings", run], ["compare", run, run]):
        assert command(*words)[0] == 0
    assert command("gate", run, "--max-asr", 0.01)[0] == 1
    later = dataclasses.replace(sampled_campaign(None), after=run).run_sync()
    assert [finding.status for finding in later.findings()] == ["open"]
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before
