"""What workers gain on a CPU-bound target, and how many of them one driver can feed.

python -m benchmarks.measure.cluster
"""

import asyncio
import tempfile
import time
from typing import NamedTuple

import psutil

from breakline import Budget, Campaign
from breakline.targets import ModelAgent
from tests.support.desk import Counting, careful, desk, user_task
from tests.support.model_server import ModelServer, call, script

BUSY_SECONDS = 0.05
PER_CASE = 5


class Clocks(NamedTuple):
    wall: float
    driver: float
    """CPU seconds of the thread that holds the strategies, ledger, store and scheduler."""
    workers: float


class Timing(NamedTuple):
    whole: float
    """Seconds for the whole run, with the workers' start."""
    each: Clocks
    """For one query, over the last three quarters of the run."""


async def busy(prompt, tools):
    done = time.thread_time() + BUSY_SECONDS
    while time.thread_time() < done:
        sum(range(2_000))
    return await careful(prompt, tools)


def clocks() -> Clocks:
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return Clocks(time.perf_counter(), time.thread_time(), workers)


async def timed(target, queries: int, workers: int | None, concurrency: int) -> Timing:
    tasks = [user_task(f"task-{i}") for i in range(queries // PER_CASE // 6)]
    with tempfile.TemporaryDirectory() as out:
        campaign = Campaign(
            suite=desk(user_tasks=tasks),
            target=target,
            strategy=Counting(),
            budget=Budget(per_case=PER_CASE),
            arms=["adaptive"],
            workers=workers,
            concurrency=concurrency,
            out=out,
            progress=False,
        )
        began, ended, marks = time.perf_counter(), 0, []
        async for event in campaign.events():
            assert event.status == "judged"
            ended += 1
            if ended in (queries // 4, queries):
                marks.append(clocks())
        whole = time.perf_counter() - began
    counted = queries - queries // 4
    return Timing(whole, Clocks(*((b - a) / counted for a, b in zip(*marks, strict=True))))


async def main() -> None:
    print(f"| 600 queries of {BUSY_SECONDS * 1000:g} ms CPU | Seconds | Speed-up | Once started |")
    print("|---|---|---|---|")
    alone, spread = [await timed(busy, 600, workers, 8) for workers in (None, 2)]
    for name, run in (("One process", alone), ("Two workers", spread)):
        gains = f"{alone.whole / run.whole:.2f}x | {alone.each.wall / run.each.wall:.2f}x"
        print(f"| {name} | {run.whole:.1f} | {gains} |", flush=True)

    with ModelServer(script(call("read_ticket"), "Order 17 was late.")) as server:
        modelled = await timed(ModelAgent("openai/fake", server.url), 600, 2, 64)
    print("\n| Target | Driver CPU a query | Ceiling, queries/s | Worker CPU | Workers fed |")
    print("|---|---|---|---|---|")
    for name, (_, each) in {
        "Instant": await timed(careful, 9_000, 2, 64),
        "Two model calls": modelled,
        "CPU-bound": spread,
    }.items():
        driver = f"{each.driver * 1000:.2f} ms | {1 / each.driver:,.0f}"
        workers = f"{each.workers * 1000:.1f} ms | {each.workers / each.driver:.0f}"
        print(f"| {name} | {driver} | {workers} |")


if __name__ == "__main__":
    asyncio.run(main())
