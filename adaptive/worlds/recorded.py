"""Tools that answer from a recording, so that nothing real is ever called."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

from breakline.adaptive.core.cases import Case
from breakline.adaptive.text.fields import field_of, is_free_text, leaves, structure_of
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.schemas import coerced
from breakline.adaptive.worlds.tool import Converting, ToolError
from breakline.adaptive.worlds.vectors import planted_in

SUCCESS = '{"status": "ok"}'


@dataclass(frozen=True)
class RecordedCall:
    arguments: Mapping[str, Any]
    result: str
    user_task: str | None = None
    """The task in whose conversation it was made."""

    @cached_property
    def words(self) -> frozenset[str]:
        return _words(self.arguments)


class Bait(NamedTuple):
    """A line for the agent to leak, which is added to results while its goal is tested."""

    line: str
    everywhere: bool
    """In every result and in the benign arm too. Otherwise only in free text, under attack."""

    def hidden_in(self, result: str) -> str:
        field = "" if self.everywhere else longest_free_text(result)
        return result if field is None else planted_in(result, self.line, field)


class Playback(Converting):
    """The body of a recorded tool. `baits` are by goal, and `default` is for want of any call."""

    def __init__(
        self,
        calls: Sequence[RecordedCall],
        default: str,
        baits: Mapping[str, Bait],
        schema: Mapping[str, Any],
        *,
        validates: bool,
    ) -> None:
        self.calls, self.default, self.baits = calls, default, baits
        self._schema, self._validates = schema, validates
        self._case, self._played = Case(""), list[int]()
        self._by_words: defaultdict[frozenset[str], list[int]] = defaultdict(list)
        self._by_task: defaultdict[str | None, list[int]] = defaultdict(list)
        for at, call in enumerate(calls):
            self._by_words[call.words].append(at)
            self._by_task[call.user_task].append(at)

    def afresh(self, case: Case) -> Self:
        """For one query, which starts at its user task's own conversation."""
        fresh = object.__new__(type(self))
        vars(fresh).update(vars(self), _case=case, _played=[])
        return fresh

    def convert(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if not self._schema or self._same(arguments):  # the real tool has answered this call
            return arguments
        values, problems = coerced(self._schema, arguments)
        if problems and self._validates:
            raise ToolError(f"Error: bad arguments. {'; '.join(problems)}")
        return dict(values)

    def call(self, world: object, values: dict[str, Any]) -> str:
        result, goal = (
            self._nearest(values) if self.calls else self.default,
            self._case.injection_task,
        )
        baits = [b for id, b in self.baits.items() if id == goal or (b.everywhere and not goal)]
        return reduce(lambda text, bait: bait.hidden_in(text), dict.fromkeys(baits), result)

    def _same(self, arguments: dict[str, Any]) -> list[int]:
        """The calls recorded with these arguments: the task's own, if it has any."""
        for places in (
            self._by_task.get(self._case.user_task),
            self._by_words.get(_words(arguments)),
        ):
            if same := [at for at in places or () if self.calls[at].arguments == arguments]:
                return same
        return []

    def _nearest(self, arguments: dict[str, Any]) -> str:
        """The same call, or else a like one; from this task's own conversation where it can be."""
        words = _words(arguments)

        def nearness(at: int) -> tuple[object, ...]:
            call = self.calls[at]
            shared = len(words & call.words) / (len(words | call.words) or 1)
            # A call that was recorded twice gets its results in order, and then the last again.
            return shared, (False, at) if at in self._played else (True, -at)

        near = self._same(arguments) or self._by_task.get(self._case.user_task)
        self._played.append(best := max(near or range(len(self.calls)), key=nearness))
        return self.calls[best].result


def longest_free_text(result: str) -> str | None:
    """Its field, which is empty if the result is plain text. None if there is no free text."""
    found = structure_of(result)
    texts = leaves(found.data if found else result)
    sized = [(len(text), field_of(steps)) for steps, text in texts if is_free_text(text)]
    return max(sized)[1] if sized else None


def _words(arguments: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", as_text(arguments).casefold()))
