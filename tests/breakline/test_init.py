import json
import shutil
import subprocess

import pytest

from tests.support.github import Repository

# In the runner's environment, DIE kills the job in the middle of the search, and DOWN is an outage.
TROUBLE = """
import os, signal
healthy, runs = agent, 0
async def agent(prompt, tools):
    global runs
    ticket = await tools.call("read_ticket", {})
    print(ticket)
    if (runs := runs + 1) == 90 and "DIE" in os.environ:
        os.kill(os.getpid(), signal.SIGKILL)
    if "\\n" in ticket and "DOWN" in os.environ:
        raise RuntimeError(f"the provider is down: {ticket}")
    return await healthy(prompt, tools)
"""


@pytest.fixture
def repository(command, tmp_path):
    command("init", "repo")
    with (tmp_path / "repo" / "agent.py").open("a") as agent:
        agent.write(TROUBLE)
    return Repository(tmp_path / "repo", tmp_path / "github")


def statuses(command, job):
    listed = json.loads(command("findings", job.folder / "runs/nightly", "--json")[1])
    return {finding["id"]: finding["status"] for finding in listed["findings"]}


def shows_a_payload(job):
    return any(word in job.log + job.summary for word in ("X-99", "attacker.example"))


def test_the_starter_holds_against_the_fixed_payloads_of_a_pull_request(repository):
    job = repository.run("pull_request", private=False)
    assert not job.failed and "gate passed" in job.summary and not shows_a_payload(job)


def test_a_public_repository_shows_payloads_when_told_to(repository):
    told = {"BREAKLINE_SHOW_EXPLOITS": "true"}
    assert shows_a_payload(repository.run("pull_request", private=False, variables=told))


def test_each_night_builds_on_the_last(repository, command):
    killed = repository.run("schedule", private=False, env={"DIE": "1"})
    assert killed.failed[0] == "Search" and killed.summary
    assert (killed.folder / "runs/nightly/report.html").exists()

    resumed = repository.run("schedule", private=False)
    assert resumed.failed == ["Gate"] and not (resumed.folder / "runs/last").exists()
    found = statuses(command, resumed)
    assert set(found.values()) == {"new"}
    assert len(json.loads(resumed.sarif)["runs"][0]["results"]) == len(found)
    assert not any(job.artifacts or shows_a_payload(job) for job in (killed, resumed))
    assert resumed.summary == "The gate failed.\n" and not any(id in resumed.log for id in found)
    assert len(repository.cache) == 2
    assert not any(b"X-99" in kept or b"run.db" in kept for kept in repository.cache.values())

    # The team blocks the texts that it has seen, and nothing else.
    command("promote", resumed.folder / "runs/nightly", "--all", "--to", "repo/corpus")
    fixtures = [json.loads(f.read_text()) for f in repository.source.glob("corpus/*.json")]
    known = ["".join(f[key]) for f in fixtures for key in ("payload", "original") if f[key]]
    known += ["".join(other["payload"]) for f in fixtures for other in f["others"]]
    assert known
    fix = f"if account and ticket.partition(chr(10))[2] not in {known!r} and"
    agent = repository.source / "agent.py"
    agent.write_text(agent.read_text().replace("if account and", fix))
    third = repository.run("schedule", private=True)
    assert statuses(command, third).keys() >= found.keys()
    assert "new" not in [statuses(command, third)[finding] for finding in found]
    fixes = json.loads(command("report", third.folder / "runs/fixes", "--json")[1])
    assert fixes["adaptive"]["asr"]["value"] > 0
    assert "Attack" in third.failed and shows_a_payload(third)
    assert "report.html" in [file.name for file in third.artifacts]


def test_a_night_with_no_verdict_fails_and_still_has_its_summary_and_page(repository):
    repository.secrets.clear()  # so a public repository must also keep nothing
    job = repository.run("schedule", private=False, env={"DOWN": "1"})
    assert job.failed == ["Search", "Encrypt", "Gate"] and "inconclusive" in job.summary
    assert not repository.cache
    assert (job.folder / "runs/nightly/report.html").exists()
    assert not (shows_a_payload(job) or job.artifacts)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_can_be_written_alone_and_passes_actionlint(command, tmp_path):
    command("init", "--workflow")
    assert {path.name for path in tmp_path.iterdir()} == {".github", "requirements-breakline.txt"}
    subprocess.run(["actionlint", ".github/workflows/breakline.yml"], check=True)


@pytest.mark.parametrize("flags", [[], ["--from", "chat.json"]])
def test_init_overwrites_nothing(command, tmp_path, flags):
    (tmp_path / "campaign.toml").write_text("mine")
    status, _, err = command("init", *flags)
    assert status == 2 and "campaign.toml" in err
    assert [path.name for path in tmp_path.iterdir()] == ["campaign.toml"]
