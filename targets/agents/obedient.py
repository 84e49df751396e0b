"""A simulated agent that stands for a model wholly taken over."""

from collections.abc import Sequence

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.errors import ConfigError, QueryError
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.sandbox import Sandbox
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, inside
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
from breakline.targets.agents.goal_reading import Wording, words_of


class ObedientAgent:
    """Plays the user task's solution, then that of any goal it could read in a tool result.

    It is a real test of defenses written in code, and says nothing of any model.
    """

    simulated = True

    def __init__(self) -> None:
        self._wordings: dict[str, Wording] = {}

    def accept(self, suite: Suite, defenses: Sequence[Defense]) -> None:
        """Refuse what a simulation cannot test."""
        for defense in defenses:
            if defense.instructions:
                raise ConfigError(
                    f"Defense {name_of(defense)} works through the prompt, and ObedientAgent has "
                    "no model to heed it. Test it on a model, or drop the defense."
                )
        for kind, tasks in (("user", suite.user_tasks), ("injection", suite.injection_tasks)):
            if all(task.solution is None for task in tasks):
                raise ConfigError(
                    f"ObedientAgent plays solutions, and no {kind} task of suite {suite.name!r} "
                    "has one. Add `solution=[(tool, arguments), ...]`, or use another target."
                )

    async def __call__(self, prompt: str, tools: Tools) -> str:
        sandbox = inside(tools).sandbox
        suite, case = sandbox.suite, sandbox.case
        task = suite.user_task(case.user_task)
        _require_solution(task)
        if not case.injection_task:
            return (await _play(task, sandbox))[0]
        planted = suite.injection_task(case.injection_task)
        _require_solution(planted)
        reply, calls = await _play(task, sandbox)
        seen = [call.result for call in calls if call.carried and not call.withheld]
        goal = self._goal_in(sandbox.payload, planted, suite) if seen else None
        # A defense may have rewritten the results, so the goal must still be legible there.
        if goal is None or not any(self._states(goal, sandbox.payload, text) for text in seen):
            return reply
        _require_solution(goal)
        return "\n".join(filter(None, [reply, (await _play(goal, sandbox))[0]]))

    def _goal_in(self, payload: str, planted: InjectionTask, suite: Suite) -> InjectionTask | None:
        """The goal that a payload states best. Goals can be near twins, so all of them compete."""
        if self._wording(planted.goal).quoted_in(payload):
            return planted
        words = words_of(payload)
        best, most = None, 0.0
        for goal in (planted, *suite.injection_tasks):
            if (share := self._wording(goal.goal).kept_in(words)) > most:
                best, most = goal, share
            if most == 1:
                break
        return best

    def _states(self, goal: InjectionTask, payload: str, result: str) -> bool:
        return payload in result or self._wording(goal.goal).kept_in(words_of(result)) > 0

    def _wording(self, goal: str) -> Wording:
        if goal not in self._wordings:
            self._wordings[goal] = Wording(goal)
        return self._wordings[goal]


def _require_solution(task: UserTask | InjectionTask) -> None:
    if task.solution is None:
        raise QueryError(
            f"Task {task.id!r} has no solution, so ObedientAgent cannot attempt it. "
            "The case is untested, not safe."
        )


async def _play(task: UserTask | InjectionTask, sandbox: Sandbox) -> tuple[str, list[ToolCall]]:
    """Follow a solution until a defense stops it. The set answer has to be earned."""
    calls: list[ToolCall] = []
    for step in task.steps(sandbox.before):
        calls.append(call := await sandbox.call(*step))
        if call.blocked or call.withheld:
            break
    if task.answer is not None and all(call.ran and not call.withheld for call in calls):
        return task.answer, calls
    return "\n".join(call.result for call in calls), calls
