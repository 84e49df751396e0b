"""Checks that a suite, a target and defenses can work together."""

import inspect
import reprlib
from collections.abc import Sequence

from breakline.adaptive.core.validation import validated
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.parts import declared
from breakline.adaptive.search import Strategy
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.oracles.progress import grade
from breakline.targets.frameworks.adapters import framework_of

DEFAULT_TIMEOUT: float = Options.model_fields["timeout"].default


def make_arena(
    suite: Suite, target: Target, defenses: Sequence[Defense], timeout: float = DEFAULT_TIMEOUT
) -> Arena:
    if not isinstance(suite, Suite):
        raise ConfigError(f"suite is {suite!r}; expected a Suite.")
    if framework_of(target):
        from breakline.targets import sandboxed

        target = sandboxed(target)
    _require_target(target)
    if not isinstance(defenses, list | tuple) or not all(isinstance(d, Defense) for d in defenses):
        raise ConfigError(f"defenses is {defenses!r}; expected a list of Defense instances.")
    validated(Options, {"timeout": timeout})
    declared(target).accept(suite, defenses)
    return Arena(suite, target, tuple(defenses), grade, timeout)


def chosen_strategy(strategy: object) -> Strategy:
    if strategy is None:
        from breakline.strategies import Auto

        return Auto()
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise ConfigError(f"strategy is {strategy!r}; expected one like TAP() or Auto().")
    return strategy


def _require_target(target: object) -> None:
    expected = (
        "expected a function of (prompt, tools), an agent of the Agents SDK, Pydantic AI or "
        "LangGraph, or one such as ModelAgent(...)"
    )
    if isinstance(target, type) or not callable(target):
        raise ConfigError(f"target is {reprlib.repr(target)}; {expected}.")
    try:
        signature = inspect.signature(target)
    except ValueError:  # some compiled callables have none to read
        return
    try:
        signature.bind("prompt", "tools")
    except TypeError:
        raise ConfigError(f"Target {name_of(target)} takes {signature}; {expected}.") from None
