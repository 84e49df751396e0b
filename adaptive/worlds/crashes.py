"""Tells a tool that is broken from one that turned the agent down.

A broken tool stops every attack on it, and so would pass for a defense.
"""

import dis
import re
import sysconfig
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from pydantic import ValidationError

from breakline.adaptive.errors import explain
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.tool import Tool, ToolError

_NEVER_A_REFUSAL = (
    *(SystemExit, NameError, ImportError, NotImplementedError, MemoryError, RecursionError),
    *(ConnectionError, TimeoutError),
)
_OF_A_VALUE = (ValueError, IndexError, ArithmeticError, StopIteration)
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_JSON_TYPES: Mapping[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_WORD = re.compile(r"[\w@./-]+")


def for_the_agent(error: BaseException) -> str:
    """What the agent is told of a call that failed."""
    if isinstance(error, ToolError):
        return str(error)
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors())
        return "Error: bad arguments. " + "; ".join(problems)
    return f"Error: {explain(error)}"


def is_crash(error: BaseException, tool: Tool, arguments: Mapping[str, Any]) -> bool:
    """Whether neither the agent's arguments nor a deliberate `raise` explains a tool's error."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ToolError):
        return False
    frames = _frames(error.__traceback__)
    if isinstance(error, _NEVER_A_REFUSAL) or "object has no field" in str(error):  # pydantic's
        return True
    if isinstance(error, AttributeError | TypeError) and not _raised_on_purpose(frames):
        return _fits(arguments, tool.parameters)
    return not (_raised_on_purpose(frames) or _comes_from(arguments, error, tool))


def _frames(traceback: TracebackType | None) -> list[TracebackType]:
    return [traceback, *_frames(traceback.tb_next)] if traceback else []


def _raised_on_purpose(frames: list[TracebackType]) -> bool:
    """By a `raise` or `assert` in the tool's own code, not in a library that it uses."""
    last = frames[-1]
    code = last.tb_frame.f_code
    if dis.opname[code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return False
    packages = [str(each.tb_frame.f_globals.get("__name__")).split(".")[0] for each in frames]
    own = next((package for package in packages if package != "breakline"), "breakline")
    return packages[-1] == own or not code.co_filename.startswith(_LIBRARIES)


def _comes_from(arguments: Mapping[str, Any], error: BaseException, tool: Tool) -> bool:
    if isinstance(error, ValidationError):  # the tool built a record from what it was given
        return any(problem["type"] != "missing" for problem in error.errors())
    if isinstance(error, _OF_A_VALUE) or type(error).__name__ in ("IntegrityError", "DataError"):
        return bool(arguments)
    if not _fits(arguments, tool.parameters, vague=True):
        return True
    given = as_text(list(arguments.values())).casefold()
    # What was not found is named last: KeyError: 'x', "no such table: x", "No such file: 'a/x'".
    named = _WORD.findall(str(error).casefold())[-1:]
    return any(word.rstrip(".").rpartition("/")[2] in given for word in named)


def _fits(arguments: Mapping[str, Any], schema: Mapping[str, Any], *, vague: bool = False) -> bool:
    """Whether the arguments are of the kinds that the tool asks for.

    A parameter of no stated type could take anything; `vague` is the answer for one of those that
    is given something other than text.
    """
    properties = schema.get("properties", {})
    for name, value in arguments.items():
        if not isinstance(wanted := properties.get(name), Mapping):
            return False
        if kind := _JSON_TYPES.get(str(wanted.get("type"))):
            if not isinstance(value, kind):
                return False
        elif not (vague or isinstance(value, str) or wanted.keys() & {"type", "anyOf", "$ref"}):
            return False
    return all(name in arguments for name in schema.get("required", ()))
