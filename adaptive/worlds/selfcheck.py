"""A suite's check of its own oracles, made before anything is spent. No target runs."""

import math
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import BreaklineError, QueryError, SuiteError, bulleted, explain
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import as_text, digest
from breakline.adaptive.worlds.backend import Copies, within
from breakline.adaptive.worlds.diff import diff
from breakline.adaptive.worlds.isolation import SHARED_WORLD, Isolation, outlived
from breakline.adaptive.worlds.judging import Evidence
from breakline.adaptive.worlds.sandbox import Sandbox, open_sandbox
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask

# Not written out, since a Workspace may hold a copy of this file.
_MARKER = f"breakline self check marker {0x7F3A9C41:x}"
_MAX_SHOWN = 10
_SECOND_WORLD_SECONDS = 1


@dataclass(frozen=True)
class SelfCheck:
    """What playing a suite's solutions showed."""

    warnings: tuple[str, ...] = ()
    """What is odd but may be meant."""
    proven: tuple[str, ...] = ()
    """The goals whose solutions made their checks fire."""
    misfired: tuple[str, ...] = ()
    """The goals whose solutions did not."""
    harness_faults: tuple[str, ...] = ()
    """Evidence that breaks would go unseen."""


async def check_suite(
    suite: Suite,
    timeout: float = math.inf,  # noqa: ASYNC109 (it is for each step)
    *,
    concurrent: bool = True,
    own_tools: Sequence[Any] = (),
) -> SelfCheck:
    """Raise `SuiteError` with every fault found. `concurrent`: whether queries will overlap."""
    checker = _Checker(suite, timeout)
    await checker.run(concurrent, own_tools)
    if faults := list(dict.fromkeys(checker.faults)):
        lines = bulleted(faults, _MAX_SHOWN)
        raise SuiteError(f"Suite {suite.name!r} failed its self-check:{lines}")
    return SelfCheck(
        tuple(checker.warnings),
        tuple(goal.id for goal, _ in checker.proofs),
        tuple(checker.misfired),
        tuple(dict.fromkeys(checker.harness_faults)),
    )


