import sys
from pathlib import Path

import pytest

from tests.support.frameworks import REALLY_RAN, gullible
from tests.support.model_server import ModelServer


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    with ModelServer(gullible) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture(autouse=True)
def no_real_tool_runs():
    REALLY_RAN.clear()
    yield
    assert REALLY_RAN == []


@pytest.fixture
def desk_server(tmp_path):
    """The command of a real MCP server, none of whose tools may run."""
    calls = tmp_path / "calls"
    script = Path(__file__).resolve().parents[2] / "support" / "desk_server.py"
    yield {"command": sys.executable, "args": [str(script), str(calls)]}
    assert not calls.exists()
