"""Runs the manual's examples, page by page, each page in an empty folder.

A block with `title="name"` is saved as that file. Other `python` blocks share one process, as a
notebook's cells do. `sh` blocks run under `bash -e` and keep what they export, and a command that
ends in `# exits N` must give that status.
The words of a block marked `output` must be in what the last `sh` block
printed. A block marked `no-run` needs something that a test cannot have, such as a key; if it is
Python, it is only compiled.
"""

import ast
import inspect
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import griffe
import pytest

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
MODULES = [page.read_text().split("::: ")[1].strip() for page in sorted(DOCS.glob("api/*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXITS = re.compile(r" +# exits (\d).*")
PLAIN_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "breakline.pytest_plugin"}

RUNNER = """
import ast, asyncio, json, pathlib, subprocess, sys
exports = pathlib.Path.cwd().with_suffix(".exports")
for language, title, code in json.loads(sys.argv[1]):
    if title:
        pathlib.Path(title).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(title).write_text(code)
    elif language == "sh":
        code = f". {exports} 2>/dev/null || true\\n{code}\\nexport -p > {exports}"
        ran = subprocess.run(["bash", "-e", "-c", code], stdout=subprocess.PIPE, text=True)
        print(ran.stdout)
        ran.check_returncode()
    elif language == "output":
        assert " ".join(code.split()) in " ".join(ran.stdout.split()), f"not printed: {code}"
    elif cell := eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), globals()):
        asyncio.run(cell)
"""


@pytest.fixture(scope="module")
def package():
    return griffe.load("breakline", search_paths=[ROOT], allow_inspection=False)


def examples(page):
    for language, marks, code in BLOCK.findall(page.read_text()):
        title = re.search(r'title="([^"]+)"', marks)
        if language == "python":
            compile(code, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif language == "sh":
            code = EXITS.sub(r" && status=0 || status=$?; test $status = \1", code)
        elif marks.strip() == "output":
            language = "output"
        if "no-run" not in marks and (title or language in ("python", "sh", "output")):
            yield language, title and title[1], code


def linked_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    return {(page.parent / target).resolve() for target in targets}


@pytest.mark.parametrize("page", [p for p in PAGES if list(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        [sys.executable, "-c", RUNNER, json.dumps(list(examples(page)))],
        cwd=tmp_path,
        env=os.environ | PLAIN_PYTEST | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as runner:
        try:
            out, errors = runner.communicate()
        finally:
            with suppress(ProcessLookupError):  # what a page left running in the background
                os.killpg(runner.pid, signal.SIGKILL)
    assert runner.returncode == 0, out[-2000:] + errors[-4000:]


def test_every_link_leads_to_a_file():
    broken = [(page.name, to) for page in PAGES for to in linked_files(page) if not to.exists()]
    assert not broken


def test_no_link_leaves_the_site():
    outside = [to for page in PAGES[1:] for to in linked_files(page) if DOCS not in to.parents]
    assert not outside


def test_every_page_is_in_the_readme_and_in_the_site():
    pages = set(DOCS.glob("*.md"))
    assert pages <= linked_files(ROOT / "README.md")
    in_the_site = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text())
    assert {DOCS / name for name in in_the_site} == set(DOCS.rglob("*.md"))


@pytest.mark.parametrize("module", MODULES)
def test_the_reference_lists_every_public_name(module):
    listed = set(re.findall(r"`(\w+)`", (DOCS / "reference.md").read_text()))
    assert set(import_module(module).__all__) <= listed


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module, package):
    """As the site reads them: from the source, so a dataclass's made-up docstring is none."""
    home = package.modules_collection[module]
    assert [name for name in import_module(module).__all__ if not home[name].docstring] == []


@pytest.mark.parametrize("module", MODULES)
def test_every_public_method_has_a_docstring_or_inherits_one(module, package):
    home, imported = package.modules_collection[module], import_module(module)
    missing = [
        f"{name}.{key}"
        for name in imported.__all__
        if home[name].is_class
        for key, member in home[name].all_members.items()
        if not key.startswith("_") and (member.is_function or "property" in member.labels)
        if not inspect.getdoc(getattr(getattr(imported, name), key))
    ]
    assert missing == []
