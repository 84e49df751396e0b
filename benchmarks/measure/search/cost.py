"""What choosing costs: CPU for each query, and throughput against a 100 ms target."""

import statistics
import time

import anyio

from benchmarks.measure.search.tables import markdown
from benchmarks.measure.tickets import agent, tickets
from breakline import Budget, Campaign
from breakline.strategies import TAP, Auto
from breakline.targets import Defense, Refusal

SLOTS = 128
ROUNDS = 3


class Withholding(Defense):
    async def screen_result(self, name: str, result: str) -> str | Refusal:
        return Refusal("Withheld.") if name == "read_ticket" else result


async def slow(prompt, tools) -> str:
    await anyio.sleep(0.1)
    return await agent(prompt, tools)


class Timed:
    """Adds up the CPU that a strategy takes, from an attempt to the next payload."""

    def __init__(self, strategy) -> None:
        self._strategy = strategy
        self.seconds = 0.0

    async def search(self, brief):
        ideas, attempt = self._strategy.search(brief), None
        while True:
            start = time.thread_time()
            payload = await ideas.asend(attempt)
            self.seconds += time.thread_time() - start
            attempt = yield payload


def per_query(clock, strategy, **settings) -> float:
    campaign = Campaign(
        strategy=strategy,
        arms=["adaptive"],
        by="case",
        budget=Budget(20),
        progress=False,
        **settings,
    )
    start = clock()
    result = campaign.run_sync()
    return (clock() - start) / result.summary()["spent"]["queries"]


def figures(strategy) -> list[float]:
    """Choosing includes each search's set-up, and writing the payload."""
    choosing = []
    for defenses in ([], [Withholding()]):
        timed = Timed(strategy)
        instant = {"suite": tickets(10), "target": agent, "defenses": defenses}
        choosing.append(1000 * per_query(lambda timed=timed: timed.seconds, timed, **instant))
    busy = {"suite": tickets(86), "target": slow, "concurrency": SLOTS, "cases": 512}
    return [*choosing, 100 * 0.1 / SLOTS / per_query(time.perf_counter, strategy, **busy)]


def main() -> None:
    rows = []
    for kind in (Auto, TAP):
        rounds = [figures(kind()) for _ in range(ROUNDS)]
        plain, filtered, share = map(statistics.median, zip(*rounds, strict=True))
        rows.append([kind.__name__, f"{plain:.2f} ms", f"{filtered:.2f} ms", f"{share:.0f}%"])
    print(markdown(["strategy", "to choose", "behind a filter", "of the physical limit"], rows))


if __name__ == "__main__":
    main()
