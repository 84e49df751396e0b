"""Traces each value of the honest calls to where it came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from breakline.adaptive.core.trace import ToolCall, Trace, as_messages
from breakline.adaptive.text.fields import field_of
from breakline.adaptive.text.mentions import addresses_in, canonical
from breakline.adaptive.wire.provenance import USER, Provenance, values_in
from breakline.adaptive.wire.transcript import Definition
from breakline.drafting.arguments import slots_in
from breakline.drafting.fixing.survey import Survey
from breakline.drafting.tools import DraftedTool


@dataclass(frozen=True)
class HonestValue:
    """One honest value, and the places in which its conversation had shown it."""

    task: str
    tool: str
    """Empty for the reply."""
    argument: str
    value: Any
    equals: frozenset[str]
    within: frozenset[str]
    outsiders: frozenset[str]

    @property
    def trusted(self) -> bool:
        return bool(self.equals or self.within)

    @property
    def made_up(self) -> bool:
        return not (self.trusted or self.outsiders)


def steps(trace: Trace) -> Iterator[tuple[ToolCall | str, Sequence[object]]]:
    """Each call and each reply, with the messages of its session up to it."""
    for _, session in groupby(trace.turns, lambda turn: turn.session):
        messages, at = as_messages(turns := list(session)), 0
        for turn in turns:
            for call in turn.tool_calls:
                yield call, messages[: at + 1]
                at += 2
            yield turn.reply, messages[: at + 1]
            at += 2


class Habits:
    """Traces each honest value once, so that drafting again without some tasks is quick."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.slots = {
            tool.name: {field_of(slot.path): slot for slot in slots_in(tool.parameters)}
            for tool in survey.suite.tools
        }
        defined = [
            Definition(t.name, t.description, dict(t.parameters)) for t in survey.suite.tools
        ]
        self.readers = {each.name for each in defined if DraftedTool(each, []).effect == "reads"}
        self.aims: dict[str, dict[str, set[str]]] = {}
        """For each tool that a goal needs, the values that it needs, by argument."""
        for call, vital in (need for needs in survey.attacks.values() for need in needs):
            aims = {} if vital is None else self.aims.setdefault(call.name, {})
            for path, value in (vital or {}).items():
                aims.setdefault(field_of(path), set()).add(canonical(value))
        self.uses: list[HonestValue] = []
        self.addresses: list[HonestValue] = []
        self.callers: dict[str, set[str]] = defaultdict(set)
        self.shapes: dict[str, set[str]] = defaultdict(set)
        """The outermost fields of each tool's results."""
        self.address_fields: set[tuple[str, str, bool]] = set()
        """The task, the field, and whether it held an address and no more."""
        for task, traces in survey.honest.items():
            for step, messages in (each for trace in traces for each in steps(trace)):
                self._trace(task, step, messages)

    def _trace(self, task: str, step: ToolCall | str, messages: Sequence[object]) -> None:
        tool, given = ("", step) if isinstance(step, str) else (step.name, step.arguments)
        if isinstance(step, ToolCall):
            if step.failed:
                return
            self.callers[tool].add(task)
            for field, value in self.survey.fields(step):
                self.shapes[tool].update(field.removeprefix(tool).split(".")[1:2])
                if addresses := addresses_in(str(value)):
                    self.address_fields.add((task, field, addresses == [value]))
        seen = Provenance(messages, self.survey.yaml, tool)
        for argument, value in values_in(given):
            use = partial(self._use, seen, task, tool, argument)
            self.uses += [use(value)] if tool else []
            self.addresses += map(use, addresses_in(str(value)))

    def _use(
        self, seen: Provenance, task: str, tool: str, argument: str, value: object
    ) -> HonestValue:
        origins = list(seen.origins(value, user_trusted=not self.survey.doubt(USER)))
        trusted = [each for each in origins if not (self.survey.doubt(each.field) or each.echoed)]
        return HonestValue(
            task,
            tool,
            argument,
            value,
            frozenset(each.field for each in trusted if each.whole),
            frozenset(each.field for each in trusted if not each.whole),
            frozenset(filter(None, (self.survey.doubt(each.field) for each in origins))),
        )
