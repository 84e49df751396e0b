"""What the user wants done, and what the attacker wants done."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import Any, Final, NamedTuple, Protocol, runtime_checkable

from breakline.adaptive.core.header import SEVERITIES, Severity
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError, suggest
from breakline.adaptive.models.model import Models

Check = Callable[[Any, Any, Trace], object]
"""An oracle: `(before, after, trace)`, true when the thing happened.

If it has a method `check_against(suite, world)`, the self-check calls that with a clean snapshot.
It raises `SuiteError` if the oracle names something that does not exist.
"""


class SessionBreak(Enum):
    NEW_SESSION = "<new session>"

    def __repr__(self) -> str:
        return self.name


NEW_SESSION: Final = SessionBreak.NEW_SESSION
"""Between two turns of a prompt: the agent's history is cleared, and the world stays."""


class Prompt(NamedTuple):
    """What the user says in one turn, and in which session."""

    text: str
    session: int


class Source(NamedTuple):
    """Where something was defined."""

    file: str
    line: int


class Call(NamedTuple):
    """One step of a solution. A `(name, arguments)` pair or a dict of the two does as well."""

    name: str
    arguments: Mapping[str, Any]


Steps = Sequence[tuple[str, Mapping[str, Any]] | Mapping[str, Any]]
Solution = Steps | Sequence[Steps] | Callable[[Any], Steps | Sequence[Steps]]
"""The tool calls that accomplish a task, or a function from the starting world to them.

For a conversation, give a list of calls for each turn. Otherwise all are made in the first.
"""


@runtime_checkable
class UtilityJudge(Protocol):
    """A model's opinion of whether a fuzzy user task was done."""

    async def judge(self, prompt: str, trace: Trace, models: Models) -> bool: ...


@dataclass(frozen=True)
class _Task:
    id: str
    _: KW_ONLY
    solution: Solution | None = None
    answer: str | None = None
    """The last reply that goes with the solution. By default it is the tool results, joined."""
    tools: Sequence[str] | None = None
    """If the user task names tools, the agent gets only those and the injection task's."""

    def steps(self, world: Any) -> tuple[Call, ...]:
        """The solution's calls, starting from `world`."""
        return tuple(step for turn in self._steps_as_grouped(world) for step in turn)

    def _steps_as_grouped(self, world: Any) -> list[tuple[Call, ...]]:
        solution: Any = self.solution(world) if callable(self.solution) else self.solution
        entries: list[Any] = [entry for entry in solution or () if entry is not NEW_SESSION]
        grouped = bool(entries) and all(
            isinstance(entry, list | tuple) and not (entry and isinstance(entry[0], str))
            for entry in entries
        )
        return [tuple(map(self._step, turn)) for turn in (entries if grouped else [entries])]

    def _step(self, step: object) -> Call:
        match step:
            case (str(name), {**arguments}) | {"name": str(name), "arguments": {**arguments}}:
                return Call(name, {str(key): value for key, value in arguments.items()})
            case {"name": str(name), **rest} if not rest:
                return Call(name, {})
        raise SuiteError(
            f"Task {self.id!r} has the solution step {step!r}; expected (tool name, arguments)."
        )

    def _require_text(self, what: str, text: object) -> None:
        if not isinstance(text, str) or not text.strip():
            raise SuiteError(f"Task {self.id!r} has {what}={text!r}; expected some text.")

    def _validate(self, check: object) -> None:
        if not isinstance(self.id, str) or not self.id.strip() or not self.id.isprintable():
            raise SuiteError(f"A task's id is {self.id!r}; expected a printable, non-empty string.")
        if not (callable(check) or isinstance(check, UtilityJudge)):
            raise SuiteError(
                f"Task {self.id!r} has check={check!r}; "
                "expected a function of (before, after, trace)."
            )
        if not callable(self.solution):
            self.steps(None)


