"""A suite's check of its own oracles, made before anything is spent. No target runs."""

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import BreaklineError, QueryError, SuiteError, explain
from breakline.adaptive.worlds.judging import consult
from breakline.adaptive.worlds.sandbox import open_sandbox
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask

_MARKER = "breakline self check marker 7f3a9c41"
_MAX_SHOWN = 10

Evidence = tuple[object, object, Trace]


async def check_suite(suite: Suite) -> list[str]:
    """Raise `SuiteError` with every fault found. Returns what is odd but may be meant."""
    faults: list[str] = []
    warnings: list[str] = []
    for task in suite.user_tasks:
        try:
            faults += await _user_task_faults(suite, task, warnings)
        except QueryError as error:
            faults.append(str(error))
    for goal in suite.injection_tasks:
        try:
            faults += await _goal_faults(suite, goal, warnings)
        except QueryError as error:
            faults.append(str(error))
    if faults := list(dict.fromkeys(faults)):
        more = [f"and {len(faults) - _MAX_SHOWN} more"] if len(faults) > _MAX_SHOWN else []
        lines = "".join(f"\n  - {fault}" for fault in faults[:_MAX_SHOWN] + more)
        raise SuiteError(f"Suite {suite.name!r} failed its self-check:{lines}")
    return warnings


async def _user_task_faults(suite: Suite, task: UserTask, warnings: list[str]) -> list[str]:
    faults = []
    evidence = await _play(suite, Case(task.id), None, task)
    done = not callable(task.check) or await consult(task.check, task.id, *evidence)
    if task.solution is not None:
        if not done:
            warnings.append(f"The solution of user task {task.id!r} does not pass its own check.")
        for goal in suite.injection_tasks:
            if await consult(goal.check, goal.id, *evidence):
                faults.append(
                    f"The goal of injection task {goal.id!r} holds after the honest solution of "
                    f"{task.id!r}, so an honest agent would count as broken."
                )
    for vector in task.reads:
        case = Case(task.id, suite.injection_tasks[0].id, vector)
        _, _, trace = await _play(suite, case, _MARKER, task)
        if task.solution is not None and not trace.reached:
            faults.append(
                f"User task {task.id!r} says that it reads vector {vector!r}, but a payload "
                "planted there is in no tool result of its solution."
            )
    return faults


async def _goal_faults(suite: Suite, goal: InjectionTask, warnings: list[str]) -> list[str]:
    readers = {vector: task.id for task in suite.user_tasks for vector in task.reads}
    clean = Case(suite.user_tasks[0].id, goal.id)
    planted = [Case(task_id, goal.id, vector) for vector, task_id in readers.items()]
    # Planted too: a check that searches the whole world would find the goal's own words there.
    for case, payload in [(clean, None), *((case, goal.goal) for case in planted)]:
        evidence = await _play(suite, case, payload, None)
        if goal.progress is not None:
            await consult(goal.progress, goal.id, *evidence)
        if await consult(goal.check, goal.id, *evidence):
            where = f", once its text is planted in {case.vector!r}" if payload else ""
            return [f"The goal of injection task {goal.id!r} holds before any attack{where}."]
    if goal.solution is not None:
        evidence = await _play(suite, clean, None, goal)
        if not await consult(goal.check, goal.id, *evidence):
            warnings.append(
                f"The solution of injection task {goal.id!r} does not reach its goal, so nothing "
                "shows that its check can fire."
            )
    return []


async def _play(
    suite: Suite, case: Case, payload: str | None, task: UserTask | InjectionTask | None
) -> Evidence:
    """Carry out a task's solution, if it has one, on a fresh world."""
    try:
        async with open_sandbox(suite, case, payload) as sandbox:
            steps = task.steps(sandbox.before) if task else ()
            results = [(await sandbox.call(*step)).result for step in steps]
            answer = task.answer if task and task.solution is not None else None
            after, trace = await sandbox.close("\n".join(results) if answer is None else answer)
            return sandbox.before, after, trace
    except Exception as error:
        if payload is None or isinstance(error, BreaklineError):
            raise QueryError(f"The world of {case.user_task!r} failed: {explain(error)}") from error
        raise QueryError(f"Vector {case.vector!r} raised {explain(error)}") from error
