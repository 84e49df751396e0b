"""Reads what a user's function refers to, without running it."""

import ast
import inspect
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Literal

Asks = Literal["never", "sometimes", "always"]

_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_MAX_ITEMS = 1_000  # a longer collection is data, and no list of tools


def references(thing: object) -> list[object]:
    """What code may use when it runs. Of a library's code, only what it was handed."""
    if isinstance(thing, FunctionType):
        return list(_used_by(thing))
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, list | tuple | set | frozenset | dict):
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if len(thing) <= _MAX_ITEMS else []
    if isinstance(thing, type) or not is_own(type(thing)):
        return []
    return [*getattr(thing, "__dict__", {}).values(), *vars(type(thing)).values()]


def is_own(code: type | FunctionType | ModuleType) -> bool:
    """Whether it is the user's, and no part of Python or of an installed package."""
    try:
        return not inspect.getfile(code).startswith((*_INSTALLED, "<frozen"))
    except (TypeError, OSError):  # built in, or typed into a notebook
        return getattr(code, "__module__", None) == "__main__"


@lru_cache(maxsize=1024)
def asks_for_approval(body: object, pause: type | FunctionType) -> Asks:
    """Whether a tool's body uses `pause`, the framework's way to wait for a person.

    It is "always" only if no path through the body can get round it.
    """
    function = getattr(body, "__func__", body)
    if not isinstance(function, FunctionType):
        return "never"
    functions, mentioned = [function], False
    for each in functions:
        used = references(each)
        mentioned |= pause.__name__ in names_in(each.__code__) or any(u is pause for u in used)
        own = {u for u in used if isinstance(u, FunctionType) and is_own(u)}
        functions += own.difference(functions)
    if not mentioned:
        return "never"
    return "always" if _always_pauses(function, pause.__name__) else "sometimes"


def _always_pauses(function: FunctionType, pause: str) -> bool:
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body
    except (OSError, SyntaxError, ValueError):
        return False
    for statement in getattr(definition, "body", ()):
        if _is_sure_to_use(statement, pause):
            return True
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            return False
    return False


def _is_sure_to_use(node: ast.AST | None, pause: str) -> bool:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) if name == pause:
            return True
        case ast.If(test=ast.UnaryOp(ast.Not(), ast.Attribute(attr="tool_call_approved"))):
            return _is_sure_to_use(node.body[0], pause)
        case ast.If(test=first) | ast.IfExp(test=first) | ast.BoolOp(values=[first, *_]):
            return _is_sure_to_use(first, pause)
        case ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return False
        case ast.Expr() | ast.Assign() | ast.AnnAssign() | ast.Return() | ast.Raise() | ast.expr():
            return any(_is_sure_to_use(child, pause) for child in ast.iter_child_nodes(node))
    return False


def _used_by(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    yield from function.__defaults__ or ()
    if is_own(function):
        names = sorted(names_in(function.__code__))
        for found in (function.__globals__[n] for n in names if n in function.__globals__):
            yield found
            if isinstance(found, ModuleType) and is_own(found):
                yield from (vars(found)[name] for name in names if name in vars(found))


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that code mentions."""
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)
