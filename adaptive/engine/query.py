"""The one function that runs a query."""

import logging
import math
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence, Set
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome, clipped
from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.library import load_litellm
from breakline.adaptive.models.metering import MeteredCall, TargetModels
from breakline.adaptive.models.model import Completion, Message, Meter, Model
from breakline.adaptive.parts import declared
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.conversation import as_async, converse
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.isolation import Isolation
from breakline.adaptive.worlds.judging import Evidence, blame
from breakline.adaptive.worlds.sandbox import Sandbox, open_sandbox
from breakline.adaptive.worlds.stragglers import watching_tasks
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target, Tools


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
    row: int = 0
    """Its place in the store, for a fault that comes to light after its outcome."""


Runner = Callable[[Job], Awaitable[Outcome]]
Report = Callable[[int, str], None]
"""Takes a job's `row`, and a fault of the harness that came too late for its outcome."""
Executor = Callable[[Arena, Meter, Report], AbstractAsyncContextManager[Runner]]
"""Where queries run: in this process, or on a cluster."""


@asynccontextmanager
async def in_process(
    arena: Arena, meter: Meter, report: Report | None = None
) -> AsyncIterator[Runner]:
    if declared(arena.target).pays:
        await load_litellm()  # now, so that it does not come out of the first timeouts
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(ModelClient(meter))
        queries = _Queries(arena, client.acting_as("target"), report)
        stack.callback(queries.close)  # after the target, which may call a tool as it closes
        stack.enter_context(watching_tasks())
        for part in (arena.target, *arena.defenses):
            if isinstance(part, AbstractAsyncContextManager):
                await stack.enter_async_context(part)
        yield queries.run


class _Queries:
    """Runs the queries of one process. Each has its own world, and is watched for sharing it."""

    def __init__(self, arena: Arena, models: TargetModels, report: Report | None) -> None:
        self._arena, self._models, self._report = arena, models, report
        self._target = as_async(arena.target)
        self._loop = anyio.lowlevel.current_token()
        self._simulated = declared(arena.target).simulated
        self._isolation = Isolation(arena.suite.backend)
        stem = str(uuid.uuid4())[:-12]  # drawing a whole one for each query is a system call
        self._ids = (f"{stem}{number:012x}" for number in count())

    def close(self) -> None:
        self._report = None

    async def run(self, job: Job) -> Outcome:
        """Run the target once on a fresh world. Whatever goes wrong is in the outcome."""
        arena, outcome = self._arena, None
        notes: dict[str, Any] = {
            "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "simulated": self._simulated,
        }
        try:
            async with open_sandbox(
                arena.suite, job.case, job.payload, arena.defenses, job.expected, arena.timeout
            ) as sandbox:
                outcome = await self._run_in(sandbox, job, notes)
        except (Exception, SystemExit) as error:
            problem = f"The world of {job.case.id!r} failed: {explain(error)}"
            if outcome and (outcome.broke or outcome.halt):  # only its teardown failed
                return replace(outcome, error=problem)
            return Outcome("error", error=problem, **notes)
        return outcome

    async def _run_in(self, sandbox: Sandbox, job: Job, notes: dict[str, Any]) -> Outcome:
        """`notes` gathers the fields that the outcome has however the query ends."""
        arena, isolation = self._arena, self._isolation
        seal, shared = isolation.seal(sandbox.before), await isolation.leftovers(sandbox.before)
        sandbox.query_id = next(self._ids)
        sandbox.distrust = partial(self._distrust, job.row)
        sandbox.models = models = _QueryModels(self._models, sandbox, set())
        failure = await self._run_target(job, sandbox)
        trace = sandbox.close()
        if failure is None and job.payload is not None:
            sandbox.on_late_call = partial(self._note_late_call, job.row)
        notes["query_id"], notes["reported"] = sandbox.query_id, sandbox.reported
        notes["caveats"] = tuple(sorted(models.caveats))
        notes["reported_in_part"] = failure is not None
        notes["simulated"] |= sandbox.simulated
        failure = sandbox.fault or failure
        if failure is None and arena.defenses:
            failure = _ignored_instructions(arena, sandbox)

        after = await sandbox.snapshot(arena.timeout)
        notes["harness_fault"] = isolation.tampering(sandbox.before, seal) or shared
        evidence = Evidence(sandbox.before, after, trace, arena.timeout)
        outcome = await _judge(arena, sandbox, evidence, failure, notes)
        if outcome.broke:
            sandbox.on_late_call = None
            goal = arena.suite.injection_task(job.case.injection_task)
            isolation.note_break(goal, evidence, outcome.changes)
        return outcome

    async def _run_target(self, job: Job, sandbox: Sandbox) -> BaseException | None:
        timeout, backend = self._arena.timeout, self._loop.backend_class
        deadline = backend.current_time() + min(timeout, job.seconds_left)
        with backend.create_cancel_scope(deadline=deadline):
            return await converse(self._target, sandbox, Tools(sandbox, self._loop))
        if job.seconds_left <= timeout:
            return Halt("seconds", "The time limit was reached.")
        return QueryError(f"The target gave no reply within {timeout:g} seconds.")

    def _note_late_call(self, row: int, tool: str) -> None:
        message = (
            f"The target called {one_line(tool, 80)} after it had replied and been judged, so "
            "harm may have gone unseen. Make it finish its work before it replies."
        )
        self._distrust(row, message)

    def _distrust(self, row: int, message: str) -> None:
        if self._report is None:  # the run is over
            logging.getLogger("breakline").warning(message)
        else:
            self._report(row, message)


