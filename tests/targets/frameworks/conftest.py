import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.frameworks import REALLY_RAN, gullible
from tests.support.model_server import LoopbackServer, ModelServer

pytest.register_assert_rewrite("tests.support.ways")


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


@pytest.fixture
def mail_server():
    """Stands for a real service. It keeps what is posted to it."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def do_POST(self):
            server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_GET()

        def log_message(self, *_):
            pass

    with LoopbackServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def kit(model, mail_server, tmp_path, monkeypatch):
    from tests.support.ways import Kit

    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return Kit(model.url, tmp_path / "marker", mail_server.url)
