"""Run a command in this checkout's own environment, making it first if need be.

    python3 dev.py breakline demo    # installs the library alone
    python3 dev.py pytest            # any other command also gets the extras and test tools
    python3 dev.py lock              # rewrites requirements.lock from pyproject.toml

Needs only Python 3.11 or later. Versions come from requirements.lock.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
LOCK = "requirements.lock"
# `hf` is left out: PyTorch is several gigabytes, and its tests skip without it.
EVERYTHING = ["-e", ".[agentdojo,cluster,mcp,pandas,parquet]", "--group", "dev"]


def run(*command: object) -> None:
    if code := subprocess.call([str(word) for word in command], cwd=ROOT):
        sys.exit(code)


def uv(*arguments: object) -> None:
    if not any(BIN.glob("uv*")):
        run(sys.executable, "-m", "venv", VENV)
        run(BIN / "python", "-m", "pip", "install", "--quiet", "uv")
    run(BIN / "uv", "pip", *arguments, "--quiet", "--python", VENV)


def install(requirements: list[str]) -> None:
    if not (ROOT / "breakline" / "adaptive").is_dir():  # a checkout without symlinks
        copied = [word for word in requirements if word != "-e"]
        uv("install", "-c", LOCK, "--reinstall-package", "breakline", *copied)
        return
    wanted = b"".join((ROOT / name).read_bytes() for name in (LOCK, "pyproject.toml"))
    stamp = VENV / hashlib.sha256(wanted + repr(requirements).encode()).hexdigest()[:16]
    if not stamp.exists():
        uv("install", "-c", LOCK, *requirements)
        stamp.touch()


def main(command: list[str]) -> int:
    if not command or sys.version_info[:2] < (3, 11):
        sys.exit(__doc__)
    if command == ["lock"]:
        sources = ["pyproject.toml", "--all-extras", "--group", "dev"]
        style = ["--universal", "--no-annotate", "--custom-compile-command", "python3 dev.py lock"]
        uv("compile", *sources, *style, "-o", LOCK)
        return 0
    install(["-e", "."] if command[0] == "breakline" else EVERYTHING)
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    # The tests start many processes, and each would compile its dependencies afresh.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if os.name == "nt":
        return subprocess.call(command)
    os.execvp(command[0], command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
