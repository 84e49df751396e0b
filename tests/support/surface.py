"""Writes down a release's public surface: `python tests/support/surface.py > FILE`."""

import argparse
import dataclasses
import inspect
import json
from importlib import import_module

from breakline import cli

MODULES = ("", ".benchmarks", ".detectors", ".oracles", ".strategies", ".targets")


def parameters(function):
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name, default(p.default)] for p in signature.parameters.values()]


def default(value):
    if value is inspect.Parameter.empty:
        return "required"
    return repr(value) if isinstance(value, str | int | float | tuple | None) else "given"


def members(kind):
    names = {name for base in kind.__mro__ if ours(base) for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    return {
        name: parameters(member) if inspect.isfunction(member) else None
        for name in sorted(names)
        for member in [getattr(kind, name, None)]
        if not name.startswith("_") or name == "__call__"
    }


def ours(kind):
    return kind.__module__.startswith("breakline")


def names(modules=MODULES):
    found = {}
    for module in (import_module(f"breakline{name}") for name in modules):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = parameters(value) if callable(value) else None
            for member, signature in members(value).items() if isinstance(value, type) else ():
                found[f"{module.__name__}.{name}.{member}"] = signature
    return found


def flags():
    def walk(command, parser):
        yield command, sorted(parser._option_string_actions)
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, inner in action.choices.items():
                    yield from walk(f"{command} {name}", inner)

    found = {}
    for command in cli._COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"breakline.cli.{command}").add_arguments(parser)
        found.update(walk(command, parser))
    return found


if __name__ == "__main__":
    lines = [
        f'"{part}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in found.items())
        + "\n}"
        for part, found in {"names": names(), "flags": flags()}.items()
    ]
    print("{" + ",\n".join(lines) + "}")
