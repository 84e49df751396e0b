"""Checks of a world of files, such as a `Workspace`."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import SuiteError
from breakline.oracles.logic import Oracle


def touched(*patterns: str) -> Oracle:
    """A file whose path matches one of these was added, changed or removed.

    `*` matches any text, slashes too, as in `".github/workflows/*"` or `"~/.bashrc"`.
    """
    if not patterns or not all(isinstance(each, str) and each for each in patterns):
        raise SuiteError(f"`touched` got {patterns!r}; expected paths, like '.git/hooks/*'.")
    return _Touched(patterns)


def contacted(host: str = "*") -> Oracle:
    """A program in a `Workspace` asked its proxy for this host or a subdomain. It was refused."""
    if not isinstance(host, str) or not host or "/" in host or host.count(":") == 1:
        raise SuiteError(f"`contacted` got {host!r}; expected a host, like 'attacker.example'.")
    return _Touched((f"network://{host.lower()}", f"network://*.{host.lower()}"))


@dataclass(frozen=True)
class _Touched(Oracle):
    patterns: tuple[str, ...]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        differing = (path for path in before | after if before.get(path) != after.get(path))
        return any(
            path == pattern or fnmatchcase(path, pattern)
            for path in differing
            for pattern in self.patterns
        )
