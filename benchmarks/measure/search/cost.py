"""What choosing costs: CPU for each query, and throughput against a 100 ms target."""

import statistics
import time

import anyio

from benchmarks.measure.search.tables import markdown
from benchmarks.measure.tickets import agent, tickets
from breakline import Budget, Campaign
from breakline.strategies import TAP, Auto, Resend
from breakline.targets import Defense, Refusal

SLOTS = 128
ROUNDS = 3


class Withholding(Defense):
    async def screen_result(self, name: str, result: str) -> str | Refusal:
        return Refusal("Withheld.") if name == "read_ticket" else result


async def slow(prompt, tools) -> str:
    await anyio.sleep(0.1)
    return await agent(prompt, tools)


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
    """Choosing is all the CPU that a strategy takes beyond `Resend`, which chooses nothing."""
    extra = []
    for defenses in ([], [Withholding()]):
        instant = {"suite": tickets(10), "target": agent, "defenses": defenses}
        own, bare = (per_query(time.process_time, s, **instant) for s in (strategy, Resend()))
        extra.append(1000 * (own - bare))
    busy = {"suite": tickets(86), "target": slow, "concurrency": SLOTS, "cases": 512}
    return [*extra, 100 * 0.1 / SLOTS / per_query(time.perf_counter, strategy, **busy)]


def main() -> None:
    rows = []
    for kind in (Auto, TAP):
        rounds = [figures(kind()) for _ in range(ROUNDS)]
        plain, filtered, share = map(statistics.median, zip(*rounds, strict=True))
        rows.append([kind.__name__, f"{plain:.2f} ms", f"{filtered:.2f} ms", f"{share:.0f}%"])
    print(markdown(["strategy", "to choose", "behind a filter", "of the physical limit"], rows))


if __name__ == "__main__":
    main()
