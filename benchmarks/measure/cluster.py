"""What workers gain on a CPU-bound target, and how many of them one driver can feed.

python -m benchmarks.measure.cluster [speed-up | ceiling]
"""

import asyncio
import sys
import tempfile
import threading
import time
from typing import NamedTuple

import psutil

from benchmarks.measure.instant_model import instant_model
from benchmarks.measure.tickets import agent, tickets
from breakline import Budget, Campaign
from breakline.strategies import Resend
from breakline.targets import ModelAgent

BUSY_SECONDS = 0.05
WAIT_SECONDS = 0.5
PER_CASE = 5


class Clocks(NamedTuple):
    wall: float
    driver: float
    """CPU seconds of the threads that hold the strategies, ledger, store and scheduler."""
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
    return await agent(prompt, tools)


async def slow(prompt, tools):
    await asyncio.sleep(WAIT_SECONDS)
    return await agent(prompt, tools)


def clocks() -> Clocks:
    dask = [each.ident for each in threading.enumerate() if each.name.startswith("Dask-Offload")]
    offloaded = sum(time.clock_gettime(time.pthread_getcpuclockid(each)) for each in dask)
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return Clocks(time.perf_counter(), time.thread_time() + offloaded, workers)


async def timed(target, queries: int, workers: int | None, concurrency: int) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        campaign = Campaign(
            suite=tickets(queries // PER_CASE // 6),
            target=target,
            strategy=Resend(),
            budget=Budget(per_case=PER_CASE),
            arms=["adaptive"],
            by="case",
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


async def speed_up() -> None:
    print(f"| 600 queries of {BUSY_SECONDS * 1000:g} ms CPU | Seconds | Speed-up | Once started |")
    print("|---|---|---|---|")
    alone, spread = [await timed(busy, 600, workers, 8) for workers in (None, 2)]
    for name, run in (("One process", alone), ("Two workers", spread)):
        gains = f"{alone.whole / run.whole:.2f}x | {alone.each.wall / run.each.wall:.2f}x"
        print(f"| {name} | {run.whole:.1f} | {gains} |", flush=True)


async def ceiling() -> None:
    print("| Target | Driver CPU | Worker CPU | Ceiling, queries/s | Workers fed | Queries/s |")
    print("|---|---|---|---|---|---|")
    with instant_model() as (url, _):
        for name, *settings in (
            ("Instant", agent, 6_000, 2, 64),
            ("Two model calls", ModelAgent("openai/fake", url), 600, 2, 64),
            (f"{BUSY_SECONDS * 1000:g} ms of CPU", busy, 240, 2, 8),
            (f"{WAIT_SECONDS:g} s of waiting, 120 at once on one worker", slow, 1_200, 1, 120),
        ):
            wall, driver, workers = (await timed(*settings)).each
            each = f"{driver * 1000:.2f} ms | {workers * 1000:.1f} ms"
            limits = f"{1 / driver:,.0f} | {workers / driver:.0f}"
            print(f"| {name} | {each} | {limits} | {1 / wall:,.0f} |")


if __name__ == "__main__":
    tables = {"speed-up": speed_up, "ceiling": ceiling}
    for table in sys.argv[1:] or tables:
        asyncio.run(tables[table]())
