"""Notices that an agent's code has changed since a run, as far as this process can see."""

import inspect
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from breakline.adaptive.text.plain import digest

_TARGET = ""
_NOT_THE_AGENT = ("breakline", "__main__", "__mp_main__")
"""The script is left out, since it is where a limit is raised or a folder is named."""


def source_of(target: object, *, modules: bool) -> dict[str, str]:
    """A hash of the target's own function or class, and of each of the project's `modules`.

    Those are all that have been imported and are not installed.
    """
    hashes, own = {_TARGET: ""}, target if inspect.isroutine(target) else type(target)
    if not str(own.__module__).startswith("breakline."):
        with suppress(OSError, TypeError, SyntaxError):
            hashes[_TARGET] = digest(inspect.getsource(own))
    standard = sysconfig.get_path("stdlib")
    for name in list(sys.modules) if modules else ():
        file = _loaded_from(name)
        installed = not file or "-packages" in file or file.startswith(standard)
        if not installed and name.partition(".")[0] not in _NOT_THE_AGENT:
            hashes[name] = _hash(file)
    return hashes


def has_changed(then: Mapping[str, str], target: object) -> bool:
    """A module that has gone is no change by itself: whatever imported it has changed too."""
    now = {name: _hash(_loaded_from(name) or _found(name)) for name in then if name != _TARGET}
    now |= source_of(target, modules=False)
    return any(now[name] not in ("", was) for name, was in then.items())


def _loaded_from(name: str) -> str:
    return str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or "")


def _found(name: str) -> str:
    """For one that the agent imports only as it runs. Nothing is imported to find it."""
    *packages, module = name.split(".")
    spec = PathFinder.find_spec(module, [str(Path(root, *packages)) for root in sys.path])
    return (spec and spec.origin) or ""


def _hash(file: str) -> str:
    with suppress(OSError):
        return digest(Path(file).read_text("latin-1"))
    return ""
