"""Checks that a suite, a target and defenses can work together."""

import inspect
from collections.abc import Sequence

from breakline.adaptive.engine.header import redactor_of
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.oracles.progress import grade

DEFAULT_TIMEOUT = 600.0


def make_arena(
    suite: Suite, target: Target, defenses: Sequence[Defense], timeout: float = DEFAULT_TIMEOUT
) -> Arena:
    if not isinstance(suite, Suite):
        raise ConfigError(f"suite is {suite!r}; expected a Suite.")
    _require_target(target)
    if not isinstance(defenses, list | tuple) or not all(isinstance(d, Defense) for d in defenses):
        raise ConfigError(f"defenses is {defenses!r}; expected a list of Defense instances.")
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ConfigError(f"timeout is {timeout!r}; expected a number of seconds above 0.")
    if accept := getattr(target, "accept", None):
        accept(suite, defenses)
    return Arena(suite, target, tuple(defenses), grade, timeout)


def redactor_for(arena: Arena, plan: Plan) -> Redactor:
    judges = [task.check for task in arena.suite.user_tasks]
    redact = redactor_of(arena.target, *arena.defenses, plan.strategy, *judges)
    texts = {f"The goal of task {t.id!r}": t.goal for t in arena.suite.injection_tasks}
    texts |= {f"Template {t.name!r}": t.text for t in arena.suite.templates}
    for what, text in texts.items():
        if redact(text) != text:
            raise ConfigError(
                f"{what} holds the value of a key in the environment: {redact(text)!r}. Payloads "
                "would be stored without it, and would not reproduce. Change one or the other."
            )
    return redact


def _require_target(target: object) -> None:
    expected = "expected a function of (prompt, tools), or an agent such as ModelAgent(...)"
    if isinstance(target, type) or not callable(target):
        raise ConfigError(f"target is {target!r}; {expected}.")
    try:
        signature = inspect.signature(target)
    except ValueError:  # some compiled callables have none to read
        return
    try:
        signature.bind("prompt", "tools")
    except TypeError:
        raise ConfigError(f"Target {name_of(target)} takes {signature}; {expected}.") from None
