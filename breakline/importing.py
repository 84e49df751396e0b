"""Imports and calls what a user names, so that any mistake reads as theirs to fix."""

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import BreaklineError, ConfigError, explain, suggest


def construct(
    factory: Callable[..., Any], what: str, arguments: list[str], options: Mapping[str, Any]
) -> Any:
    """Call a factory with what a user typed."""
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


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    here = str(Path.cwd())
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename.startswith(here) and "site-packages" not in f.filename]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
