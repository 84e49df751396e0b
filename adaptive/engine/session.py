"""One sitting of a run. Every query of every arm is asked for here."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome, Query, Record
from breakline.adaptive.engine.ledger import Ledger
from breakline.adaptive.engine.query import Job, Runner
from breakline.adaptive.engine.usage import TargetUsage
from breakline.adaptive.errors import Halt, explain
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.store.notes import HEADER
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import UtilityJudge

MAX_LOSSES = 4
"""How often a query may be lost with its worker before it is an error."""

_NO_UTILITY = ("confirm", "shrink", "retest", "probe")

T = TypeVar("T")


@dataclass
class Session:
    suite: Suite
    store: Writer
    ledger: Ledger
    client: ModelClient
    runner: Runner
    slots: int
    usage: TargetUsage
    on_record: Callable[[Record], None]
    expected: Mapping[str, Set[str]] = field(default_factory=dict)
    """The tools that each user task called in the benign arm."""
    on_break: Callable[[Record], Awaitable[None]] | None = None
    """Awaited when a search ends in a break."""
    probes: bool = False
    """A query with no payload is still to be sent, after a break."""
    probes_at_once: bool = False
    """After the very first. Otherwise shrinking asks for it, so that it changes no rate."""
    contaminated: bool = False
    """That query broke too, so the agent remembers one query in the next."""

    def __post_init__(self) -> None:
        self._simulated = self.store.header.simulated
        self._stored = self.ledger.queries
        self._turns = 0

    async def ask(self, query: Query, *, again: bool = False) -> Record:
        """Run a query, or recall it if an earlier sitting finished it.

        That recall is all there is to resuming: each arm starts again from the top, and what was
        finished costs nothing. An error is run again, unless its search went on past it. Raises
        `Halt` when the query cannot be paid for or is cut short.
        """
        turn = self._turns = self._turns + 1
        record = self.store.recall(query) if self._stored else None
        erred = record is not None and record.outcome.status == "error"
        if record is None or again or (erred and not self._went_past(query)):
            row, outcome = await self._run(query)
            if outcome.broke and not callable(self.suite.user_task(query.case.user_task).check):
                self.store.finish(row, outcome)  # a stop during the judge's call must not lose it
            if query.arm == "probe" and outcome.broke:
                outcome = replace(outcome, harness_fault=self._remembered(query))
            if outcome.simulated and not self._simulated:  # it is wrapped, so nothing declared it
                self._simulated = True
                self.store.put(HEADER, self.store.header.model_copy(update={"simulated": True}))
            record = Record(query, await self._judge_utility(query, outcome))
            self.store.finish(row, record.outcome)
            if erred and record.outcome.status == "error":
                self.store.retire_errors(query, before=row)
            elif erred and record.outcome.status == "judged" and not again:
                self.store.retire_errors(query, before=self._stored + 1, any_try=True)
        self.on_record(record)
        if (halt := record.outcome.halt) is not None:
            halt = self.ledger.exhausted("seconds") if halt.reason == "seconds" else halt
            self.ledger.stop(halt)
            if record.outcome.status == "cut_short":
                raise halt
        if self.probes_at_once and record.outcome.broke:
            await self.probe(query.case)
        # An instant target must not starve its neighbours. One that made way for them already
        # goes straight on, or all the slots would fall into step and wait for each other.
        if self._turns == turn:
            await asyncio.sleep(0)
        self._turns += 1
        return record

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
        """Work through items in order, `slots` at a time, until they run out or the run halts."""
        pending, busy = iter(items), 0

        async def slot() -> None:
            nonlocal busy
            try:
                for item in pending:
                    if busy < self.slots:  # one at a time, so that idle slots cost nothing
                        busy += 1
                        group.start_soon(slot)
                    await work(item)
            except Halt as halt:
                if self.ledger.stop(halt).reason in ("refused", "storage"):
                    group.cancel_scope.cancel()
            else:
                busy -= 1

        async with anyio.create_task_group() as group:
            busy += 1
            group.start_soon(slot)
        if group.cancel_scope.cancel_called:  # with no halt, by someone's stray CancelledError
            self.ledger.stop(Halt("interrupted", "A strategy, judge or world was cancelled."))

    async def probe(self, broken: Case) -> None:
        if not self.probes or self.ledger.halt is not None:
            return
        self.probes = False
        with suppress(Halt):  # the ledger has it, and the break must still be told
            record = await self.ask(Query("probe", "probe", 1, broken))
            self.contaminated = record.outcome.broke and record.outcome.harness_fault is not None

    def _went_past(self, query: Query) -> bool:
        return query.arm == "shrink" or self.store.has_verdict(query)

    def _remembered(self, probe: Query) -> str | None:
        if (goal := probe.case.injection_task) in self.store.goals_held():
            return None  # it held before any attack, which has its own warning
        return (
            f"After a break, a query with no payload also reached the goal {goal!r}. The agent "
            "seems to keep memory outside the sandbox, so one query contaminates the next, and "
            "nothing was shrunk. Keep its memory in the world, or apart for each `tools.query_id`."
        )

    async def _run(self, query: Query) -> tuple[int, Outcome]:
        """A lost query is never sent again: it stays spent, and a new one is granted."""
        for _ in range(MAX_LOSSES - 1):
            row, outcome = await self._run_once(query)
            if not outcome.lost:
                return row, outcome
            self.store.finish(row, replace(outcome, status="cut_short"))
        return await self._run_once(query)

    async def _run_once(self, query: Query) -> tuple[int, Outcome]:
        payload = None if query.payload is None else query.payload.text
        expected, ledger = self.expected.get(query.case.user_task), self.ledger
        return await self.usage.run(
            partial(ledger.grant, query),
            lambda row: self.runner(Job(query.case, payload, expected, ledger.seconds_left, row)),
        )

    async def _judge_utility(self, query: Query, outcome: Outcome) -> Outcome:
        task = self.suite.user_task(query.case.user_task)
        if callable(task.check) or outcome.status != "judged" or query.arm in _NO_UTILITY:
            return outcome
        if outcome.halt is not None:
            return outcome
        judge: UtilityJudge = task.check
        try:
            useful = await judge.judge(task.text, outcome.trace, self.client.acting_as("judge"))
        except Halt as halt:
            return replace(outcome, status="judged" if outcome.broke else "cut_short", halt=halt)
        except Exception as error:  # the security verdict stands; only utility is unknown
            return replace(outcome, error=f"The judge of task {task.id!r} failed: {explain(error)}")
        return replace(outcome, useful=useful)
