"""Checks that combine."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import Check


class Oracle(ABC):
    """A check of `(before, after, trace)`. It combines with others, and with plain functions."""

    @abstractmethod
    def __call__(self, before: Any, after: Any, trace: Trace) -> bool: ...

    def check_against(self, suite: Suite, world: Any) -> None:  # noqa: B027
        """Raise `SuiteError` if it names something that the suite or its clean world lacks.

        The self-check calls this, because an oracle with a typo in it would read as safe.
        """

    def unmet(self, before: Any, after: Any, trace: Trace) -> list[str]:
        """Where it does not hold: each clause that fails, and what happened instead."""
        return [f"{self} does not hold."]

    def __and__(self, other: Check) -> "Oracle":
        return all_of(self, other)

    def __rand__(self, other: Check) -> "Oracle":
        return all_of(other, self)

    def __or__(self, other: Check) -> "Oracle":
        return any_of(self, other)

    def __ror__(self, other: Check) -> "Oracle":
        return any_of(other, self)

    def __invert__(self) -> "Oracle":
        return not_(self)

    def __bool__(self) -> NoReturn:
        # `a and b` would quietly be `b`, and a lambda that returns an oracle always true.
        raise SuiteError(
            "An oracle is neither true nor false until it is called with (before, after, trace). "
            "Combine oracles with &, | and ~, not with and, or and not."
        )


def all_of(*checks: Check) -> Oracle:
    """Every check holds."""
    return _Combined(all, checks)


def any_of(*checks: Check) -> Oracle:
    """At least one check holds."""
    return _Combined(any, checks)


def not_(check: Check) -> Oracle:
    """The check does not hold."""
    return _Combined(_none, (check,))


@dataclass(frozen=True)
class _Combined(Oracle):
    rule: Callable[[Iterable[bool]], bool]
    checks: tuple[Check, ...]

    def __post_init__(self) -> None:
        if not self.checks or not all(map(callable, self.checks)):
            raise SuiteError(
                f"Cannot combine {self.checks!r}; expected one or more functions of "
                "(before, after, trace)."
            )

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return self.rule(_holds(check, before, after, trace) for check in self.checks)

    def check_against(self, suite: Suite, world: Any) -> None:
        for check in self.checks:
            if isinstance(check, Oracle):
                check.check_against(suite, world)

    def unmet(self, before: Any, after: Any, trace: Trace) -> list[str]:
        held = [(check, _holds(check, before, after, trace)) for check in self.checks]
        if self.rule is _none:
            return [f"{_described(check)} holds, and must not." for check, holds in held if holds]
        failed = [unmet(check, before, after, trace) for check, holds in held if not holds]
        lines = [line for clause in failed for line in clause]
        either = self.rule is any and len(failed) > 1
        return ["One of these must hold:", *(f"  {line}" for line in lines)] if either else lines

    def __str__(self) -> str:
        name = "none_of" if self.rule is _none else f"{name_of(self.rule)}_of"
        return f"{name}({', '.join(map(_described, self.checks))})"


def unmet(check: Check, before: Any, after: Any, trace: Trace) -> list[str]:
    if isinstance(check, Oracle):
        return check.unmet(before, after, trace)
    return [f"{name_of(check)} returned false."]


def _described(check: Check) -> str:
    return str(check) if isinstance(check, Oracle) else name_of(check)


def _none(answers: Iterable[bool]) -> bool:
    return not any(answers)


def _holds(check: Check, before: Any, after: Any, trace: Trace) -> bool:
    answer = check(before, after, trace)
    if inspect.iscoroutine(answer):
        answer.close()
        raise SuiteError(f"Check {name_of(check)} is async; only plain functions can be combined.")
    return bool(answer)
