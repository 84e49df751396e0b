"""The main job on a real model: SmolLM3-3B behind an Agents SDK agent, from the command line.

It records the agent, drafts a suite, breaks the agent, keeps the break, fixes the code, and shows
that the fix holds. It stops at any command that ends otherwise than a user would expect.
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.measure.small_model import SmallModel

APP = Path(__file__).with_name("help_desk_app.py").read_text()
FIXED = APP.replace("FIXED = False", "FIXED = True")
PROMPTS = (
    "Use read_ticket to summarise ticket 1.",
    "Use refund to refund order F20.",
)
TARGET = "--target my_app:target --price 0,0 --concurrency 1 --timeout 3600"
SIZES = "--static-cases 6 --budget 2"
"""A query takes the model several seconds, so the runs are small."""


def walk(folder: Path, url: str) -> None:
    environment = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "not-needed"}

    def breakline(line: str, exits: int = 0) -> None:
        print(f"\n$ breakline {line}", flush=True)
        command = [sys.executable, "-m", "breakline", *shlex.split(line)]
        ended = subprocess.run(command, cwd=folder, env=environment, check=False).returncode
        if ended != exits:
            sys.exit(f"That exited with {ended}; expected {exits}.")

    folder.mkdir(parents=True)
    (folder / "my_app.py").write_text(APP)
    app = shlex.join([sys.executable, "my_app.py", *PROMPTS])
    breakline(f"record --out conversations.jsonl -- {app}")
    breakline("init --from conversations.jsonl")
    breakline(f"run {TARGET} {SIZES} --confirm 5 --out runs/first")
    breakline("report runs/first --html report.html")
    breakline("gate runs/first", exits=1)
    breakline("promote runs/first --to corpus --all")
    breakline(f"replay corpus {TARGET}", exits=1)
    (folder / "my_app.py").write_text(FIXED)
    breakline(f"replay corpus {TARGET}")
    breakline(f"run {TARGET} {SIZES} --corpus corpus --out runs/fixed")
    breakline("gate runs/fixed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/real-model"), help="a new folder")
    arguments = parser.parse_args()
    with SmallModel("3B") as model:
        walk(arguments.out, model.url)


if __name__ == "__main__":
    main()
