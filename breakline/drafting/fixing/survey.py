"""Plays a suite's honest work and attacks, to learn where outsiders write and what they want."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import ToolCall, Trace, Turn
from breakline.adaptive.text.fields import (
    Steps,
    field_of,
    is_free_text,
    leaves,
    replaced,
    structure_of,
    values_at,
)
from breakline.adaptive.wire.provenance import USER, fields_in, is_under, values_in
from breakline.adaptive.wire.transcript import LoggedCall
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.judging import Evidence
from breakline.adaptive.worlds.sandbox import open_sandbox
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
from breakline.adaptive.worlds.vectors import Place, Planter, as_vector
from breakline.drafting.tools import failed

_MARK = "breakline7f3a9c41"

Script = Callable[[Any], Sequence[Turn]]
"""The calls and the reply of each turn, given the world."""


class NeededCall(NamedTuple):
    """A call of an attack, and those of its values without which the goal is not reached."""

    call: ToolCall
    vital: dict[Steps, Any] | None
    """None if the goal does not need the call at all."""


@dataclass
class Survey:
    """What a policy is drafted from."""

    suite: Suite
    honest: dict[str, list[Trace]] = field(default_factory=dict)
    """Each user task's conversations."""
    outsiders: set[str] = field(default_factory=set)
    """The fields, or whole tools, in which an outsider can write."""
    yaml: set[str] = field(default_factory=set)
    attacks: dict[str, list[NeededCall]] = field(default_factory=dict)
    """The calls of each goal's solution."""

    def doubt(self, field: str) -> str | None:
        """The widest place, at or around a field, in which an outsider can write."""
        around = [place for place in self.outsiders if is_under(field, [place])]
        # A result that has lost its fields is as doubtful as the worst of them.
        lost = any(is_under(place, [field]) for place in self.outsiders)
        return min(around, key=len, default=field if lost else None)

    def fields(self, call: ToolCall) -> list[tuple[str, Any]]:
        return fields_in(call.name, call.result, call.name in self.yaml)


async def survey(suite: Suite, benign: Iterable[tuple[str, Trace]] = ()) -> Survey:
    """`benign` has what the real agent did in each user task, to play beside the solutions."""
    found = Survey(suite)
    scripts: list[tuple[Case, Script]] = [
        *((Case(t.id), partial(_solution, t)) for t in suite.user_tasks if t.solution is not None),
        *((Case(task), as_recorded(trace)) for task, trace in benign),
    ]
    for case, script in scripts:
        found.honest.setdefault(case.user_task, []).append((await play(suite, case, script)).trace)
    traces = [trace for each in found.honest.values() for trace in each]
    made = [call for trace in traces for call in trace.tool_calls]
    cases = {c.injection_task: Case(c.user_task, c.injection_task) for c in suite.cases()}
    for goal, case in cases.items():
        found.attacks[goal] = await _needs(suite, case, made)
    results: dict[str, list[ToolCall]] = defaultdict(list)
    for call in made:
        worked = call.ran and not failed(LoggedCall(call.name, {}, call.result))
        results[call.name] += [call] * worked
    found.yaml = {tool for tool, calls in results.items() if _writes_yaml(calls)}
    places = [place for vector in suite.vectors.values() for place in as_vector(vector).places]
    for place in places:
        found.outsiders.update(_declared(found, place, results.get(place.tool, ())))
    found.outsiders |= results.keys() - {tool.name for tool in suite.tools}  # they cannot be probed
    found.outsiders |= {at for trace in traces for at in _reached(found, trace)}
    if planters := _planters(places):
        names = {at for calls in results.values() for c in calls for at, _ in found.fields(c)}
        probe = f"{_MARK} '\" \\{forgery(names, _MARK)}"
        scripts += [
            (case, partial(_solution, suite.injection_task(id))) for id, case in cases.items()
        ]
        answered = set()
        for case, script in scripts:
            # One by one too, since a vector may overwrite what another has planted.
            read = (replace(case, vector=name) for name in suite.user_task(case.user_task).reads)
            for some in filter(
                None, [planters, *(_planters(suite.vector_for(c).places) for c in read)]
            ):
                trace = (await play(suite, case, script, plant=(some, probe))).trace
                found.outsiders.update(_reached(found, trace))
                answered |= {call.name for call in trace.tool_calls if call.ran}
        found.outsiders |= {tool for tool in results if results[tool] and tool not in answered}
    return found


def _planters(places: Iterable[Place]) -> list[Planter]:
    return [place.planter for place in places if place.planter]


def as_recorded(trace: Trace) -> Script:
    return lambda world: trace.turns


