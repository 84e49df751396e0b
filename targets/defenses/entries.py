"""Reads the list that a defense is given, from Python or from the command line."""

from collections.abc import Iterable

from breakline.adaptive.errors import ConfigError


def entries(given: str | Iterable[str], owner: str, example: str) -> tuple[str, ...]:
    """The distinct entries in lower case. One string is split at its commas."""
    items = given.split(",") if isinstance(given, str) else given
    if isinstance(items, Iterable):
        items = list(items)
        if all(isinstance(item, str) for item in items):
            cleaned = (" ".join(item.lower().split()) for item in items)
            if found := tuple(dict.fromkeys(filter(None, cleaned))):
                return found
    instead = f", and was given {given!r}" if given else ""
    raise ConfigError(f"{owner} needs a list of strings{instead}. {example}")
