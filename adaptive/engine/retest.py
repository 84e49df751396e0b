"""Re-tests findings, from fixtures or from earlier runs, until each breaks or is ruled out."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm, Query, Record
from breakline.adaptive.engine.plan import SPARE_UNREAD, UNREAD_PER_READ
from breakline.adaptive.engine.session import Session
from breakline.adaptive.results.retests import TASK_RUNS, ExploitRuns, RetestCount, task_verdicts


async def retest(
    session: Session, arm: Arm, retests: Mapping[str, Retest], share: int | None = None
) -> set[str]:
    """Returns the names of those that broke. `share` is the most queries that it may send.

    Each gets one query first. The rest go in rounds, to those nearest to being ruled out. A round
    depends on verdicts alone, and not on their timing, so a resumed run makes the same ones.
    """
    left = sys.maxsize if share is None else share
    tests = {name: _Retesting(session, arm, name, each) for name, each in retests.items()}

    async def ask(query: Query) -> None:
        await tests[query.key].ask(query)

    queries = list(islice((query for t in tests.values() for query in islice(t.round(), 1)), left))
    while queries and session.ledger.halt is None:
        await session.each(queries, ask)
        left -= len(queries)
        queries = list(_next_round(list(tests.values()), left))
    held = (test.counted.retest for test in tests.values() if test.counted.held)
    await _try_tasks(session, list(dict.fromkeys(task for each in held for task in each.tasks)))
    return {name for name, test in tests.items() if test.counted.broke}


class _Retesting:
    def __init__(self, session: Session, arm: Arm, name: str, retest: Retest) -> None:
        self.counted = RetestCount(retest, session.store.header.goals)
        self._session, self._arm, self._name = session, arm, name

    @property
    def over(self) -> bool:
        return self.counted.broke and not self.counted.retest.to_the_end

    @property
    def missing(self) -> int:
        return sum(map(_missing, self.counted.runs.values()))

    async def ask(self, query: Query) -> None:
        """Every exploit's first run is made, so that a steady target always costs the same."""
        if not (self.over and query.step > len(self.counted.runs)):
            self.counted.add(Record(query, (await self._session.ask(query)).outcome))

    def round(self) -> Iterator[Query]:
        """A first run of each exploit or, once they have all had one, what more they need."""
        finding, runs = self.counted.retest.finding, self.counted.runs
        wanted = [
            (place, exploit, each)
            for place, (exploit, each) in enumerate(runs.items())
            if (_missing(each) or not (place or _made(each)))
            and self._session.suite.has(exploit.case)
        ]
        first = [(place, exploit, each) for place, exploit, each in wanted if not _made(each)]
        if self.over or (self.counted.goal_changed and not first):
            return
        for place, exploit, each in first or wanted:
            # Only runs that read the payload count, but it does not go on for ever without them.
            patience = SPARE_UNREAD + UNREAD_PER_READ * each.read - each.unread - each.errors
            payload = Payload(exploit.payload, recipe=finding.recipe)
            for run in range(1 if first else min(_missing(each), patience)):
                step = (_made(each) + run) * len(runs) + place + 1
                yield Query(self._arm, self._name, step, exploit.case, payload)


def _made(runs: ExploitRuns) -> int:
    return runs.read + runs.unread + runs.errors


def _missing(runs: ExploitRuns) -> int:
    return max(0, runs.needed - runs.earlier - runs.read - runs.errors)


def _next_round(tests: Sequence[_Retesting], left: int) -> Iterator[Query]:
    """Each keeps back all that it still needs, so that a small share settles some of them."""
    for test in sorted(
        tests, key=lambda t: (t.counted.retest.finding.status == "fixed", t.missing)
    ):
        if queries := list(islice(test.round(), max(left, 0))):
            yield from queries
            left -= max(test.missing, len(queries))


async def _try_tasks(session: Session, tasks: Sequence[str]) -> None:
    """A fix that stops the agent doing its job is no fix."""

    async def until_done(task: str) -> None:
        for step in range(1, TASK_RUNS + 1):
            if (await session.ask(Query("task", task, step, Case(task)))).outcome.useful:
                return

    store = session.store
    unseen = (t for t in tasks if not any(task_verdicts(store, "benign", t)))
    await session.each((t for t in unseen if not any(task_verdicts(store, "task", t))), until_done)
