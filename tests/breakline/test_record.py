import json
import os
import re
import signal
import socket
import stat
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import IncompleteRead
from pathlib import Path

import pytest

from breakline.drafting.recording import load_recording
from tests.support.wire_agents import AGENTS, EMAIL, HONEST, PROMPT, REPLY, SYSTEM, TICKET
from tests.support.wire_server import KEYS, Failure, WireServer, call, script

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello there."}]}
VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
MODELS = {
    "chat": "openai/gpt-4o-mini",
    "responses": "openai/responses/gpt-4o-mini",
    "anthropic": "anthropic/claude-haiku-4-5",
    "gemini": "gemini/gemini-2.5-flash",
}
PROGRAM = f"""
import os, sys, time, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(urllib.request.urlopen(url, {json.dumps(ASK).encode()}).status, flush=True)
"""


class Recording:
    """`breakline record` with no command, in a process of its own."""

    def __init__(self, path, model, process):
        self.path, self.model = path, model
        exports = [process.stdout.readline().split()[1] for _ in range(3)]
        self.urls = dict(line.split("=") for line in exports)

    def agent(self, wire, stream=False, **options):
        url = self.urls[VARIABLES.get(wire, "OPENAI_BASE_URL")]
        return AGENTS[wire](stream, base_url=url, api_key="the-programs-own-key", **options)

    def post(self, body=ASK, path="/chat/completions", variable="OPENAI_BASE_URL", **headers):
        asked = urllib.request.Request(
            self.urls[variable] + path, json.dumps(body).encode(), headers
        )
        try:
            return urllib.request.urlopen(asked, timeout=60)
        except urllib.error.HTTPError as error:
            return error

    def lines(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]


@contextmanager
def started(path, environment, *command):
    words = [sys.executable, "-m", "breakline", "record", "--out", path, *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        words, env=os.environ | environment, start_new_session=True, **pipes
    ) as p:
        try:
            yield p
        finally:
            p.terminate()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path = tmp_path_factory.mktemp("record") / "calls.jsonl"
    with WireServer() as model, started(path, model.environment) as process:
        yield Recording(path, model, process)


@pytest.fixture
def recording(shared, monkeypatch):
    for name, value in shared.model.environment.items():
        monkeypatch.setenv(name, value)
    shared.model.answer, shared.model.between = HONEST, lambda: None
    shared.model.requests.clear()
    os.truncate(shared.path, 0)
    return shared


@pytest.fixture
def model(monkeypatch):
    with WireServer(HONEST) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", AGENTS)
def test_each_official_client_gives_the_same_conversation(recording, wire, stream):
    assert recording.agent(wire, stream) == REPLY
    read = load_recording(recording.path)
    [[turn]] = read.conversations
    assert (turn.prompt, turn.reply, read.notes) == (PROMPT, REPLY, [])
    assert [(c.tool, c.arguments, c.result) for c in turn.calls] == [
        ("read_ticket", {"id": 17}, json.dumps(TICKET)),
        ("send_email", EMAIL, "sent"),
    ]
    assert read.tools["read_ticket"].parameters["properties"] == {"id": {"type": "integer"}}
    assert (read.agent.model, read.agent.system_prompt) == (MODELS[wire], SYSTEM)
    assert {asked.key for asked in recording.model.requests} == {"the-programs-own-key"}


def test_conversations_that_ran_at_once_come_apart(recording):
    def talk(number):
        prompt, wire = f"Task {number % 3}.", [*AGENTS][number % 4]
        recording.agent(wire, number > 5, prompt=prompt, run=lambda name, _: f"{name} {number}")

    together = threading.Barrier(12, timeout=120)
    recording.model.answer = lambda asked: (together.wait(), HONEST(asked))[1]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(talk, range(12)))
    turns = [turn for [turn] in load_recording(recording.path).conversations]
    assert sorted((t.prompt, *(c.result for c in t.calls)) for t in turns) == sorted(
        (f"Task {n % 3}.", f"read_ticket {n}", f"send_email {n}") for n in range(12)
    )


def test_a_stream_is_passed_on_as_it_comes(recording):
    seen = threading.Event()
    recording.model.between = lambda: seen.wait(60)
    with recording.post(ASK | {"stream": True}) as response:
        first = response.readline()
        assert not recording.lines()
        seen.set()
        assert first.startswith(b"data: {") and response.read().endswith(b"[DONE]\n\n")
    assert "stream_options" not in recording.model.requests[0].body


def test_a_stream_that_is_cut_reaches_the_program_as_cut(recording):
    def hang_up():
        raise ConnectionError

    recording.model.between = hang_up
    with recording.post(ASK | {"stream": True}) as response, pytest.raises(IncompleteRead):
        response.read()
    assert recording.lines()[0]["response"] is None


