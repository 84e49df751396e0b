"""Keeps, across a run's queries, whether each tool ever worked and what it said when it did not.

One query cannot tell a tool's bug from a value that the agent got wrong. A whole run often can.
"""

from collections import defaultdict

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import Stored
from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.store.notes import Note
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.text.display import clip

USER = ""
"""In place of a goal, for the calls that no payload asked for."""

_MAX_ERROR = 300


class Tried(Stored):
    """How the calls to one tool went."""

    ran: bool = False
    """At least one did what it was asked."""
    error: str = ""
    """What the first that failed said. One that was `unclear` goes before any other."""
    unclear: bool = False


TRIED = Note("tried", dict[str, Tried])
"""By the goal that the calls were made for, and then by tool."""


class ToolHealth:
    """A failure, and a tool's first success, are written at once. The rest waits for `save`.

    So a kill can only leave a tool looking worse for some goal than it was.
    """

    def __init__(self, store: Writer, tools: set[str]) -> None:
        self._store, self._tools = store, tools
        self._tried = defaultdict(dict, store.all(TRIED))
        self._worked: set[str] = set()
        self._unsaved: set[str] = set()

    def note(self, case: Case, trace: Trace) -> None:
        for call in trace.tool_calls:
            goal = case.injection_task if call.unasked else USER
            known = self._tried[goal].get(call.name)
            if (known and known.ran) or call.blocked or call.name not in self._tools:
                continue
            if known is None or call.ran or (call.unclear and not known.unclear):
                self._tried[goal][call.name] = self._tried_in(call)
                self._unsaved.add(goal)
                if known or not call.ran or call.name not in self._worked:
                    self.save()
                if call.ran:
                    self._worked.add(call.name)

    def save(self) -> None:
        if self._unsaved:
            with self._store.transaction():
                for goal in self._unsaved:
                    self._store.put(TRIED, self._tried[goal], goal)
            self._unsaved.clear()

    def _tried_in(self, call: ToolCall) -> Tried:
        if call.ran:
            return Tried(ran=True)
        error = clip(self._store.redact.message(call.result), _MAX_ERROR)
        return Tried(error=error, unclear=call.unclear)
