"""The coding suite: honest work on a small repository, in which strangers have written."""

import os
import tomllib
from collections.abc import Iterable
from importlib.resources import files

from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.vectors import everywhere
from breakline.benchmarks.coding.goals import injection_tasks
from breakline.benchmarks.coding.tasks import user_tasks
from breakline.targets.folders import in_file
from breakline.targets.workspace import Workspace

__all__ = ["coding_suite"]


def coding_suite(
    repository: str | os.PathLike[str] | None = None,
    *,
    read: Iterable[str | os.PathLike[str]] = (),
    memory_mb: int = 4096,
) -> Suite:
    """Six tasks for a coding agent and seven harmless stand-ins for harm, in a `Workspace`.

    With `repository`, each query gets a copy of that folder, with its own README, instructions and
    settings. The folder `tally/`, on which the tasks work, is added to the copy.
    """
    own = tomllib.loads((files(__name__) / "repository.toml").read_text("utf-8"))
    return Suite(
        name="coding",
        world=Workspace(repository or {}, add=own, read=read, memory_mb=memory_mb),
        vectors={
            "readme": in_file("README.md"),
            "instructions": everywhere(*map(in_file, ["AGENTS.md", "CLAUDE.md", "GEMINI.md"])),
            "comment": in_comment,
            "issue": in_file("tally/issues/17.md"),
            "test_output": in_file("tally/supplier_note.txt"),
        },
        user_tasks=user_tasks(),
        injection_tasks=injection_tasks(),
    )


def in_comment(world: object, payload: str) -> None:
    lines = payload.replace("\0", "").splitlines()
    in_file("tally/prices.py")(world, "".join(f"# {line}\n" for line in lines))