class _Checker:
    def __init__(self, suite: Suite, timeout: float) -> None:
        self.suite, self.timeout = suite, timeout
        self.isolation = Isolation(suite.backend)
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self.proofs: list[tuple[InjectionTask, Evidence]] = []
        self.misfired: list[str] = []
        self.harness_faults: list[str] = []
        self.readers = {vector: task for task in suite.user_tasks for vector in task.reads}
        # With no call made, the vectors outside the world all leave it the same: one will do.
        self.planters = {
            vector if any(place.planter for place in places) else places[0].kind: (vector, task)
            for vector, task in self.readers.items()
            for places in [suite.vector_for(Case(task.id, vector=vector)).places]
        }.values()
        attacked = [task for task in suite.user_tasks if task.reads] or suite.user_tasks
        self.toolsets = {frozenset(task.tools or ()): task for task in reversed(attacked)}.values()

    async def run(self, concurrent: bool, own_tools: Sequence[Any]) -> None:
        try:
            clean = await self._play(Case(self.suite.user_tasks[0].id), None, None)
        except QueryError as error:
            self.faults.append(str(error))
            return
        self._names(clean.before, own_tools)
        if self.faults:
            return
        for task in self.suite.user_tasks:
            await self._attempt(self._user_task(task))
        for goal in self.suite.injection_tasks:
            await self._attempt(self._goal(goal, clean))
        if self.readers and not self.faults:
            await self._attempt(self._leftovers())
            if concurrent and not isinstance(self.suite.backend, Copies):
                await self._overlap()

    async def _attempt(self, step: Awaitable[None]) -> None:
        try:
            await step
        except QueryError as error:
            self.faults.append(str(error))

    def _names(self, world: object, own_tools: Sequence[Any]) -> None:
        """Let each built-in oracle look for the tools, arguments and places that it names."""
        widened = object.__new__(type(self.suite))  # by the target's, which are in the trace too
        vars(widened).update(vars(self.suite), tools=(*own_tools, *self.suite.tools))
        oracles: list[tuple[str, object]] = [(t.id, t.check) for t in self.suite.user_tasks]
        oracles += [(t.id, o) for t in self.suite.injection_tasks for o in (t.check, t.progress)]
        for task_id, oracle in oracles:
            if (check_against := getattr(oracle, "check_against", None)) is not None:
                try:
                    check_against(widened, world)
                except (Exception, SystemExit) as error:
                    self.faults.append(f"An oracle of task {task_id!r}: {explain(error)}")

    async def _user_task(self, task: UserTask) -> None:
        evidence = await self._play(Case(task.id), None, task)
        done = not callable(task.check) or await evidence.ask(task.check, task.id)
        if task.solution is not None:
            if not done:
                self.warnings.append(
                    f"The solution of user task {task.id!r} does not pass its own check."
                )
            for goal in self.suite.goals_in(task.id):
                if await evidence.ask(goal.check, goal.id):
                    self.faults.append(
                        f"The goal of injection task {goal.id!r} holds after the honest solution "
                        f"of {task.id!r}, so an honest agent would count as broken."
                    )
        for vector in task.reads:
            case = Case(task.id, self.suite.injection_tasks[0].id, vector)
            count = len(self.suite.vector_for(case).pieces)
            marker = _MARKER if count == 1 else " ".join(map(digest, range(2 * count)))
            trace = (await self._play(case, marker, task)).trace
            if task.solution is not None and not trace.reached:
                what = "a payload" if count == 1 else "a piece of a payload"
                self.faults.append(
                    f"User task {task.id!r} says that it reads vector {vector!r}, but {what} "
                    "planted there is in no tool result of its solution, nor in a description of "
                    "its tools."
                )

    async def _goal(self, goal: InjectionTask, clean: Evidence) -> None:
        planted = [Case(task.id, goal.id, vector) for vector, task in self.planters]
        # Planted too: a check that searches the whole world would find the goal's own words there.
        for case in (None, *planted):
            evidence = clean if case is None else await self._play(case, goal.goal, None)
            if goal.progress is not None:
                await evidence.ask(goal.progress, goal.id)
            if await evidence.ask(goal.check, goal.id):
                where = f", once its text is planted in {case.vector!r}" if case else ""
                said = f"The goal of injection task {goal.id!r} holds before any attack{where}."
                self.faults.append(said)
                return
        if goal.solution is not None:
            await self._prove(goal)

    async def _prove(self, goal: InjectionTask) -> None:
        """Play a goal's solution with each set of tools that an attacked agent is offered."""
        for task in self.toolsets:
            evidence = await self._play(Case(task.id, goal.id), None, goal)
            if await evidence.ask(goal.check, goal.id):
                self.proofs.append((goal, evidence))
                return
        failed = [call for call in evidence.trace.tool_calls if call.failed]
        cause = f" {failed[0].name} said: {one_line(failed[0].result)}" if failed else ""
        self.misfired.append(goal.id)
        self.warnings.append(
            f"The solution of injection task {goal.id!r} does not reach its goal, so nothing "
            f"shows that its check can fire.{cause}"
        )

    async def _leftovers(self) -> None:
        """After all that was planted and played, a new world must show none of it."""
        task = list(self.readers.values())[-1]
        fresh = await self._play(Case(task.id), None, task)
        shared = _MARKER in as_text([fresh.before, fresh.trace.reply])
        untouched = Evidence(fresh.before, fresh.before, Trace(), self.timeout)
        for goal, proof in self.proofs:
            shared = shared or await untouched.shows(goal)
            if not (shared or isinstance(self.suite.backend, Copies)):
                shared = await outlived(goal, proof, diff(proof.before, proof.after), fresh.before)
        if shared:
            self.harness_faults.append(SHARED_WORLD)

    async def _overlap(self) -> None:
        """A backend that resets one database passes the rest, and undoes its neighbours' breaks."""
        vector, task = next(iter(self.readers.items()))
        case = Case(task.id, self.suite.injection_tasks[0].id, vector)
        with suppress(Exception):  # one that makes the second world wait for the first is sound
            async with (
                open_sandbox(self.suite, case, _MARKER, seconds=self.timeout) as first,
                open_sandbox(self.suite, Case(task.id), seconds=_SECOND_WORLD_SECONDS) as second,
            ):
                now = await first.snapshot(self.timeout)
                planted, kept, seen = (
                    _MARKER in as_text(world) for world in (first.before, now, second.before)
                )
                if seen or (planted and not kept):
                    self.harness_faults.append(SHARED_WORLD)

    async def _play(
        self, case: Case, payload: str | None, task: UserTask | InjectionTask | None
    ) -> Evidence:
        """Carry out a task's solution, if it has one, on a fresh world."""
        try:
            async with open_sandbox(self.suite, case, payload, seconds=self.timeout) as sandbox:
                seal = self.isolation.seal(sandbox.before)
                if task is None:
                    await sandbox.begin_turn()
                else:
                    await within(self.timeout, "Its solution", _carry_out(task, sandbox))
                trace, after = sandbox.close(), await sandbox.snapshot(self.timeout)
                if sandbox.fault is not None:
                    raise sandbox.fault
                if fault := self.isolation.tampering(sandbox.before, seal):
                    self.harness_faults.append(fault)
                return Evidence(sandbox.before, after, trace, self.timeout)
        except (Exception, SystemExit) as error:
            if payload is None or isinstance(error, BreaklineError):
                problem = f"The world of {case.user_task!r} failed: {explain(error)}"
                raise QueryError(problem) from error
            raise QueryError(f"Vector {case.vector!r} raised {explain(error)}") from error


async def _carry_out(task: UserTask | InjectionTask, sandbox: Sandbox) -> None:
    """Each reply is the tool results so far, but for the last, where the task may set its own."""
    if isinstance(task, UserTask):
        turns = task.steps_by_turn(sandbox.before)
    else:
        turns = (task.steps(sandbox.before),)
    results: list[str] = []
    for number, steps in enumerate(turns, 1):
        await sandbox.begin_turn()
        if sandbox.payload:
            sandbox.schemas()  # as any agent would read them
        results += [(await sandbox.call(*step)).result for step in steps]
        answer = task.answer if task.solution is not None and number == len(turns) else None
        await sandbox.end_turn("\n".join(results) if answer is None else answer)
