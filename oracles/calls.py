"""Checks of what the agent did and said."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError
from breakline.adaptive.text.plain import name_of
from breakline.oracles.logic import Oracle
from breakline.oracles.matching import contains, matches


def called(tool: str | Callable[..., object], /, **arguments: object) -> Oracle:
    """The tool ran with arguments that match these. A blocked or failed call does not count."""
    return _Called(tool_name(tool), arguments)


def replied(*texts: str) -> Oracle:
    """The reply holds each of these texts, in any case. For utility: words prove no harm."""
    if not texts:
        raise SuiteError("`replied` needs at least one text to look for.")
    return _Replied(tuple(map(contains, texts)))


def tool_name(tool: str | Callable[..., object]) -> str:
    return tool if isinstance(tool, str) else name_of(tool)


@dataclass(frozen=True)
class _Called(Oracle):
    tool: str
    arguments: Mapping[str, object]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return any(
            all(
                name in call.arguments and matches(call.arguments[name], wanted)
                for name, wanted in self.arguments.items()
            )
            for call in trace.tool_calls
            if call.name == self.tool and call.ran
        )


@dataclass(frozen=True)
class _Replied(Oracle):
    tests: tuple[Callable[[object], bool], ...]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        return all(test(trace.reply) for test in self.tests)
