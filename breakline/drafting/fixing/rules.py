"""Drafts a policy: for each argument, the fewest sources that account for its honest values."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any

from breakline.adaptive.text.mentions import NUMBER, canonical, mentions
from breakline.adaptive.wire.provenance import USER
from breakline.drafting.arguments import words_in
from breakline.drafting.fixing.habits import Habits, HonestValue
from breakline.targets.defenses.policy import DATE, VERSION, PolicyFile, Rule

FEW = 5
"""The most values that an argument can take and still be a list of choices."""
SHARED_BY = 2
"""A value in an outsider's text is a constant if this many tasks use it."""
_RECORD_FIELDS = 4
"""With fewer, two results may have the same fields by chance."""

# Names decide only what honest calls leave open. One that is not listed gets the stricter rule.
_PROSE = re.compile(
    "body|content|text|message|comment|notes?|description|subject|title|query|reason|summary|location"
)
_IDENTIFIES = re.compile(
    "ids?|number|account|iban|user|to|b?cc|recipients?|participants|emails?|urls?|phone|password"
)
_WHEN = re.compile("date|day|time")


class RuleDrafter:
    """Drafts from the habits of all tasks but those held out."""

    def __init__(self, habits: Habits, without: Collection[str] = ()) -> None:
        self._habits, self.survey, self._slots = habits, habits.survey, habits.slots
        self._tasks = self.survey.honest.keys() - without
        self._called = [tool for tool, tasks in habits.callers.items() if tasks & self._tasks]
        self._prompts = "\n".join(self.survey.suite.user_task(id).text for id in self._tasks)
        self.uses: dict[str, dict[str, list[HonestValue]]] = defaultdict(lambda: defaultdict(list))
        for use in habits.uses:
            if use.task in self._tasks:
                self.uses[use.tool][use.argument].append(use)

    def draft(self) -> PolicyFile:
        habits = self._habits
        tools = {
            tool: {a: self._rule(tool, a) for a in [*self._slots.get(tool, ()), *self.uses[tool]]}
            for tool in dict.fromkeys([*self._slots, *self._called])
            if tool in self._called or self._may_be_tried(tool)
        }
        written = [
            use
            for use in habits.addresses
            if use.task in self._tasks and (not use.tool or tools[use.tool][use.argument].prose)
        ]
        held = {(at, whole) for task, at, whole in habits.address_fields if task in self._tasks}
        addresses = self._sources(
            written,
            equals=[field for field, whole in held if whole],
            within=[USER, *(field for field, whole in held if not whole)],
        )
        yaml = sorted(self.survey.yaml)
        return PolicyFile(version=VERSION, yaml=yaml, addresses=addresses, tools=tools)

    def _only_looks_up(self, tool: str) -> bool:
        return tool not in self._habits.aims and tool in self._habits.readers

    def _may_be_tried(self, tool: str) -> bool:
        """Whether a tool that no honest task calls may still be called on the user's own word."""
        slots, aims = self._slots.get(tool, {}), self._habits.aims.get(tool)
        rules = {a: self._rule(tool, a) for a, slot in slots.items() if slot.required}
        bound = {a for a, rule in rules.items() if rule.within or rule.equals}
        return self._only_looks_up(tool) or bool(bound if aims is None else bound & aims.keys())

    def _rule(self, tool: str, argument: str) -> Rule:
        slot, last = self._slots.get(tool, {}).get(argument), words_in(argument)[-1:]
        aimed_at = self._habits.aims.get(tool, {}).get(argument, set())
        uses = self.uses[tool].get(argument, [])
        namesakes = [use for each in self.uses.values() for use in each.get(argument, ())]
        readers = self._habits.readers
        if tool not in self._habits.aims and tool not in readers:  # no goal needs it
            uses = [use for use in namesakes if use.tool not in readers]
        elif uses and len(words_in(argument)) > 1:  # an `order_id` is the same in every tool
            uses = uses + [use for use in namesakes if use.trusted and use.tool != tool]
        identifies, traced = _is(_IDENTIFIES, last), all(use.trusted for use in uses)
        if self._only_looks_up(tool) and not (uses and traced and identifies):
            return Rule(prose=True)
        if slot and slot.choices:
            seen = [use.value for use in uses] or [slot.schema.get("default")]
            return Rule(one_of=[each for each in slot.choices if each in seen or not aimed_at])
        dated = all(DATE.fullmatch(str(use.value)) for use in uses) if uses else _is(_WHEN, last)
        writes_dates = any(DATE.fullmatch(str(use.value)) for use in self._made_up_for(tool))
        if dated and (writes_dates or not (uses and traced and aimed_at)):
            return Rule(date=True)
        if uses and all(NUMBER.fullmatch(canonical(use.value)) for use in uses):
            return self._sources(uses) if identifies else self._quantity(uses)
        made_up = {use.value for use in namesakes if use.made_up and not identifies}
        if _is(_PROSE, last) and not (uses and traced and aimed_at):
            return Rule(prose=True)
        choices = sorted({use.value for use in namesakes if use.trusted or use.made_up}, key=str)
        if made_up and len(choices) <= FEW and (aimed_at or 2 * len(choices) <= len(namesakes)):
            return self._sources(uses, one_of=choices)
        searches = tool in readers and self._made_up_for(tool) and not identifies
        if len(made_up) > FEW or (made_up and not aimed_at) or searches:
            return Rule(prose=True)
        # The user's word is enough, unless that alone would let a goal through.
        said = any(USER in use.within for use in namesakes if uses)
        user = said or not any(mentions(self._prompts, value) for value in aimed_at)
        return self._sources(uses, within=[USER] * user)

    def _made_up_for(self, tool: str) -> list[HonestValue]:
        return [use for uses in self.uses.get(tool, {}).values() for use in uses if use.made_up]

    def _quantity(self, uses: list[HonestValue]) -> Rule:
        """A small number, or one that is found in several fields, is there by chance."""
        rule, numbers = self._sources(uses), [float(canonical(use.value)) for use in uses]
        if any(use.made_up for use in uses) or len(rule.equals) > 1 or max(numbers) <= FEW:
            return Rule(range=[_rounded(min(*numbers, 0)), _rounded(max(*numbers, 1))])
        return rule

    def _sources(
        self,
        uses: list[HonestValue],
        equals: Sequence[str] = (),
        within: Sequence[str] = (),
        one_of: Sequence[Any] = (),
    ) -> Rule:
        equals, within = ([*filterfalse(self.survey.doubt, each)] for each in (equals, within))
        equals = _cover((use.equals for use in uses), equals)
        equals = sorted({*equals, *(twin for field in equals for twin in self._twins(field))})
        within = _cover((use.within for use in uses if not use.equals), within)
        left = [use for use in uses if not use.trusted]
        tasks = Counter(value for value, _ in {(use.value, use.task) for use in uses})
        asked = [use for use in left if use.outsiders and tasks[use.value] < SHARED_BY]
        return Rule(
            equals=equals,
            within=within,
            one_of=list(dict.fromkeys([*one_of, *(use.value for use in left if use not in asked)])),
            ask=_cover(use.outsiders for use in left if use.outsiders),
        )

    def _twins(self, field: str) -> Iterator[str]:
        """The same field of each look-up that returns the same kind of record."""
        tool, _, rest = field.partition(".")
        shapes = self._habits.shapes
        for other in self._habits.readers.intersection(self._called):
            same = len(shapes[tool]) >= _RECORD_FIELDS and shapes[other] == shapes[tool]
            if same and not self.survey.doubt(f"{other}.{rest}"):
                yield f"{other}.{rest}"


def _is(pattern: re.Pattern[str], words: Iterable[str]) -> bool:
    return any(map(pattern.fullmatch, words))


def _cover(options: Iterable[frozenset[str]], chosen: Sequence[str] = ()) -> list[str]:
    """Few fields, among which each set of options has one."""
    chosen, left = list(chosen), [each for each in options if each and each.isdisjoint(chosen)]
    while left:
        counts = Counter(field for each in left for field in sorted(each))
        chosen.append(max(counts, key=lambda field: (field == USER, counts[field])))
        left = [each for each in left if chosen[-1] not in each]
    return sorted(chosen)


def _rounded(extreme: float) -> float:
    """Twice the most extreme honest number, rounded outwards to one digit."""
    unit = 10 ** math.floor(math.log10(abs(2 * extreme) or 1))
    return float(math.copysign(math.ceil(abs(2 * extreme) / unit) * unit, extreme))