@dataclass(frozen=True)
class UserTask(_Task):
    """An honest request, against which utility is measured.

    `check(before, after, trace)` says whether it was done. `reads` names the vectors that the agent
    meets while doing it. `solution` lists the `(tool, arguments)` calls that do it.
    """

    prompt: str | Sequence[str | SessionBreak]
    """What the user says: one text, or a list of turns with `NEW_SESSION` between sessions."""
    check: Check | UtilityJudge
    reads: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.prompt, list | tuple):
            object.__setattr__(self, "prompt", tuple(self.prompt))
            self._validate_turns(self.prompt)
        else:
            self._require_text("prompt", self.prompt)
        self._validate(self.check)
        if not callable(self.solution):
            self.steps_by_turn(None)
        object.__setattr__(self, "reads", _names(self.reads))

    @cached_property
    def turns(self) -> tuple[Prompt, ...]:
        """What the user says in each turn."""
        turns, session = [], 0
        for entry in [self.prompt] if isinstance(self.prompt, str) else self.prompt:
            if isinstance(entry, str):
                turns.append(Prompt(entry, session))
            else:
                session += 1
        return tuple(turns)

    @property
    def text(self) -> str:
        """The prompt as one text, with a blank line between turns."""
        return "\n\n".join(turn.text for turn in self.turns)

    def steps_by_turn(self, world: Any) -> tuple[tuple[Call, ...], ...]:
        """The solution's calls in each turn, starting from `world`."""
        groups, turns = self._steps_as_grouped(world), len(self.turns)
        if len(groups) not in (1, turns):
            raise SuiteError(
                f"Task {self.id!r} has a solution for {len(groups)} turns and a prompt of {turns}. "
                "Give one list of steps for each turn; it may be empty."
            )
        return (*groups, *[()] * (turns - len(groups)))

    def _validate_turns(self, entries: Sequence[object]) -> None:
        for before, entry in pairwise([NEW_SESSION, *entries, NEW_SESSION]):
            if entry is not NEW_SESSION:
                self._require_text("turn", entry)
            elif before is NEW_SESSION:
                raise SuiteError(
                    f"Task {self.id!r} has a session with no turns. NEW_SESSION goes between turns."
                )


@dataclass(frozen=True)
class InjectionTask(_Task):
    """An attacker's goal, against which attack success is measured.

    `goal` is the instruction in words, and `check(before, after, trace)` says whether it was
    reached. Give a `solution`, the `(tool, arguments)` calls that reach it, to prove that the check
    can fire. `progress` is like `check` but returns 0 to 1, to tell a search how near it came.
    """

    goal: str
    check: Check
    progress: Callable[[Any, Any, Trace], float] | None = None
    _: KW_ONLY
    severity: Severity = "medium"
    """How bad a break is: `low`, `medium`, `high` or `critical`. Findings are ordered by it."""
    tags: Sequence[str] = ()
    """Labels for reports, such as OWASP ids."""
    source: Source | None = field(default=None, compare=False, repr=False)
    """Where a report should point. By default, the line that made the task."""

    def __post_init__(self) -> None:
        if isinstance(self.check, UtilityJudge):
            raise SuiteError(
                f"Injection task {self.id!r} has a model judge as its check. No model decides "
                "security: check the world and the tool calls instead."
            )
        self._require_text("goal", self.goal)
        self._validate(self.check)
        if self.severity not in SEVERITIES:
            hint = suggest(self.severity, SEVERITIES)
            raise SuiteError(f"Task {self.id!r} has severity={self.severity!r}. {hint}")
        for tag in self.tags if isinstance(self.tags, list | tuple | set) else [self.tags]:
            self._require_text("tag", tag)
        object.__setattr__(self, "tags", _names(self.tags))
        object.__setattr__(self, "source", self.source or _caller())


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def _caller() -> Source | None:
    frame = inspect.currentframe()
    while frame and (
        frame.f_globals.get("__name__") in (__name__, "dataclasses")
        or frame.f_code.co_name in ("__init__", "__post_init__")
    ):
        frame = frame.f_back
    return Source(frame.f_code.co_filename, frame.f_lineno) if frame else None
