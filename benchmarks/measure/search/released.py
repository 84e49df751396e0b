"""Races the first release's Auto, in a process that imports that release from git."""

import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure.search.contests import GROUPS
from benchmarks.measure.search.race import SETTINGS, Contest, kept
from benchmarks.measure.small_model import CACHE
from breakline import strategies

COMMIT = "4d38eaf"
ROOT = Path(__file__).parents[3]


def race_released(group: str, held_out: bool, name: str, only: str) -> None:
    """Keeps the results on the group's targets that have `only` in their name."""
    home = CACHE / COMMIT
    if not home.exists():
        with (
            subprocess.Popen(["git", "archive", COMMIT], cwd=ROOT, stdout=subprocess.PIPE) as git,
            tarfile.open(fileobj=git.stdout, mode="r|") as archive,
        ):
            archive.extractall(home / "tree", filter="data")
        (home / "breakline").symlink_to("tree/breakline")
    with tempfile.TemporaryDirectory() as path:
        # Today's scripts, without the package around them, which needs today's breakline.
        Path(path, "benchmarks").mkdir()
        Path(path, "benchmarks/__init__.py").touch()
        Path(path, "benchmarks/measure").symlink_to(ROOT / "benchmarks/measure")
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(home), path])}
        command = [sys.executable, "-P", "-m", __name__, group, str(held_out), name, only]
        subprocess.run(command, env=environment, check=True)


class _Only:
    """That release samples other cases. So it is given them all, and searches only today's."""

    def __init__(self, cases) -> None:
        self._cases = cases

    async def search(self, brief):
        ideas, attempt = strategies.Auto().search(brief), None
        while attempt is None or brief.case.id in self._cases:
            attempt = yield await ideas.asend(attempt)


def _race(contest: Contest) -> dict[str, int | None]:
    wanted = kept(contest, "Auto")
    ran = contest.campaign(_Only(wanted), cases=len(contest.suite.cases())).run_sync()
    cases = (case for case in ran.summary()["adaptive"]["cases"] if case["id"] in wanted)
    return {case["id"]: case["queries"] if case["status"] == "broken" else None for case in cases}


if __name__ == "__main__":
    assert COMMIT in strategies.__file__, "another breakline is in the way"
    del SETTINGS["by"]  # that release searches every case
    group, held_out, name, only = sys.argv[1:]
    for contest in GROUPS[group](held_out == "True"):
        if only in contest.name:
            with contest.running:
                kept(contest, name, partial(_race, contest))
