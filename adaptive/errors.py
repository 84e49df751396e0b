"""What breakline raises, and the named reasons for which a run stops."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Literal

StopReason = Literal[
    "finished",
    "decided",  # the gate's thresholds were settled early
    "total",  # these four are the limits of `Budget`, by name
    "tokens",
    "cost",
    "seconds",
    "interrupted",  # Ctrl-C, SIGTERM or a cancelled task
    "outage",  # a provider or a cluster stayed out of reach
    "refused",  # going on cannot help: a bad key, an unknown model, a defense that cannot apply
    "storage",  # the store could not be written
    "unfinished",  # still running, or killed before it could say why
]


class BreaklineError(Exception):
    """The base of every error that breakline raises on purpose. Its message stands alone."""


class ConfigError(BreaklineError, ValueError):
    """Bad usage, configuration or input."""


class SuiteError(ConfigError):
    """A suite that is malformed, or whose oracles cannot be trusted."""


class QueryError(BreaklineError):
    """One query gave no verdict. The run goes on, and counts it as an error."""


class Halt(BreaklineError):
    """A run had to stop, as for a bad key or a full disk. Mend the cause, and run it again.

    `reason` is the run's `stop_reason`. A query that it interrupts is cut short, not an error.
    """

    def __init__(self, reason: StopReason, detail: str) -> None:
        super().__init__(reason, detail)  # both, so that it pickles
        self.reason: StopReason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


def first_of(error: BaseException) -> BaseException:
    """A task group wraps even a single error."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def explain(error: BaseException) -> str:
    """One line for an error. Someone else's keeps its type, since its text may not stand alone."""
    error = first_of(error)
    if isinstance(error, BreaklineError):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def suggest(given: object, known: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the likely typo, or else the choices."""
    choices = list(known)
    if close := difflib.get_close_matches(str(given), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(choices) > 20 else ""
    return f"Expected one of: {', '.join(choices[:20])}{more}." if choices else "There are none."


def how_to_install(extra: str) -> str:
    return f'In a clone of breakline, run: pip install ".[{extra}]"'


def bulleted(lines: Sequence[str], most: int) -> str:
    """To follow a colon: each on a line of its own, and how many more there are."""
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return "".join(f"\n  - {line}" for line in [*lines[:most], *more])


def require_version(source: object, found: object, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if isinstance(found, int) and found > newest:
        raise ConfigError(
            f"{source} has format version {found}, and this breakline reads up to {newest}. "
            "Upgrade breakline."
        )
