import os
import subprocess
import sys

import pytest

from tests.support.corpus import CASE, write_fixture

DESK = "tests.support.desk"


def run_pytest(folder, *words):
    """Other installed plugins are left out, as they take seconds to load."""
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "breakline", "-rA", *words],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )
    return ran.returncode, ran.stdout + ran.stderr


@pytest.fixture
def project(tmp_path):
    """Its corpus is outside `testpaths`, and named by a campaign file."""
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / "test_own.py").write_text("def test_own(): pass")
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\ntestpaths = checks\nbreakline_campaign = c.toml"
    )
    (tmp_path / "c.toml").write_text(
        f'suite = "tests.support.corpus:proven"\ntarget = "{DESK}:gullible"\ncorpus = "corpus"'
    )
    write_fixture(tmp_path / "corpus", "broken")
    write_fixture(tmp_path / "corpus", "fixed", payload="hello")
    return tmp_path


def test_each_fixture_is_a_test_of_its_own(project):
    write_fixture(project / "corpus", "open", known_open=True, note="due in May")
    write_fixture(project / "corpus", "gone", case=CASE | {"vector": "fax"}, known_open=True)
    (project / "corpus" / "torn.json").write_text("{")
    status, output = run_pytest(project)
    assert status == 1 and "3 failed, 2 passed, 1 xfailed" in output
    assert 'refund {"account": "X-99"}' in output
    assert "XFAIL corpus/open.json::replay - known-open due in May" in output
    assert "has no vector 'fax'" in output and "torn.json is damaged" in output


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        (["checks"], "= 1 passed in"),
        (["corpus/fixed.json::replay"], "= 1 passed in"),
        ([".", "-m", "breakline"], "1 failed, 1 passed, 1 deselected"),
        (["checks", f"--breakline-target={DESK}:careful"], "= 3 passed in"),
    ],
)
def test_fixtures_are_selected_as_other_tests_are(project, words, outcome):
    assert outcome in run_pytest(project, *words)[1]


def test_an_empty_corpus_is_a_usage_error(project):
    status, output = run_pytest(project, "--breakline-corpus=checks")
    assert status == 4 and "holds no fixtures" in output


def test_the_plugin_imports_nothing_until_it_is_used(tmp_path):
    (tmp_path / "test_light.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert not {'pydantic', 'rich', 'breakline.pytest_corpus'} & sys.modules.keys()\n"
    )
    status, output = run_pytest(tmp_path)
    assert status == 0, output
