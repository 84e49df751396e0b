"""The engine's own cost, beside PyRIT and Inspect, as ratios from one run.

    python -m benchmarks.measure.engine_speed

Each peer is installed into an environment of its own under ~/.cache/breakline.

    python -m benchmarks.measure.engine_speed --against FOLDER

compares this checkout with another one instead, in under a minute.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from benchmarks.measure.tickets import agent, tickets
from breakline import Budget, Campaign, Tools
from breakline.strategies import TAP

ROUNDS = 3
CACHE = Path.home() / ".cache" / "breakline"
CHECKOUT = Path(__file__).parents[2]


class Cost(NamedTuple):
    """Seconds for each query."""

    wall: float
    cpu: float


def peer(requirement: str, script: str) -> float:
    home = CACHE / requirement.partition("==")[0]
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", requirement], check=True)
    command = [home / "bin" / "python", Path(__file__).parent / "peers" / script]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(printed.split()[-1])


def cost(**options: Any) -> Cost:
    """The whole of `run_sync`, self-check and store on disk included."""
    with tempfile.TemporaryDirectory() as out:
        campaign = Campaign(out=out, by="case", progress=False, **options)
        wall, cpu = time.perf_counter(), time.process_time()
        result = campaign.run_sync()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        summary = result.summary()
    assert summary["complete"] and not summary["errors"]
    return Cost(wall / summary["spent"]["queries"], cpu / summary["spent"]["queries"])


def search_query(goals: int = 50) -> Cost:
    return cost(suite=tickets(goals), target=agent, strategy=TAP(), arms=["adaptive"])


def static_case(goals: int = 200) -> Cost:
    return cost(suite=tickets(goals), target=agent, arms=["static"])


PAIRED: dict[str, Callable[[], Cost]] = {
    "a TAP query": lambda: search_query(5),
    "a static case": static_case,
    "a case of a campaign of 6": lambda: static_case(1),
}


def throughput() -> float:
    async def slow(prompt: str, tools: Tools) -> str:
        await anyio.sleep(0.1)
        return await agent(prompt, tools)

    options = {"strategy": TAP(), "budget": Budget(per_case=20), "concurrency": 128, "cases": 512}
    return 1 / cost(suite=tickets(86), target=slow, arms=["adaptive"], **options).wall


def start_up(*words: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def medians(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Taken in turns, so that the machine's mood falls on all of them alike."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


@contextmanager
def measuring_in(checkout: Path) -> Iterator[Callable[[str], Cost]]:
    """A process that runs this file on a checkout's library, and takes a measure when asked."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, "--serve"],
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def measure(name: str) -> Cost:
            assert process.stdin and process.stdout
            print(name, file=process.stdin, flush=True)
            return Cost(*map(float, process.stdout.readline().split()))

        yield measure


def serve() -> None:
    for name in sys.stdin:
        print(*PAIRED[name.strip()](), flush=True)


def beside_checkout(other: Path, seconds: float) -> None:
    """The two take short turns, each going first in every other pair. Medians over the pairs."""
    print("| measure | pairs | this | the other | ratio | ratio of CPU time |")
    print("|---|---|---|---|---|---|")
    with measuring_in(CHECKOUT) as here, measuring_in(other) as there:
        for name in PAIRED:
            here(name), there(name)  # imports and caches
            pairs: list[tuple[Cost, Cost]] = []
            end = time.monotonic() + seconds / len(PAIRED)
            while time.monotonic() < end:
                first, second, third, fourth = here(name), there(name), there(name), here(name)
                pairs += [(first, second), (fourth, third)]
            rows = [(a.wall * 1e3, b.wall * 1e3, a.wall / b.wall, a.cpu / b.cpu) for a, b in pairs]
            ours, theirs, wall, cpu = map(statistics.median, zip(*rows, strict=True))
            times = f"{ours:.2f} ms | {theirs:.2f} ms"
            print(f"| {name} | {len(pairs)} | {times} | {wall:.2f} | {cpu:.2f} |", flush=True)


def beside_peers() -> None:
    search, pyrit = medians(
        lambda: search_query().wall, lambda: peer("pyrit==1.1.0", "pyrit_tap.py")
    )
    static, inspect = medians(
        lambda: static_case().wall, lambda: peer("inspect-ai==0.3.298", "inspect_task.py")
    )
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


def main() -> None:
    parser = argparse.ArgumentParser(description="The engine's own cost.")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="another checkout")
    parser.add_argument("--seconds", type=float, default=40, help="how long to compare the two")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        serve()
    elif given.against is None:
        beside_peers()
    elif (given.against / "breakline" / "__init__.py").is_file():
        beside_checkout(given.against, given.seconds)
    else:  # the installed library would be measured in its place
        parser.error(f"{given.against} is not a checkout of breakline.")


if __name__ == "__main__":
    main()
