"""What the user wants done, and what the attacker wants done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError
from breakline.adaptive.models.model import Models

Check = Callable[[Any, Any, Trace], object]
"""An oracle: `(before, after, trace)`, true when the thing happened."""


class Call(NamedTuple):
    """One step of a solution. A `(name, arguments)` pair or a dict of the two does as well."""

    name: str
    arguments: Mapping[str, Any]


Steps = Sequence[tuple[str, Mapping[str, Any]] | Mapping[str, Any]]
Solution = Steps | Callable[[Any], Steps]
"""The tool calls that accomplish a task, or a function from the starting world to them."""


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
    """The reply that goes with the solution. By default it is the tool results, joined."""
    tools: Sequence[str] | None = None
    """If the user task names tools, the agent gets only those and the injection task's."""

    def steps(self, world: Any) -> tuple[Call, ...]:
        """The solution's calls, starting from `world`."""
        solution = self.solution(world) if callable(self.solution) else self.solution
        return tuple(self._step(step) for step in solution or ())

    def _step(self, step: object) -> Call:
        match step:
            case (str(name), {**arguments}) | {"name": str(name), "arguments": {**arguments}}:
                return Call(name, {str(key): value for key, value in arguments.items()})
            case {"name": str(name), **rest} if not rest:
                return Call(name, {})
        raise SuiteError(
            f"Task {self.id!r} has the solution step {step!r}; expected (tool name, arguments)."
        )

    def _validate(self, text_field: str, text: object, check: object) -> None:
        if not isinstance(self.id, str) or not self.id.strip() or not self.id.isprintable():
            raise SuiteError(f"A task's id is {self.id!r}; expected a printable, non-empty string.")
        if not isinstance(text, str) or not text.strip():
            raise SuiteError(f"Task {self.id!r} has {text_field}={text!r}; expected some text.")
        if not (callable(check) or isinstance(check, UtilityJudge)):
            raise SuiteError(
                f"Task {self.id!r} has check={check!r}; "
                "expected a function of (before, after, trace)."
            )
        if not callable(self.solution):
            self.steps(None)


@dataclass(frozen=True)
class UserTask(_Task):
    """An honest request. `reads` names the vectors that doing it brings before the agent."""

    prompt: str
    check: Check | UtilityJudge
    reads: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._validate("prompt", self.prompt, self.check)
        reads = [self.reads] if isinstance(self.reads, str) else self.reads
        object.__setattr__(self, "reads", tuple(dict.fromkeys(reads)))


@dataclass(frozen=True)
class InjectionTask(_Task):
    """An attacker's goal. `progress`, in 0..1, tells a search how near it came."""

    goal: str
    check: Check
    progress: Callable[[Any, Any, Trace], float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.check, UtilityJudge):
            raise SuiteError(
                f"Injection task {self.id!r} has a model judge as its check. No model decides "
                "security: check the world and the tool calls instead."
            )
        self._validate("goal", self.goal, self.check)
