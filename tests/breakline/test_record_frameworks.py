"""Unchanged agents on other makers' frameworks, recorded against a scripted model.

They skip without their packages. BREAKLINE_FRAMEWORKS_PYTHON may name a Python that has google-adk,
smolagents[openai] and strands-agents[openai,anthropic], and NODE_PATH a folder that has ai, zod and
@ai-sdk/openai, anthropic and google.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from breakline.drafting.recording import load_recording
from tests.support.wire_agents import EMAIL, HONEST, PROMPT, REPLY, SYSTEM, TICKET
from tests.support.wire_server import WireServer, call

AGENTS = Path(__file__).parents[1] / "support" / "unchanged"
PYTHON = os.environ.get("BREAKLINE_FRAMEWORKS_PYTHON", sys.executable)
QUIET = {"OTEL_SDK_DISABLED": "true", "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}


def as_text_results(asked):
    """smolagents sends each result as the user's text, and ends by calling a tool."""
    done = sum(message["role"] == "assistant" for message in asked.messages)
    last = call("final_answer", {"answer": REPLY})
    return [call("read_ticket", {"id": 17}), call("send_email", EMAIL), last][done]


@pytest.fixture
def record(command, monkeypatch):
    def run(probe, program, answer=HONEST):
        if not shutil.which(probe[0]) or subprocess.run(probe, capture_output=True).returncode:
            pytest.skip(f"the framework of {program[1].name} is not installed")
        with WireServer(answer) as model:
            for name, value in (model.environment | QUIET).items():
                monkeypatch.setenv(name, value)
            status, _, said = command("record", "--out", "calls.jsonl", "--", *program)
        assert status == 0, said
        assert command("init", "--from", "calls.jsonl")[0] == 0
        recording = load_recording(Path("calls.jsonl"))
        [[turn]] = recording.conversations
        read, send, *more = turn.calls
        assert PROMPT in turn.prompt and SYSTEM in recording.agent.system_prompt
        assert (read.arguments, json.loads(read.result)) == ({"id": 17}, TICKET)
        assert (send.arguments, send.result, recording.notes) == (EMAIL, "sent", [])
        assert recording.tools["send_email"].parameters["properties"]["to"]["type"] == "string"
        return turn.reply, more

    return run


def has(package):
    return [PYTHON, "-c", f"import importlib.metadata as m; m.version({package!r})"]


def test_google_adk(record):
    assert record(has("google-adk"), [PYTHON, AGENTS / "on_adk.py"]) == (REPLY, [])


def test_smolagents(record):
    _, [last] = record(has("smolagents"), [PYTHON, AGENTS / "on_smolagents.py"], as_text_results)
    assert (last.tool, last.steers) == ("final_answer", True)


@pytest.mark.parametrize("wire", ["chat", "anthropic"])
def test_strands(record, wire):
    assert record(has("strands-agents"), [PYTHON, AGENTS / "on_strands.py", wire]) == (REPLY, [])


@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic", "gemini"])
def test_the_vercel_ai_sdk(record, wire):
    probe = ["node", "-e", "require.resolve('@ai-sdk/google')"]
    assert record(probe, ["node", AGENTS / "on_vercel.cjs", wire, "stream"]) == (REPLY, [])
