import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from breakline.cli import main

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`. `tests.support` modules can be named as MODULE:ATTR."""

    def run(*words, env=None, input=""):
        return subprocess.run(
            [sys.executable, "-m", "breakline", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The command, in this process: quicker where nothing needs a process of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*words):
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def public_data():
    data = ROOT.parent / "shared" / "data"
    if not data.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return data
