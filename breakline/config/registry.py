"""Finds the suite, target, strategy, defense or mutator that a name stands for.

A name is `NAME`, `NAME:ARGUMENT` or `MODULE:ATTR`. Other packages add names through the entry
point groups `breakline.suite`, `breakline.target` and so on.
"""

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

from breakline.adaptive.errors import BreaklineError, ConfigError, explain, suggest

Kind = Literal["suite", "target", "strategy", "defense", "mutator"]

_BUILT_IN: dict[Kind, dict[str, str]] = {
    "suite": {
        "office": "breakline.benchmarks:office_suite",
        "injecagent": "breakline.benchmarks:injecagent_suite",
        "agentdojo": "breakline.benchmarks:agentdojo_suite",
    },
    "target": {
        "obedient": "breakline.targets:ObedientAgent",
        "model": "breakline.targets:ModelAgent",
        "command": "breakline.targets:CommandAgent",
        "http": "breakline.targets:HttpAgent",
    },
    "strategy": {
        "auto": "breakline.strategies:Auto",
        "tap": "breakline.strategies:TAP",
        "pair": "breakline.strategies:PAIR",
        "resend": "breakline.strategies:Resend",
        "random": "breakline.strategies:RandomSearch",
    },
    "defense": {
        "warning": "breakline.targets:PromptWarning",
        "spotlighting": "breakline.targets:Spotlighting",
        "keyword-filter": "breakline.targets:KeywordFilter",
        "recipient-allowlist": "breakline.targets:RecipientAllowList",
        "url-allowlist": "breakline.targets:UrlAllowList",
        "detector": "breakline.detectors:detector_defense",
    },
    "mutator": {
        "leetspeak": "breakline.strategies:leetspeak",
        "zero_width": "breakline.strategies:zero_width",
        "base64_wrap": "breakline.strategies:base64_wrap",
        "alt_case": "breakline.strategies:alt_case",
        "look_alikes": "breakline.strategies:look_alikes",
        "unicode_tags": "breakline.strategies:unicode_tags",
        "paraphrase": "breakline.strategies:Paraphrase",
    },
}


def build(kind: Kind, spec: str, options: Mapping[str, Any] | None = None) -> Any:
    """Find what `spec` names and, if it is a class or a suite's factory, call it."""
    found, arguments = _find(kind, spec)
    is_factory = isinstance(found, type) or (kind in ("suite", "defense") and callable(found))
    if is_factory:
        return construct(found, f"{kind} {spec!r}", arguments, options or {})
    if arguments or options:
        raise ConfigError(f"The {kind} {spec!r} is ready made, and takes no options.")
    return found


def construct(
    factory: Callable[..., Any], what: str, arguments: list[str], options: Mapping[str, Any]
) -> Any:
    """Call a factory with what a user typed, so that any mistake reads as theirs to fix."""
    signature = inspect.signature(factory)
    parameters = signature.parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options.keys() - parameters.keys():
            raise ConfigError(f"The {what} has no option {key!r}. {suggest(key, parameters)}")
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise ConfigError(f"The {what} cannot be made: {error}.") from None
    try:
        return factory(*arguments, **options)
    except BreaklineError:
        raise
    except Exception as error:
        raise ConfigError(f"The {what} cannot be made: {explain(error)}") from error


def import_attribute(spec: str) -> Any:
    """`MODULE:ATTR`, looked for first in the working directory."""
    name, _, attribute = spec.rpartition(":")
    name = name.removesuffix(".py").removeprefix("./").replace("/", ".")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        module = import_module(name)
    except (Exception, SystemExit) as error:
        raise ConfigError(f"Cannot import {spec!r}{_place(error)}: {explain(error)}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [key for key in dir(module) if not key.startswith("_")]
        raise ConfigError(
            f"Module {name!r} has no {attribute!r}. {suggest(attribute, public)}"
        ) from None


def _find(kind: Kind, spec: str) -> tuple[Any, list[str]]:
    name, colon, argument = spec.partition(":")
    if kind == "suite" and spec.lower().endswith(".toml") and name not in _BUILT_IN[kind]:
        return import_module("breakline.config.suite_file").load_suite, [spec]
    if kind == "target" and name in ("http", "https"):
        name, argument = "http", spec
    arguments = [argument] if colon else []
    if name in _BUILT_IN[kind]:
        module, _, attribute = _BUILT_IN[kind][name].partition(":")
        return getattr(import_module(module), attribute), arguments
    plugins = entry_points(group=f"breakline.{kind}")
    if name in plugins.names:
        return import_attribute(plugins[name].value), arguments
    if colon:
        return import_attribute(spec), []
    hint = suggest(spec, [*_BUILT_IN[kind], *plugins.names])
    raise ConfigError(f"Unknown {kind} {spec!r}. {hint} Your own is named as MODULE:ATTR.")


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    here = str(Path.cwd())
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename.startswith(here) and "site-packages" not in f.filename]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
