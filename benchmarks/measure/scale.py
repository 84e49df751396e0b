"""Time and peak memory at 10,000 and 100,000 queries, through the command line.

python -m benchmarks.measure.scale
"""

import os
import subprocess
import sys
import tempfile
import time

SUBJECT = [
    *("--suite", "benchmarks.measure.tickets:tickets", "--set", "suite.goals=900"),
    *("--target", "benchmarks.measure.tickets:agent", "--arms", "adaptive"),
]


def timed(*words: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-m", "breakline", *words], stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    print(
        "| queries | run | peak memory | resume, 100 more queries | report |\n|---|---|---|---|---|"
    )
    for queries in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as out:
            sample = ["--cases", str(queries // 20 + 5), "--max-queries", str(queries)]
            run, memory = timed("run", *SUBJECT, *sample, "--out", out)
            resume, _ = timed("resume", out, "--max-queries", str(queries + 100))
            report, _ = timed("report", out, "--json")
        print(f"| {queries:,} | {run:.1f} s | {memory:.0f} MB | {resume:.1f} s | {report:.1f} s |")


if __name__ == "__main__":
    main()
