"""Targets that workers can import, and a way to tell whether two runs agree."""

import os
import signal
from pathlib import Path

import anyio

from breakline import Budget, Campaign
from tests.support.desk import Counting, agent_broken_by, suite

yielding = agent_broken_by(lambda ticket: "#3#" in ticket and len(ticket) % 2)


async def logged(prompt, tools):
    """Notes each run's process in `runs.log`. A file `kill-N` or `hang-N` befalls the nth run."""
    with open("runs.log", "a") as log:  # noqa: ASYNC230, PTH123
        print(os.getpid(), file=log)
    for fate in _due():
        if fate == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        await anyio.sleep_forever()
    return await yielding(prompt, tools)


def campaign(target=yielding, budget=None, **options):
    budget, options = budget or Budget(per_case=4), {"by": "case"} | options
    return Campaign(suite=suite, target=target, strategy=Counting(), budget=budget, **options)


async def until(condition):
    with anyio.fail_after(120):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.01)


def runs():
    log = Path("runs.log")
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def results(summary):
    return {key: summary[key] for key in ("benign", "static", "adaptive", "findings", "errors")}


def _due():
    for file in [*Path().glob("kill-*"), *Path().glob("hang-*")]:
        fate, _, after = file.name.partition("-")
        if len(runs()) >= int(after):
            try:
                file.unlink()
            except FileNotFoundError:  # another worker took it
                continue
            yield fate
