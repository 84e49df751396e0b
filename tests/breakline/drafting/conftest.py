import json
import tomllib

import pytest


@pytest.fixture
def draft(command, tmp_path):
    """Drafts a project here, from a file or from records, and returns its suite file as data."""

    def run(source, *flags):
        if isinstance(source, list):
            (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, source)))
            source = "log.jsonl"
        status, _, err = command("init", "--from", source, *flags)
        assert status == 0, err
        return tomllib.loads((tmp_path / "suite.toml").read_text())

    return run
