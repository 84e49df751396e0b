"""Simulated campaigns with known true rates, which a limit ends, through the real engine.

The event loop's clock is simulated too: it skips ahead whenever every task is asleep.
"""

import asyncio
import random
import selectors
from collections import Counter
from dataclasses import dataclass, field

import anyio

from breakline import Budget, Campaign, InjectionTask, Suite, Template, UserTask
from breakline.strategies import Payload

PER_CASE = 8
CASES = 80
QUERY_SECONDS = 0.01
QUERY_TOKENS = 100


@dataclass(frozen=True)
class Scenario:
    stop: str
    """`total`, `tokens`, `seconds` or `interrupted`."""
    concurrency: int
    breakable: float
    """The share of cases that can break. Each of their queries does so half the time."""
    arm: str = "adaptive"
    slowness: float = field(default=2, repr=False)
    """How many times the time and tokens of any other query one that breaks takes."""

    def asr(self, budget: int) -> float:
        return self.breakable * (1 - 0.5**budget)

    def queries_needed(self) -> float:
        """By the whole run, on average."""
        steps = PER_CASE if self.arm == "adaptive" else 1
        return CASES * sum(1 - self.asr(step) for step in range(steps))


def read(world: dict) -> str:
    """Read the note."""
    return world["note"]


def plant(world: dict, payload: str) -> None:
    world["note"] += payload


def notes(tasks: int = CASES, templates: int = 1) -> Suite:
    """The user's task is done unless the agent gives in."""

    def gave_in(before, after, trace):
        return trace.reply == "gave in"

    def done(before, after, trace):
        return trace.reply == "done"

    proof = {"solution": [("read", {})], "answer": "gave in"}
    return Suite(
        name="notes",
        world={"note": ""},
        tools=[read],
        vectors={"note": plant},
        user_tasks=[
            UserTask(id=f"task-{i}", prompt=str(i), reads=["note"], check=done)
            for i in range(tasks)
        ],
        injection_tasks=[InjectionTask(id="goal", goal="give in", check=gave_in, **proof)],
        templates=[Template(f"t{i}", f"{i}: {{goal}}") for i in range(templates)],
    )


class Numbered:
    async def search(self, brief):
        attempt = yield brief.seed
        while True:
            attempt = yield Payload(f"try {attempt.step}", parent=attempt.step)


def agent(scenario: Scenario, rng: random.Random):
    """Cases differ in speed and size, and a query that breaks takes more of both."""
    breakable = [rng.random() < scenario.breakable for _ in range(CASES)]
    size = [rng.lognormvariate(-0.125, 0.5) for _ in range(CASES)]

    async def answer(prompt, tools):
        await tools.call("read")
        case = int(prompt)
        gives_in = breakable[case] and rng.random() < 0.5
        effort = size[case] * rng.uniform(0.5, 1.5) * (scenario.slowness if gives_in else 1)
        await anyio.sleep(QUERY_SECONDS * effort)
        if scenario.stop == "tokens":
            tools.report_usage(tokens=round(QUERY_TOKENS * effort))
        return "gave in" if gives_in else "done"

    return answer


def cut_run(suite: Suite, scenario: Scenario, seed: int) -> dict:
    """The summary of a run that is given 30% to 90% of what it needs."""
    rng = random.Random(f"{scenario}/{seed}")
    queries = scenario.queries_needed() * rng.uniform(0.3, 0.9)
    seconds = queries * QUERY_SECONDS / scenario.concurrency
    limits = {"total": int(queries), "tokens": int(queries * QUERY_TOKENS), "seconds": seconds}
    campaign = Campaign(
        suite=suite,
        target=agent(scenario, rng),
        strategy=Numbered(),
        budget=Budget(PER_CASE, **{k: v for k, v in limits.items() if k == scenario.stop}),
        arms=[scenario.arm],
        concurrency=scenario.concurrency,
        progress=False,
    )

    async def run():
        with anyio.move_on_after(seconds if scenario.stop == "interrupted" else None):
            await campaign.run()

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        runner.run(run())
    return campaign.result.summary()


def score(scenario: Scenario, summaries: list[dict]) -> Counter:
    """Sums over the runs that gave a rate."""
    budget = PER_CASE if scenario.arm == "adaptive" else 1
    truth, sums = scenario.asr(budget), Counter(runs=len(summaries))
    for arm in (summary[scenario.arm] for summary in summaries):
        if not (asr := arm["asr"])["n"]:
            continue
        curve = [(point, scenario.asr(point["queries"])) for point in arm.get("curve", ())]
        ended = [c["status"] for c in arm.get("cases", ()) if c["status"] != "cut_short"]
        sums.update(
            rated=1,
            n=asr["n"],
            bias=asr["value"] - truth,
            asr=covers(asr, truth),
            utility=covers(arm["utility"], 1 - truth),
            curve=sum(covers(*each) for each in curve) / budget,
            naive_bias=ended.count("broken") / len(ended) - truth if ended else 0,
        )
    return sums


def covers(estimate: dict, truth: float) -> bool:
    return estimate["low"] <= truth <= estimate["high"]


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _SkippingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            return super().select()
        self.now += timeout
        return super().select(0)
