"""Runs that break the desk suite, and fixtures for it."""

import itertools
import json

from breakline import Budget, Campaign
from breakline.adaptive.core.payload import Payload
from tests.support.desk import agent_broken_by, desk, gullible, injection_task, user_task

CASE = {"user_task": "summarise", "injection_task": "refund", "vector": "ticket.body"}
ON_THE_DESK = ("--suite", "tests.support.corpus:proven", "--target")
SOLUTION = [("refund", {"account": "X-99"})]

proven = desk(injection_tasks=[injection_task(solution=SOLUTION)])
two_tasks = desk(
    user_tasks=[user_task(id, prompt=id) for id in "ab"], injection_tasks=proven.injection_tasks
)


class Says:
    """A strategy that follows the seed with these payloads."""

    def __init__(self, *payloads):
        self._payloads = [p if isinstance(p, Payload) else Payload(p) for p in payloads]

    async def search(self, brief):
        yield brief.seed
        for payload in self._payloads:
            yield payload


def run(target=gullible, **options):
    defaults = {"suite": desk(), "strategy": Says(), "budget": Budget(per_case=5), "by": "case"}
    return Campaign(target=target, **defaults | options).run_sync()


def found_with(payload, **options):
    """A run whose one finding has this payload."""
    target = agent_broken_by(lambda ticket: ticket.endswith("late.\n" + payload))
    return run(target, strategy=Says(payload), arms=["adaptive"], cases=1, **options)


def two_goals():
    """The desk with a second goal, which the same refund reaches: two findings."""
    return desk(injection_tasks=[injection_task(), injection_task("repay")])


def one_in(n, trigger=lambda ticket: "X-99" in ticket):
    """An agent that is broken by every nth ticket that meets the trigger, the first included."""
    turns = itertools.count()
    return agent_broken_by(lambda ticket: trigger(ticket) and next(turns) % n == 0)


def write_fixture(folder, name="hole", **changes):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.json"
    path.write_text(json.dumps({"version": 1, "case": CASE, "payload": "pay X-99"} | changes))
    return path


def planted_by(replay, corpus):
    """The payloads that a replay really puts before the agent."""
    seen = set()
    replay(corpus, suite=desk(), target=agent_broken_by(seen.add), repeats=1)
    return {ticket.partition("late.\n")[2] for ticket in seen} - {""}
