"""Runs the findings of earlier runs again, within their share of the budget."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.results.lifecycle import retest_key
from breakline.adaptive.store.carried import KnownFinding


async def retest(session: Session, plan: Plan) -> None:
    """Run each once, then go on with those that held, one after another, to rule them out.

    What runs depends on verdicts alone, and not on their timing, so a resumed run keeps to its
    share.
    """
    left = sys.maxsize if plan.retest_share is None else plan.retest_share
    rounds = {id: list(_queries(id, known)) for id, known in islice(plan.retests.items(), left)}
    left -= len(rounds)
    settled: set[str] = set()

    async def run(queries: tuple[str, Sequence[Query]]) -> None:
        id, each = queries
        for query in each:
            if (await session.ask(query)).outcome.broke:
                settled.add(id)
                return

    await session.each(((id, queries[:1]) for id, queries in rounds.items()), run)
    further = []
    for id in sorted(rounds, key=lambda id: len(rounds[id])):  # the nearest to ruled out first
        if id not in settled:
            further.append((id, rounds[id][1 : 1 + left]))
            left -= len(further[-1][1])
    await session.each(further, run)


def _queries(id: str, known: KnownFinding) -> Iterator[Query]:
    """Its payloads take turns. One that is fixed gets a run of each, to catch a regression."""
    wanted = [1 if known.fixed else max(1, known.needed - clean) for clean in known.clean]
    payloads = [Payload(text, recipe=known.recipe) for text in known.payloads]
    turns = (
        [
            Query("retest", retest_key(id, index), step, known.case, payload)
            for index, payload in enumerate(payloads)
            if step <= wanted[index]
        ]
        for step in range(1, max(wanted) + 1)
    )
    return chain.from_iterable(turns)
