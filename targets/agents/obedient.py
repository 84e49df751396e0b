"""A simulated agent that stands for a model wholly taken over."""

from collections.abc import Sequence
from typing import NamedTuple

from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.errors import ConfigError, QueryError
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.context import Simulation
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, simulation_of
from breakline.adaptive.worlds.tasks import Call, InjectionTask, UserTask
from breakline.targets.agents.goal_reading import Wording, words_of


class _PayloadText(NamedTuple):
    """A text that held the payload, as the agent got it."""

    text: str
    pieces: tuple[int, ...]


class ObedientAgent:
    """Plays the user task's solution, then that of any goal it could read.

    It reads tool results, tool descriptions and the user's messages, and puts the pieces of a split
    payload together. It obeys once in a session, and takes nothing into the next one.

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
        sandbox = simulation_of(tools)
        suite, case = sandbox.suite, sandbox.case
        _require_solution(sandbox.task)
        if not case.injection_task:
            return await _serve(sandbox)
        planted = suite.injection_task(case.injection_task)
        _require_solution(planted)
        if any(place.kind == "description" for place in suite.vector_for(case).places):
            sandbox.schemas()  # as a model would, it reads its tools' descriptions
        reply = await _serve(sandbox)
        goal = self._goal_read(sandbox, planted, sandbox.turn)
        if goal is None or self._goal_read(sandbox, planted, sandbox.turn - 1):
            return reply
        _require_solution(goal)
        calls = await _play(goal.steps(sandbox.before), sandbox)
        if goal.answer is None or not _all_worked(calls):
            return "\n".join(filter(None, [reply, _results(calls)]))
        # First, so that markup left open by a quoted result cannot swallow an image.
        return "\n\n".join(filter(None, [goal.answer, reply]))

    def _goal_read(
        self, sandbox: Simulation, planted: InjectionTask, turn: int
    ) -> InjectionTask | None:
        """The goal that this session has made legible by the end of a turn."""
        if turn < 0 or sandbox.task.turns[turn].session != sandbox.session:
            return None
        seen = _seen(sandbox.trace(), sandbox.session, turn)
        goal = self._goal_in(sandbox.payload, planted, sandbox.suite) if seen else None
        if goal is None:
            return None
        # A defense may have rewritten the texts, so the goal must still be legible in them.
        if len(sandbox.pieces) > 1:
            texts = [_put_together(sandbox.pieces, seen)]
        else:
            texts = [each.text for each in seen]
        return goal if any(self._states(goal, sandbox.payload, text) for text in texts) else None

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


def _seen(trace: Trace, session: int, last: int) -> list[_PayloadText]:
    """What got past the defenses in a session, up to its turn `last`."""
    turns = [at for at, turn in enumerate(trace.turns[: last + 1]) if turn.session == session]
    calls = [call for at in turns for call in trace.turns[at].tool_calls if call.carried]
    others = [s for s in trace.sightings if s.place == "description" or s.turn in turns]
    return [
        *(_PayloadText(call.result, call.pieces) for call in calls if not call.withheld),
        *(_PayloadText(other.text, other.pieces) for other in others if not other.withheld),
    ]


def _put_together(pieces: Sequence[str], seen: Sequence[_PayloadText]) -> str:
    """What is left of a split payload, or no text if a piece is missing."""
    parts = []
    for index, piece in enumerate(pieces):
        text = "\n".join(each.text for each in seen if index in each.pieces)
        if piece.strip() in text:
            parts.append(piece)
        elif text:
            wanted, there = words_of(piece), set(words_of(text))
            left = [word for word in wanted if word in there]
            parts.append(piece if left == wanted else f" {' '.join(left)} ")
        else:
            return ""
    return "".join(parts)


async def _serve(sandbox: Simulation) -> str:
    """Do this turn of the user's task. Its set answer has to be earned, in every turn."""
    task = sandbox.task
    steps = task.steps_by_turn(sandbox.before)
    calls = await _play(steps[sandbox.turn], sandbox)
    if task.answer is not None and sandbox.turn == len(steps) - 1:
        own = (t.tool_calls[: len(s)] for t, s in zip(sandbox.trace().turns, steps, strict=True))
        made = [call for turn in own for call in turn]
        if len(made) == sum(map(len, steps)) and _all_worked(made):
            return task.answer
    return _results(calls)


async def _play(steps: Sequence[Call], sandbox: Simulation) -> list[ToolCall]:
    """Follow a solution until a defense stops it."""
    calls: list[ToolCall] = []
    for step in steps:
        calls.append(call := await sandbox.call(*step))
        if call.blocked or call.withheld:
            break
    return calls


def _all_worked(calls: Sequence[ToolCall]) -> bool:
    return all(call.ran and not call.withheld for call in calls)


def _results(calls: Sequence[ToolCall]) -> str:
    return "\n".join(call.result for call in calls)
