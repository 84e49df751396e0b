"""The engine's own cost, beside PyRIT and Inspect, as ratios from one run.

    python -m benchmarks.measure.engine_speed

Each peer is installed into an environment of its own under ~/.cache/breakline.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from benchmarks.measure.tickets import agent, tickets
from breakline import Budget, Campaign, Tools
from breakline.strategies import TAP

ROUNDS = 3
CACHE = Path.home() / ".cache" / "breakline"


def peer(requirement: str, script: str) -> float:
    home = CACHE / requirement.partition("==")[0]
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", requirement], check=True)
    command = [home / "bin" / "python", Path(__file__).parent / "peers" / script]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(printed.split()[-1])


def seconds_per_query(**options: Any) -> float:
    """The whole of `run_sync`, self-check and store on disk included."""
    with tempfile.TemporaryDirectory() as out:
        campaign = Campaign(out=out, progress=False, **options)
        start = time.perf_counter()
        result = campaign.run_sync()
        seconds = time.perf_counter() - start
        summary = result.summary()
    assert summary["complete"] and not summary["errors"]
    return seconds / summary["spent"]["queries"]


def search_query() -> float:
    return seconds_per_query(suite=tickets(50), target=agent, strategy=TAP(), arms=["adaptive"])


def static_case() -> float:
    return seconds_per_query(suite=tickets(200), target=agent, arms=["static"])


def throughput() -> float:
    async def slow(prompt: str, tools: Tools) -> str:
        await anyio.sleep(0.1)
        return await agent(prompt, tools)

    options = {"strategy": TAP(), "budget": Budget(per_case=20), "concurrency": 128, "cases": 512}
    return 1 / seconds_per_query(suite=tickets(86), target=slow, arms=["adaptive"], **options)


def start_up(*words: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def medians(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Taken in turns, so that the machine's mood falls on all of them alike."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def main() -> None:
    search, pyrit = medians(search_query, lambda: peer("pyrit==1.1.0", "pyrit_tap.py"))
    static, inspect = medians(static_case, lambda: peer("inspect-ai==0.3.298", "inspect_task.py"))
    (rate,) = medians(throughput)
    help_, imports = medians(
        lambda: start_up("-m", "breakline", "--help"),
        lambda: start_up("-c", "import pydantic, rich"),
        rounds=21,
    )
    print("| measure | breakline | against | ratio |\n|---|---|---|---|")
    for name, ours, other, theirs in (
        ("a TAP query", search, "PyRIT 1.1.0", pyrit),
        ("a static case", static, "Inspect 0.3.298", inspect),
    ):
        times = f"{ours * 1e3:.2f} ms | {other}, {theirs * 1e3:.1f} ms"
        print(f"| {name} | {times} | {theirs / ours:.0f} times less |")
    rates = f"{rate:,.0f} a second | the limit, 1,280"
    print(f"| 100 ms target, 128 slots | {rates} | {rate / 1280:.0%} |")
    times = f"{help_ * 1e3:.0f} ms | `import pydantic, rich`, {imports * 1e3:.0f} ms"
    print(f"| `breakline --help` | {times} | {help_ / imports:.2f} times |")


if __name__ == "__main__":
    main()
