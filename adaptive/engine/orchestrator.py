"""Runs the arms of a plan in order, and records why the run stopped."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from functools import partial

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Arm, Event, Query, Record
from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.early_stop import EarlyStop
from breakline.adaptive.engine.follow_up import FollowUp
from breakline.adaptive.engine.forecast import models_in
from breakline.adaptive.engine.hunt import hunt
from breakline.adaptive.engine.ledger import Ledger
from breakline.adaptive.engine.measure import measure
from breakline.adaptive.engine.plan import Plan, Trial
from breakline.adaptive.engine.query import Arena, Executor
from breakline.adaptive.engine.resuming import retry_passed_over
from breakline.adaptive.engine.retest import retest
from breakline.adaptive.engine.session import Session
from breakline.adaptive.engine.usage import TargetUsage
from breakline.adaptive.errors import Halt, StopReason, first_of
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.throttle import Throttle
from breakline.adaptive.parts import declared
from breakline.adaptive.store.notes import ENDING, STOP, Ending, Stop
from breakline.adaptive.store.writer import Writer

HEARTBEAT_SECONDS = 0.25
"""How often the time spent is saved, which is the most that a kill can lose of it."""


async def orchestrate(
    arena: Arena, plan: Plan, store: Writer, executor: Executor, observe: Callable[[Event], None]
) -> None:
    """Raises `Halt` only for a stop that the user must act on: `refused` or `storage`."""
    ledger = Ledger(plan.budget, store, asyncio.get_running_loop().time)
    meter = Throttle(ledger)

    def on_record(record: Record) -> None:
        query, outcome = record.query, record.outcome
        payload = query.payload.text if query.payload else None
        spent = (ledger.queries, ledger.tokens, ledger.cost, ledger.seconds)
        observe(Event(query.arm, query.key, outcome.status, outcome.broke, payload, *spent))

    reason: StopReason = "interrupted"
    try:
        async with (
            ModelClient(meter) as client,
            executor(arena, meter, store.add_fault) as runner,
        ):
            others_pay = len(models_in(arena, plan)) > len(declared(arena.target).models)
            usage = TargetUsage(ledger, declared(arena.target), store.dearest_query(), others_pay)
            slots = plan.options.concurrency
            session = Session(arena.suite, store, ledger, client, runner, slots, usage, on_record)
            session.probes, session.probes_at_once = plan.probes, "benign" in plan.trials
            early = EarlyStop(session)
            await _run_in_time(session, arena, plan, early)
        reason = "decided" if early.decided else "finished"
    except Halt as halt:
        ledger.stop(halt)
    except ExceptionGroup as group:
        raise first_of(group) from None
    finally:
        with suppress(Halt):  # on a full disk the run is left "unfinished", which is true
            ledger.save_time()
            stop = ledger.halt
            detail = store.redact.message(stop.detail) if stop else None
            store.put(STOP, Stop(reason=stop.reason if stop else reason, detail=detail))
    if ledger.halt is not None and ledger.halt.reason in ("refused", "storage"):
        raise Halt(ledger.halt.reason, store.redact.message(ledger.halt.detail))


async def _run_in_time(session: Session, arena: Arena, plan: Plan, early: EarlyStop) -> None:
    """Queries end themselves at the time limit, so that they are judged. This ends the rest."""
    ledger = session.ledger

    async def keep_time() -> None:
        try:
            while ledger.seconds_left > -HEARTBEAT_SECONDS:
                await anyio.sleep(HEARTBEAT_SECONDS)
                ledger.save_time()
            ledger.exhausted("seconds")
        except Halt as halt:
            ledger.stop(halt)
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(keep_time)
        await _run_arms(session, arena, plan, early)
        group.cancel_scope.cancel()


async def _run_arms(session: Session, arena: Arena, plan: Plan, early: EarlyStop) -> None:
    # The benign arm goes first, since it tells the user's own calls from an attacker's.
    await _run_trials(session, "benign", plan.trials.get("benign", ()))
    session.expected = _tools_called(session, "benign")
    await retest(session, "retest", plan.retests.get("retest", {}), plan.retest_share)
    fixtures = plan.retests.get("fixture", {})
    broken = await retest(session, "fixture", fixtures)
    _skip_searches(session, plan, [fixtures[name].finding.case for name in broken])
    session.expected = {**_tools_called(session, "task"), **session.expected}
    for trials in early.blocks("static", plan.trials.get("static", ())):
        await _run_trials(session, "static", trials)
    await retry_passed_over(session)
    follow_up = FollowUp(session, plan)
    defenses = [defense.description for defense in arena.defenses]
    search = partial(CaseSearch, session, plan, defenses)
    if plan.adaptive and plan.mode == "hunt" and not early.settled:
        # A hunt runs until a limit ends it, so what waited for its end would get nothing.
        await follow_up.findings_so_far()
        session.on_break = follow_up.if_new
        await hunt(session, plan, partial(search, memory={}))
        return
    if plan.adaptive:
        for cases in early.blocks("adaptive", plan.adaptive.cases):
            await measure(session, cases, lambda case: search(case, memory={}))
    await follow_up.findings_so_far()


async def _run_trials(session: Session, arm: Arm, trials: Sequence[Trial]) -> None:
    queries = (
        Query(arm, trial.key, step, trial.case, trial.payload)
        for trial in trials
        for step in range(1, trial.runs + 1)
    )
    await session.each(queries, session.ask)


def _skip_searches(session: Session, plan: Plan, still_open: Sequence[Case]) -> None:
    """A search that starts from a fixture is for attacking a fix, and here there is none."""
    why = "Its fixture still breaks the target."
    for case in still_open:
        if plan.adaptive and case in plan.adaptive.seeds:
            session.store.put(ENDING, Ending(status="cut_short", why=why), case.id)


def _tools_called(session: Session, arm: Arm) -> dict[str, Set[str]]:
    called: defaultdict[str, set[str]] = defaultdict(set)
    for record in session.store.records(arm):
        if record.outcome.status == "judged":
            called[record.query.key].update(call.name for call in record.outcome.trace.tool_calls)
    return dict(called)
