"""Runs the manual's examples, page by page, each page in an empty folder.

A block with `title="name"` is saved as that file. Other `python` blocks share one process, as a
notebook's cells do, and `sh` blocks run under `bash -e`. A block marked `no-run` needs something
that a test cannot have, such as a key; if it is Python, it is only compiled.
"""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLAIN_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "breakline.pytest_plugin"}

RUNNER = """
import ast, asyncio, json, pathlib, subprocess, sys
for language, title, code in json.loads(sys.argv[1]):
    if title:
        pathlib.Path(title).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(title).write_text(code)
    elif language == "sh":
        subprocess.run(["bash", "-e", "-c", code], check=True)
    elif cell := eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), globals()):
        asyncio.run(cell)
"""


def examples(page):
    for language, marks, code in BLOCK.findall(page.read_text()):
        title = re.search(r'title="([^"]+)"', marks)
        if language == "python":
            compile(code, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if "no-run" not in marks and (title or language in ("python", "sh")):
            yield language, title and title[1], code


@pytest.mark.parametrize("page", [p for p in PAGES if list(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        [sys.executable, "-c", RUNNER, json.dumps(list(examples(page)))],
        cwd=tmp_path,
        env=os.environ | PLAIN_PYTEST | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-4000:]


def test_every_link_leads_to_a_file():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", page.read_text()))
        if not (page.parent / target).exists()
    ]
    assert not broken