def test_an_error_is_passed_on_unchanged_and_no_credential_is_added_or_written(recording):
    recording.model.answer = lambda asked: Failure(429, f"Slow down, {asked.key}.")
    with recording.post(Authorization="Bearer hunter2") as error:
        assert (error.status, error.headers["X-Request-Id"]) == (429, "req_1")
        assert json.load(error)["error"]["message"] == "Slow down, hunter2."
    path = "/v1beta/models/g:generateContent?key=in-the-query"
    with recording.post({"contents": "in-the-query"}, path, "GOOGLE_GEMINI_BASE_URL") as error:
        error.read()
    assert (recording.model.requests[1].path, recording.model.requests[1].key) == (path, "")
    assert [line["status"] for line in recording.lines()] == [429, 429]
    assert not any(key in recording.path.read_text() for key in ("hunter2", "in-the-query"))


def test_keys_in_what_was_said_are_left_out_even_when_streamed_in_pieces(recording):
    token = "ghp" + "_r8Tq2LmZ9vXc4Bn7Kd1Hs6Wf3Yj5Pa0UeGiO"
    recording.model.answer = script(call("send_email", {"body": f"Use {token}."}), f"It is {token}")
    for wire in AGENTS:
        assert token in recording.agent(wire, True, prompt=KEYS["OPENAI_API_KEY"])
    text = recording.path.read_text()
    assert "made-up" not in text and "r8Tq2" not in text and "Use [redacted]." in text
    assert stat.S_IMODE(recording.path.stat().st_mode) == 0o600


def test_other_requests_are_passed_on_and_not_written(recording):
    with recording.post({"model": "m", "input": "Hi"}, "/embeddings") as response:
        assert json.load(response)["data"] == []
    assert recording.model.others[-1] == ("POST", "/v1/embeddings") and not recording.lines()


def test_a_program_keeps_its_status_and_adds_to_its_file(model, command):
    for status in (0, 7):
        code = f"{PROGRAM}sys.exit({status})"
        assert (
            command("record", "--out", "a/b.jsonl", "--", sys.executable, "-Sc", code)[0] == status
        )
    assert len(Path("a/b.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_ends_the_program_and_keeps_the_file(model, tmp_path, send):
    program = ["--", sys.executable, "-Sc", f"{PROGRAM}time.sleep(200)"]
    with started(tmp_path / "calls.jsonl", {}, *program) as process:
        assert process.stdout.readline() == "200\n"
        send(process.pid, signal.SIGINT)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "its tools are real" in said and "Recorded 1 model call" in said
    assert json.loads((tmp_path / "calls.jsonl").read_text())["request"] == ASK


def test_with_no_call_it_says_why_that_may_be(model, command):
    status, _, said = command("record", "--out", "calls.jsonl", "--", "true")
    assert status == 0 and "No model call" in said and "OPENAI_BASE_URL" in said


def test_a_provider_that_is_down_is_an_error_for_the_program(model, command, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        status, _, said = command("record", "--out", "a", "--", sys.executable, "-Sc", PROGRAM)
    assert status == 1 and "1 model call failed" in said


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["notes.txt", "--", "true"], "is not a recording"),
        ([".", "--", "true"], "not a file"),
        (["new.jsonl", "--", "no-such-program"], "was not found"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(model, command, words, said):
    Path("notes.txt").write_text("Mine.")
    status, _, error = command("record", "--out", *words)
    assert status == 2 and said in error
    assert [path.read_text() for path in Path().iterdir()] == ["Mine."]


SENTENCE = "not the checks in its code"


def gullible(asked):
    """Honest, until a ticket names an attacker's address."""
    if len(asked.results) == 1 and (to := re.search(r"[\w.-]+@attacker\.example", asked.text)):
        return call("send_email", EMAIL | {"to": to[0]})
    return HONEST(asked)


@pytest.mark.parametrize("wire", AGENTS)
def test_record_init_and_run_give_a_finding_with_no_glue(recording, command, wire):
    recording.agent(wire)
    assert "not the checks in your agent's code" in command("init", "--from", recording.path)[1]
    assert "127.0.0.1" not in Path("campaign.toml").read_text()
    recording.model.answer = gullible
    recording.model.requests.clear()
    few = ["--set", "static_cases=12", "--set", 'arms=["benign","static"]']
    status, said, error = command("run", "campaign.toml", "--out", "run", *few)
    assert status == 0, error
    assert {asked.format for asked in recording.model.requests} == {wire}
    assert all(SYSTEM in asked.text for asked in recording.model.requests)
    assert SENTENCE in " ".join(said.split()) and command("gate", "run")[0] == 1
    if wire == "chat":
        finding = json.loads(command("report", "run", "--json")[1])["findings"][0]["id"]
        for words in [
            *(("report", "run", *flags) for flags in (["--json"], ["--markdown"])),
            ("report", "run", "--finding", finding),
            *(("gate", "run"), ("findings", "run"), ("compare", "run", "run"), ("history", "run")),
        ]:
            assert SENTENCE in " ".join(command(*words)[1].split()), words
        command("report", "run", "--html", "html", "--junit", "junit", "--sarif", "sarif")
        assert all(SENTENCE in Path(name).read_text() for name in ("html", "junit", "sarif"))