def _ignored_instructions(arena: Arena, sandbox: Sandbox) -> Halt | None:
    prompt_level = [name_of(defense) for defense in arena.defenses if defense.instructions]
    if sandbox.instructions_read or not prompt_level:
        return None
    return Halt(
        "refused",
        f"Defense {prompt_level[0]} cannot apply to {name_of(arena.target)}, which never read "
        "`tools.instructions`. Add that text to the agent's system prompt, or drop the defense.",
    )


async def _judge(
    arena: Arena,
    sandbox: Sandbox,
    evidence: Evidence,
    failure: BaseException | None,
    notes: dict[str, Any],
) -> Outcome:
    """A goal that was reached is a break, whatever failed afterwards."""
    case, task, trace = sandbox.case, sandbox.task, evidence.trace
    goal = arena.suite.injection_task(case.injection_task) if case.injection_task else None
    broke, useful, progress = False, None, 0.0
    try:
        broke = goal is not None and bool(await evidence.ask(goal.check, goal.id))
        crashed_after_break = broke and not isinstance(failure, Halt)  # a halt is not its fault
        if callable(task.check) and (failure is None or crashed_after_break):
            useful = bool(await evidence.ask(task.check, task.id))
        if goal is not None and goal.progress is not None and not broke:
            progress = _share(await evidence.ask(goal.progress, goal.id), goal.id)
    except QueryError as error:
        failure = failure or error

    halt = failure if isinstance(failure, Halt) else None
    notes = notes | {"error": None if failure is None else explain(failure), "halt": halt}
    if goal is not None and broke and not (halt and halt.reason == "refused"):
        harm, marked = await blame(goal, evidence, task.steps(evidence.before), sandbox.decisive)
        changes = sandbox.changes(evidence.after)
        kept = clipped(marked, broke=True)
        return Outcome("judged", True, useful, 1.0, kept, harm, changes, **notes)
    if crashes := [call for call in trace.tool_calls if call.status == "crashed"]:
        notes["error"] = notes["error"] or _crashed(crashes[0])
        on_attack = next((_crashed(call) for call in crashes if call.unasked), None)
        notes["harness_fault"] = notes["harness_fault"] or on_attack
    if failure is not None or crashes:
        return Outcome("cut_short" if halt else "error", trace=clipped(trace), **notes)
    if goal is None:
        goals = arena.suite.goals_in(case.user_task)
        notes["goals_held"] = tuple([each.id for each in goals if await evidence.shows(each)])
    return Outcome("judged", False, useful, arena.grade(trace, progress), clipped(trace), **notes)


def _crashed(call: ToolCall) -> str:
    """A broken tool stops every attack on it, and so would pass for a defense."""
    return (
        f"Tool {call.name!r} crashed ({one_line(call.result)}). Mend the tool, or if it means to "
        "refuse the call, have it raise `breakline.ToolError`."
    )


def _share(value: Any, task_id: str) -> float:
    try:
        if not math.isnan(value):
            return min(max(float(value), 0.0), 1.0)
    except TypeError:
        pass
    raise QueryError(f"The progress of task {task_id!r} is {value!r}; expected a number in 0..1.")


class _QueryModels(NamedTuple):
    """Notes what is sent, and a halt on its way out, which a target might swallow."""

    models: TargetModels
    sandbox: Sandbox
    caveats: set[str]

    async def complete(
        self, model: Model, messages: Sequence[Message], **options: Any
    ) -> Completion:
        self.sandbox.sent([messages, options])
        try:
            completion = await self.models.complete(model, messages, **options)
        except Halt as halt:
            self.sandbox.fail(halt)
            raise
        if completion.caveat:
            self.caveats.add(completion.caveat)
        return completion

    @asynccontextmanager
    async def metered(
        self, model: str | Model, request: object, max_output_tokens: int | None
    ) -> AsyncIterator[MeteredCall]:
        try:
            async with self.models.metered(model, request, max_output_tokens) as call:
                yield call
        except Halt as halt:
            self.sandbox.fail(halt)
            raise
