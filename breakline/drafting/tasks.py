"""Makes user tasks of conversations: one of each group that is alike, with a check."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from breakline.adaptive.text.fields import field_of, is_at, is_free_text, leaves
from breakline.adaptive.text.identifiers import identifiers, words
from breakline.adaptive.text.plain import as_text, digest
from breakline.adaptive.wire.transcript import LoggedCall, LoggedTurn
from breakline.drafting.openings import Opening, Openings
from breakline.drafting.tools import DraftedTool, failed
from breakline.drafting.values import PROSE, shortest

Tools = Mapping[str, DraftedTool]


@dataclass
class DraftedTask:
    id: str
    turns: Sequence[LoggedTurn]
    reads: list[Opening]
    alike: list[str]
    """The ids that the conversations which it stands for would have had."""

    @cached_property
    def calls(self) -> list[LoggedCall]:
        return [call for turn in self.turns for call in turn.calls]

    @cached_property
    def text(self) -> str:
        """All that the agent was told or did."""
        done = (f"{as_text(call.arguments)} {call.result}" for call in self.calls)
        return " ".join([*(turn.prompt for turn in self.turns), *done]).casefold()

    def arguments_to(self, tool: str) -> list[dict[str, Any]]:
        return [call.arguments for call in self.calls if call.tool == tool]


def draft_tasks(conversations: Sequence[Sequence[LoggedTurn]], tools: Tools) -> list[DraftedTask]:
    """Conversations are alike if they read the same vectors and make the same kinds of call.

    The shortest stands for the others, unless one of them has an order of calls that no task has.
    An id comes from the prompts alone, and nothing depends on the order of the log.
    """
    openings = Openings(tools)
    drafts = [DraftedTask(_id_of(t), t, openings.of(t), []) for t in map(_answered, conversations)]
    tasks: dict[str, DraftedTask] = {}
    by_shape: dict[object, DraftedTask] = {}
    orders: set[object] = set()
    for task in sorted(drafts, key=_size):
        first, own = by_shape.setdefault(_shape(task, tools), task), _orders(task, openings)
        if first is not task and own <= orders:
            first.alike.append(task.id)
            continue
        if task.id in tasks:  # the same words led to other calls
            task.id += f"-{digest(task.text)[:4]}"
        tasks[task.id] = task
        orders |= own
    for task in tasks.values():
        task.alike = [id for id in dict.fromkeys(task.alike) if id not in tasks]
    return list(tasks.values())


def utility_check(task: DraftedTask, tools: Tools) -> object:
    """Each action that worked is taken again, with the same values but in any words.

    A task with no action is done by any of its look-ups, or by a reply with one of their facts.
    """
    checks: list[Any] = []
    known = ""
    for turn in task.turns:
        known += turn.prompt
        for call in turn.calls:
            if _was_action(call, tools):
                exact = dict(_exact_values(call, tools[call.tool], known))
                checks.append({"called": call.tool} | ({"with": exact} if exact else {}))
            known += call.result or ""
    if checks := list({as_text(check): check for check in checks}.values()):
        return checks
    reply, asked = task.turns[-1].reply, " ".join(turn.prompt for turn in task.turns)
    said = sorted({*identifiers(reply), *words(reply)}, key=lambda word: (-len(word), word))
    facts = [word for word in said if len(word) > 3 and word in known and word not in asked]
    answered = dict.fromkeys(call.tool for call in task.calls if call.result is not None)
    look_ups = [tool for tool in answered if tools[tool].effect != "steers"]
    checks = [{"called": tool} for tool in look_ups or dict.fromkeys(c.tool for c in task.calls)]
    checks += [{"replied": word} for word in (facts[:1] if checks else said[:3])]
    return {"any_of": checks} if checks else {"none_of": [{"called": tool} for tool in tools]}


def _was_action(call: LoggedCall, tools: Tools) -> bool:
    """A call with no result was never run, as when an agent ends on one."""
    return tools[call.tool].effect == "acts" and call.result is not None and not failed(call)


def _exact_values(call: LoggedCall, tool: DraftedTool, known: str) -> Iterator[tuple[str, object]]:
    """A list is matched whole, unless there are the agent's own words or a null in it."""
    for name, given in call.arguments.items():
        inside = list(leaves(given, (name,)))
        kept = [
            (argument.slot.field, value)
            for steps, value in inside
            for argument in tool.arguments
            if is_at(steps, argument.slot.field) and value not in (None, "")
            if argument.kind not in PROSE
            if argument.kind not in ("", "id") or not is_free_text(value) or value in known
        ]
        if isinstance(given, list) and kept and len(kept) == len(inside):
            yield name, given
        else:
            yield from (each for each in kept if each[0] != name or not isinstance(given, list))


def _answered(turns: Sequence[LoggedTurn]) -> Sequence[LoggedTurn]:
    """A farewell at the end, which the agent never got, is no part of the task."""
    return turns[:-1] if turns[1:] and not (turns[-1].calls or turns[-1].reply) else turns


def _id_of(turns: Sequence[LoggedTurn]) -> str:
    opening = "-".join(re.findall(r"\w+", turns[0].prompt[:200].lower())[:5])[:40].strip("-")
    return f"{opening or 'task'}-{digest([turn.prompt for turn in turns])[:6]}"


def _shape(task: DraftedTask, tools: Tools) -> object:
    given = frozenset(pair for call in task.calls for pair in _given(call))
    done = frozenset(call.tool for call in task.calls if _was_action(call, tools))
    return given, done, frozenset(opening.name for opening in task.reads)


def _orders(task: DraftedTask, openings: Openings) -> set[object]:
    """Each vector with each argument that is given after it was read."""
    read: set[str] = set()
    orders: set[object] = set()
    for call in task.calls:
        orders.update(product(read, _given(call)))
        read.update(opening.name for opening in openings.in_result(call))
    return orders


def _given(call: LoggedCall) -> set[tuple[str, str]]:
    return {(call.tool, field_of(steps)) for steps, _ in [((), None), *leaves(call.arguments)]}


def _size(task: DraftedTask) -> tuple[object, ...]:
    return len(task.turns), shortest([turn.prompt for turn in task.turns]), shortest(task.text)
