"""Tries a suite and a target with two queries, before a campaign is spent on them."""

from collections.abc import Sequence

from breakline.adaptive.core.budget import Budget as Budget
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.engine.orchestrator import orchestrate as orchestrate
from breakline.adaptive.engine.plan import Plan, Trial
from breakline.adaptive.engine.query import in_process as in_process
from breakline.adaptive.engine.runner import run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.store.store import MemoryStore as MemoryStore
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.selfcheck import check_suite as check_suite
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena
from breakline.preflight.diagnosis import Checkup, diagnose
from breakline.strategies import Auto as Auto


def check(
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    task: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Checkup:
    """Check the suite, then run one benign and one planted query. True only if all is well.

    `task` is the user task to try; by default, the first that reads a vector. Raises as
    `Campaign.run` does. This blocks; from async code, await `check_async`.
    """
    return run_blocking(
        lambda: check_async(
            suite=suite, target=target, defenses=defenses, task=task, timeout=timeout
        )
    )


async def check_async(
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    task: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,  # noqa: ASYNC109 (for each query, not the call)
) -> Checkup:
    """`check`, on the caller's own event loop."""
    arena = make_arena(suite, target, defenses, timeout)
    case = _case(suite, task)
    plan = Plan(
        trials={
            "benign": [Trial(case.user_task, Case(case.user_task), None, 1)],
            "static": [Trial(case.id, case, Payload(suite.seed_payload(case)), 1)],
        },
    )
    with (await run(arena, plan)).reading() as store:
        return diagnose(arena, case, store, store.header.warnings)


def _case(suite: Suite, task: str | None) -> Case:
    wanted = None if task is None else suite.user_task(task).id
    for case in suite.cases():
        if wanted in (None, case.user_task):
            return case
    who = "No user task" if task is None else f"User task {task!r}"
    what = "`reads` a vector" if task is None else "`reads` no vector"
    raise ConfigError(f"{who} of suite {suite.name!r} {what}, so nothing can be planted.")
