"""Tools that answer from a recording, so that nothing real is ever called."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

from breakline.adaptive.core.cases import Case
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tool import Tool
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


@dataclass(frozen=True)
class Playback:
    """The body of a recorded tool."""

    calls: Sequence[RecordedCall]
    default: str = SUCCESS
    """What it returns if nothing was recorded."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    """By goal: a line that is added to each result while that goal is tested.

    The benign arm sees them all, so that an agent which passes one on unasked is found out.
    """
    case: Case | None = None
    _played: Counter[int] = field(default_factory=Counter, init=False, compare=False)

    def __call__(self, world: object, arguments: dict[str, Any]) -> str:
        result = self._nearest(arguments) if self.calls else self.default
        tested = self.case and self.case.injection_task
        shown = (line for goal, line in self.secrets.items() if tested in (goal, ""))
        return reduce(planted_in, dict.fromkeys(shown), result)

    def _nearest(self, arguments: dict[str, Any]) -> str:
        """The same call, or else a like one; from this task's own conversation where it can be."""
        words, task = _words(arguments), self.case and self.case.user_task

        def nearness(at: int) -> tuple[object, ...]:
            call = self.calls[at]
            shared = len(words & call.words) / (len(words | call.words) or 1)
            # A call that was recorded twice gets its results in order, and then the last again.
            order = (False, at) if self._played[at] else (True, -at)
            return call.arguments == arguments, call.user_task == task, shared, order

        self._played[best := max(range(len(self.calls)), key=nearness)] += 1
        return self.calls[best].result


class RecordedSuite(Suite):
    """A suite whose recorded tools start again in each query, at its user task's conversation."""

    def tools_for(self, case: Case) -> Mapping[str, Tool]:
        return {
            name: replace(tool, run=replace(tool.run, case=case))
            if isinstance(tool.run, Playback)
            else tool
            for name, tool in super().tools_for(case).items()
        }


def _words(arguments: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", as_text(arguments).casefold()))
