import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
ROOMS = ("adaptive", "benchmarks", "oracles", "strategies", "targets")
UV = shutil.which("uv", path=str(Path(sys.executable).parent)) or shutil.which("uv")


@pytest.mark.skipif(UV is None, reason="uv is not installed")
def test_the_wheel_holds_every_source_file_and_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)  # via sdist
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    sources = {
        path.relative_to(ROOT).as_posix()
        for folder in (*ROOMS, "breakline")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and not {"__pycache__", "measure"} & set(path.relative_to(ROOT).parts)
    }
    assert shipped == {n if n.startswith("breakline/") else f"breakline/{n}" for n in sources}

    (tmp_path / "targets.py").write_text("raise SystemExit('the user has their own targets.py')")
    # Without `site`, the link to the checkout is not on the path, but the dependencies are.
    path = f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    demo = [sys.executable, "-S", "-m", "breakline", "demo"]
    ran = subprocess.run(demo, cwd=tmp_path, env={"PYTHONPATH": path}, capture_output=True)
    assert ran.returncode == 0 and b"simulat" in ran.stdout.lower(), ran.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from breakline.cli import main; main([])", "pydantic rich anyio litellm"),
        (
            "from breakline import *; from breakline.targets import *; "
            "from breakline.strategies import *; from breakline.benchmarks import *",
            "litellm aiohttp mcp distributed agentdojo pandas torch",
        ),
        (
            "from breakline.targets import Policy",
            "litellm anyio numpy breakline.adaptive.engine breakline.adaptive.worlds.sandbox",
        ),
    ],
    ids=["help", "import", "defense"],
)
def test_heavy_packages_are_imported_only_when_used(code, unwanted):
    probe = f"{code}\nimport sys; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(ran.stdout.split())


def test_the_tests_and_the_benchmark_scripts_do_not_import_each_other():
    for folder, other in [("tests", r"benchmarks\b"), ("benchmarks/measure", r"tests\b")]:
        imports = re.compile(rf"^\s*(from|import) {other}", re.MULTILINE)
        assert not [f for f in (ROOT / folder).rglob("*.py") if imports.search(f.read_text())]
