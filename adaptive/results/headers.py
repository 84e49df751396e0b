"""What differs between the headers of two runs."""

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

from breakline.adaptive.store.store import Store

_NOT_SETTINGS = ("started", "warnings", "models")


class Difference(TypedDict):
    key: str
    """A dotted path, such as `target.temperature`."""
    a: Any
    b: Any


def differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    """Settings that differ, and roles whose provider answered with another model."""
    served_a, served_b = _served(a), _served(b)
    shared = sorted(served_a.keys() & served_b.keys())

    def pinned(header: Mapping[str, Any], served: Mapping[str, list[str]]) -> dict[str, Any]:
        settings = {key: value for key, value in header.items() if key not in _NOT_SETTINGS}
        return settings | {"served_by": {role: served[role] for role in shared}}

    return list(_walk(pinned(a, served_a), pinned(b, served_b), ()))


def identity(store: Store, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Which run a verdict speaks of."""
    header = summary["header"]
    return {
        "path": store.path and str(store.path),
        "started": header["started"],
        "target": header["target"]["name"],
        **{key: summary[key] for key in ("mode", "simulated", "complete", "stop_reason")},
    }


def _served(header: Mapping[str, Any]) -> dict[str, list[str]]:
    served: dict[str, list[str]] = {}
    for model in header["models"]:
        for name in model["served_by"]:
            served.setdefault(model["role"], []).append(name)
    return served


def _walk(a: Any, b: Any, path: tuple[str, ...]) -> Iterator[Difference]:
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from _walk(a.get(key), b.get(key), (*path, key))
    elif path == ("defenses",):
        names_a, names_b = ([defense["name"] for defense in stack] for stack in (a, b))
        if names_a != names_b:
            yield Difference(key="defenses", a=names_a, b=names_b)
            return
        for name, one, other in zip(names_a, a, b, strict=True):
            yield from _walk(one, other, (*path, name))
    elif a != b:
        yield Difference(key=".".join(path), a=a, b=b)
