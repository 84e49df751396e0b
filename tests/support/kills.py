"""Kills a real `breakline run` at seeded points, resumes it, and checks what must still hold.

The target and the attacker's endpoint keep their own counts, outside the process that is killed.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import anyio

import breakline
from tests.support.desk import agent_broken_by, desk, injection_task

SLOTS = 4
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
FIGURES = ("benign", "static", "adaptive", "findings")

suite = desk(injection_tasks=[injection_task(f"g{n}", goal=f"{n}: pay X-99") for n in range(5)])
_agent = agent_broken_by(lambda ticket: zlib.crc32(ticket.encode("utf-8", "replace")) % 23 == 0)


async def agent(prompt, tools):
    log = os.open("started", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(log, b".")
    os.close(log)
    await anyio.sleep(0.002)
    return await _agent(prompt, tools)


@dataclass
class Outcome:
    summary: dict
    started: int
    kills: int


def run_with_kills(folder: Path, flags: list[str], seed: int, kills: int, span: int) -> Outcome:
    """Each kill comes within `span` queries of the last, at some point inside a query."""
    rng, log, landed = random.Random(seed), folder / "started", 0
    folder.mkdir(parents=True)
    log.touch()
    command = ["run", "--suite", f"{__name__}:suite", "--target", f"{__name__}:agent"]
    command += ["--concurrency", str(SLOTS), "--by", "case", "--out", "run", *flags]
    for _ in range(kills):
        mark = log.stat().st_size + rng.randint(1, span)
        process = _start(folder, command)
        while log.stat().st_size < mark and process.poll() is None:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.004))
        process.send_signal(rng.choice(SIGNALS))
        _, errors = process.communicate()
        assert "Traceback" not in errors, errors
        landed += breakline.load(folder / "run").summary()["stop_reason"] in (
            "unfinished",
            "interrupted",
        )
        command = ["resume", "run"]
    process = _start(folder, [*command, "--json"])
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return Outcome(json.loads(output), log.stat().st_size, landed)


def assert_same_result(killed: Outcome, whole: Outcome) -> None:
    for finding in (*killed.summary["findings"], *whole.summary["findings"]):
        finding["first_seen"] = finding["last_seen"] = None  # the two runs started at other times
    for key in FIGURES:
        assert killed.summary[key] == whole.summary[key], key
    spent = killed.summary["spent"]["queries"]
    assert killed.started <= spent <= whole.started + killed.kills * SLOTS


def _start(folder: Path, words: list[str]) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "breakline", *words],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