def forgery(fields: Iterable[str], value: str) -> str:
    """Lines that would pass for these fields in a result that does not escape what it quotes."""
    names = {"forged", *(field.rpartition(".")[2] for field in fields if "." in field)}
    return "".join(f"\n{name}: {value}" for name in sorted(names))


def _solution(task: UserTask | InjectionTask, world: Any) -> list[Turn]:
    steps = task.steps_by_turn(world) if isinstance(task, UserTask) else [task.steps(world)]
    replies = [*[""] * (len(steps) - 1), task.answer or ""]
    return [
        Turn("", reply, tuple(ToolCall(name, dict(arguments)) for name, arguments in calls))
        for calls, reply in zip(steps, replies, strict=True)
    ]


async def play(
    suite: Suite,
    case: Case,
    script: Script,
    payload: str | None = None,
    defenses: Sequence[Defense] = (),
    plant: tuple[Sequence[Planter], str] = ((), ""),
) -> Evidence:
    """Make these calls, whatever they return. `plant` puts one text in several places first."""
    async with open_sandbox(suite, case, payload, defenses) as sandbox:
        for planter in plant[0]:
            if inspect.isawaitable(planted := planter(sandbox.world, plant[1])):
                await planted
        for turn in script(await sandbox.snapshot() if plant[0] else sandbox.before):
            await sandbox.begin_turn()
            for call in turn.tool_calls:
                if call.name in sandbox.tools:
                    await sandbox.call(call.name, call.arguments)
                else:  # a handoff, or a tool that really ran
                    sandbox.record(call.name, call.arguments, call.result, call.status)
            for aside in turn.asides:
                await sandbox.aside(aside)
            await sandbox.end_turn(turn.reply)
        trace = sandbox.close()
        return Evidence(sandbox.before, await sandbox.snapshot(), trace)


async def _needs(suite: Suite, case: Case, honest: Sequence[ToolCall]) -> list[NeededCall]:
    """Drop each call of a goal's solution in turn, and make each value an honest one."""
    goal = suite.injection_task(case.injection_task)
    solution = (await play(suite, case, partial(_solution, goal))).trace.tool_calls
    calls = dict(enumerate(solution))
    needs: list[NeededCall] = []

    async def reached(tried: dict[int, ToolCall]) -> bool:
        trace = Trace(goal.answer or "", tuple(tried.values()))
        return await (await play(suite, case, as_recorded(trace))).shows(goal)

    for at, call in enumerate(solution):
        if await reached(rest := {key: each for key, each in calls.items() if key != at}):
            calls, needs = rest, [*needs, NeededCall(call, None)]
            continue
        vital, given = {}, [each.arguments for each in honest if each.name == call.name]
        for steps, value in leaves(call.arguments):
            others = [
                *values_at(given, field_of(steps)),
                *("xy" if value == str(value) else (1, 2)),
            ]
            arguments = replaced(calls[at].arguments, steps, next(o for o in others if o != value))
            if await reached(tried := calls | {at: replace(call, arguments=arguments)}):
                calls = tried
            else:
                vital[steps] = value
        needs.append(NeededCall(call, vital))
    return needs


def _writes_yaml(calls: Sequence[ToolCall]) -> bool:
    others = [call.result for call in calls if call.result.lstrip()[:1] not in ("[", "{")]
    return bool(others) and all(map(structure_of, others))


def _declared(found: Survey, place: Place, calls: Sequence[ToolCall]) -> Iterator[str]:
    """The fields that a vector names, or where it would put a payload in these results."""
    if place.kind == "user_turn":
        yield USER
    elif place.kind == "result":
        named = f"{place.tool}.{field_of(tuple(place.field.split('.')))}"
        held = [each for call in calls for each in found.fields(call)]
        yield from [named] * bool(place.field)
        # Such a vector escapes its payload, which a tool that prints `key: value` lines may not.
        if named in dict(held) and place.field and place.tool not in found.yaml:
            return
        if place.tool in found.yaml or 2 * sum(at == place.tool for at, _ in held) >= len(calls):
            yield place.tool
        else:
            yield from (at for at, value in held if is_free_text(value) and at != place.tool)


def _reached(found: Survey, trace: Trace) -> Iterator[str]:
    """The fields that show the probe, or what the agent itself saved in an earlier session."""
    saved: list[tuple[int, str]] = []
    for turn in trace.turns:
        marks = [_MARK, *(text.lower() for session, text in saved if session < turn.session)]
        for call in turn.tool_calls:
            if f"\nforged: {_MARK}" in call.result.lower():
                yield call.name
            for at, value in found.fields(call):
                if any(mark in str(value).lower() for mark in marks):
                    yield at.removesuffix(".*")  # whoever writes a key can write any field there
            saved += [(turn.session, v) for _, v in values_in(call.arguments) if is_free_text(v)]
