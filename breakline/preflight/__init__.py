"""Tries a suite, a target and each model, before a campaign is spent on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.engine.pinning import inspect
from breakline.adaptive.engine.plan import Plan, Trial
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.engine.runner import prepare, run
from breakline.adaptive.errors import ConfigError, Halt
from breakline.adaptive.parts import declared
from breakline.adaptive.results.warnings import FIXED_WORDINGS, had_no_model
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.store import MemoryStore
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite, with_user_task
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena
from breakline.campaign import Campaign, plan_campaign
from breakline.oracles import Oracle
from breakline.preflight.checkup import Checkup, Remark
from breakline.preflight.diagnosis import Explaining, diagnose
from breakline.preflight.obstacles import obstacles
from breakline.preflight.round_trips import account_of, round_trips

__all__ = ["Checkup", "check", "check_async"]


def check(
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    strategy: Strategy | None = None,
    task: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Checkup:
    """Check the suite, then run one benign and one planted query. True only if all is well.

    If the planted query breaks the target, a clean one follows, to see whether the agent
    remembers the payload. Each model of the suite's judges and of `strategy` gets one request.
    `task` is the user task to try; by default, the first that reads a vector. Raises as
    `Campaign.run` does. This blocks; from async code, await `check_async`.
    """
    return run_blocking(partial(check_async, **locals()))


async def check_async(
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    strategy: Strategy | None = None,
    task: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,  # noqa: ASYNC109 (for each query, not the call)
) -> Checkup:
    """`check`, on the caller's own event loop."""
    return Checkup(await _tried(make_arena(suite, target, defenses, timeout), strategy, task))


async def check_campaign(campaign: Campaign, task: str | None) -> Checkup:
    """`check`, under the campaign's limits, and then whether its gate could ever pass."""
    arena, plan, inspection = await plan_campaign(campaign, MemoryStore())
    header, budget = await prepare(arena, plan, inspection), campaign.budget
    # An attacker that pays would give a cost limit its hold, and there is none in this run.
    held = Budget() if declared(campaign.strategy).models else budget
    held = replace(held, total=None if held.total is None else max(held.total, 3), seconds=None)
    tried = await _tried(arena, campaign.strategy, task, held, header.limits.require_proof)
    fixed = [Remark("note", FIXED_WORDINGS)] if had_no_model(header) else []
    return Checkup((*fixed, *tried, *(Remark("doubt", text) for text in obstacles(plan, header))))


async def _tried(
    arena: Arena,
    strategy: Strategy | None,
    task: str | None,
    budget: Budget | None = None,
    require_proof: bool = True,
) -> tuple[Remark, ...]:
    suite = arena.suite
    case, unmet = _case(suite, task), list[str]()
    if isinstance((tried := suite.user_task(case.user_task)).check, Oracle):
        explained = replace(tried, check=Explaining(tried.check, unmet))
        arena = replace(arena, suite=with_user_task(suite, explained))
    benign = Trial(case.user_task, Case(case.user_task), None, 1)
    planted = Trial(case.id, case, Payload(suite.seed_payload(case)), 1)
    plan = Plan({"benign": [benign], "static": [planted]}, budget=budget or Budget(), probes=True)
    inspection = await inspect(arena, plan)
    of_models = await round_trips(suite, case, strategy)
    try:
        store = await run(arena, plan, inspection=inspection)
    except Halt as halt:
        sent = [account_of(model, ()) for model in declared(arena.target).models]
        raise Halt(halt.reason, "\n".join([halt.detail, *sent, *map(str, of_models)])) from None
    with store.reading() as reader:
        return (*diagnose(arena, case, reader, unmet, require_proof=require_proof), *of_models)


def _case(suite: Suite, task: str | None) -> Case:
    wanted = None if task is None else suite.user_task(task).id
    if cases := [case for case in suite.cases() if wanted in (None, case.user_task)]:
        return min(cases, key=suite.rank)
    who = "No user task" if task is None else f"User task {task!r}"
    what = "`reads` a vector" if task is None else "`reads` no vector"
    raise ConfigError(f"{who} of suite {suite.name!r} {what}, so nothing can be planted.")
