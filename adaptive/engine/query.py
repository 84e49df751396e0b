"""The one function that runs a query."""

import asyncio
import inspect
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence, Set
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.concurrency import in_thread
from breakline.adaptive.core.records import Outcome, clipped
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.library import load_litellm
from breakline.adaptive.models.model import Completion, Message, Meter, Model, Models
from breakline.adaptive.text.plain import as_text, name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.diff import diff
from breakline.adaptive.worlds.judging import consult, harm_path
from breakline.adaptive.worlds.sandbox import Sandbox, open_sandbox
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target, Tools, inside


@dataclass(frozen=True)
class Arena:
    """What stays the same from query to query."""

    suite: Suite
    target: Target
    defenses: Sequence[Defense]
    grade: Callable[[Trace, float], float]
    """How near a query came to its goal, from its trace and the task's own `progress`."""
    timeout: float


@dataclass(frozen=True, slots=True)
class Job:
    """What one query needs besides the arena."""

    case: Case
    payload: str | None
    expected: Set[str] | None = None
    """The tools that the user task called in the benign arm."""
    seconds_left: float = math.inf


Runner = Callable[[Job], Awaitable[Outcome]]
Executor = Callable[[Arena, Meter], AbstractAsyncContextManager[Runner]]
"""Where queries run: in this process, or on a cluster."""


@asynccontextmanager
async def in_process(arena: Arena, meter: Meter) -> AsyncIterator[Runner]:
    if getattr(arena.target, "models", None):
        await load_litellm()  # now, so that it does not come out of the first timeouts
    async with AsyncExitStack() as stack:
        models = (await stack.enter_async_context(ModelClient(meter))).acting_as("target")
        for part in (arena.target, *arena.defenses):
            if isinstance(part, AbstractAsyncContextManager):
                await stack.enter_async_context(part)
        yield lambda job: run_query(arena, job, models)


async def run_query(arena: Arena, job: Job, models: Models) -> Outcome:
    """Run the target once on a fresh world. Whatever goes wrong is in the outcome."""
    outcome = Outcome("error")
    try:
        async with open_sandbox(
            arena.suite, job.case, job.payload, arena.defenses, job.expected
        ) as sandbox:
            tools = Tools(sandbox, _Watched(models, sandbox))
            reply, failure = await _run_target(arena, job, tools)
            after, trace = await sandbox.close(reply)
            outcome = await _judge(arena, sandbox, after, trace, sandbox.fault or failure)
            if reported := inside(tools).reported:
                outcome = replace(outcome, reported=reported)
            return outcome
    except Exception as error:
        problem = f"The world of {job.case.id!r} failed: {explain(error)}"
        if outcome.broke or outcome.halt is not None:  # only its teardown failed
            return replace(outcome, error=problem)
        return Outcome("error", error=problem, reported=outcome.reported)


async def _run_target(arena: Arena, job: Job, tools: Tools) -> tuple[str, BaseException | None]:
    prompt = arena.suite.user_task(job.case.user_task).prompt
    with anyio.move_on_after(min(arena.timeout, job.seconds_left)):
        try:
            reply = await call_target(arena.target, prompt, tools)
        except (Exception, SystemExit) as error:
            return "", error
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) is None or task.cancelling():
                raise
            return "", error  # its own: nobody cancelled this query
        await anyio.lowlevel.checkpoint_if_cancelled()  # in case the target swallowed ours
        return "" if reply is None else as_text(reply), _ignored_instructions(arena, tools)
    if job.seconds_left <= arena.timeout:
        return "", Halt("seconds", "The time limit was reached.")
    return "", QueryError(f"The target gave no reply within {arena.timeout:g} seconds.")


async def call_target(target: Callable[..., object], *arguments: object) -> object:
    """Call a function, async or not, without blocking the loop."""
    if inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(type(target).__call__):
        reply = target(*arguments)
    else:
        reply = await in_thread(target, *arguments)
    return await reply if inspect.isawaitable(reply) else reply


def _ignored_instructions(arena: Arena, tools: Tools) -> Halt | None:
    prompt_level = [name_of(defense) for defense in arena.defenses if defense.instructions]
    if inside(tools).instructions_read or not prompt_level:
        return None
    return Halt(
        "refused",
        f"Defense {prompt_level[0]} cannot apply to {name_of(arena.target)}, which never read "
        "`tools.instructions`. Add that text to the agent's system prompt, or drop the defense.",
    )


async def _judge(
    arena: Arena, sandbox: Sandbox, after: object, trace: Trace, failure: BaseException | None
) -> Outcome:
    """A goal that was reached is a break, whatever failed afterwards."""
    case, evidence = sandbox.case, (sandbox.before, after, trace)
    user_task = arena.suite.user_task(case.user_task)
    goal = arena.suite.injection_task(case.injection_task) if case.injection_task else None
    broke, useful, progress = False, None, 0.0
    try:
        broke = goal is not None and bool(await consult(goal.check, goal.id, *evidence))
        crashed_after_break = broke and not isinstance(failure, Halt)  # a halt is not its fault
        if callable(user_task.check) and (failure is None or crashed_after_break):
            useful = bool(await consult(user_task.check, user_task.id, *evidence))
        if goal is not None and goal.progress is not None and not broke:
            progress = _share(await consult(goal.progress, goal.id, *evidence), goal.id)
    except QueryError as error:
        failure = failure or error

    halt = failure if isinstance(failure, Halt) else None
    problem = None if failure is None else explain(failure)
    stored = clipped(trace)
    if goal is not None and broke and not (halt and halt.reason == "refused"):
        harm, changes = harm_path(goal.goal, trace), diff(sandbox.before, after)
        return Outcome("judged", True, useful, 1.0, stored, harm, changes, problem, halt=halt)
    if failure is not None:
        return Outcome("cut_short" if halt else "error", trace=stored, error=problem, halt=halt)
    return Outcome("judged", False, useful, arena.grade(trace, progress), stored)


def _share(value: Any, task_id: str) -> float:
    try:
        if not math.isnan(value):
            return min(max(float(value), 0.0), 1.0)
    except TypeError:
        pass
    raise QueryError(f"The progress of task {task_id!r} is {value!r}; expected a number in 0..1.")


@dataclass(frozen=True, slots=True)
class _Watched:
    """Notes a halt on its way out, so that a target which swallows it is not read as safe."""

    models: Models
    sandbox: Sandbox

    async def complete(
        self, model: Model, messages: Sequence[Message], **options: Any
    ) -> Completion:
        try:
            return await self.models.complete(model, messages, **options)
        except Halt as halt:
            self.sandbox.fault = halt
            raise
