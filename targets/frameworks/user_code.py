"""Reads what a user's function refers to, without running it."""

import ast
import inspect
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Literal

Asks = Literal["never", "sometimes", "always"]

_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_RUNNERS = {("agents", "Runner"), ("pydantic_ai", "AbstractAgent"), ("langgraph", "Pregel")}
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


def only_delegates(function: object) -> bool:
    """Whether a tool's body does nothing but run an agent, whose own tools are then swapped."""
    if not isinstance(function, FunctionType):
        return False
    statements = _statements(function.__code__)
    nodes = [node for statement in statements for node in ast.walk(statement)]
    known = {**function.__globals__, **dict(_closure(function))}
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    runs = [callee for callee in calls if _runs_an_agent(callee, known)]
    harmless = [callee for callee in calls if getattr(callee, "id", None) == "str"]
    stores = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
    return (
        0 < len(runs) == len(calls) - len(harmless)
        and all(isinstance(each, ast.Expr | ast.Assign | ast.Return) for each in statements)
        and all(isinstance(node, ast.Name) for node in stores)
    )


def _runs_an_agent(callee: ast.expr, known: Mapping[str, object]) -> bool:
    match callee:
        case ast.Attribute(named, "run" | "run_sync" | "invoke" | "ainvoke"):
            owner = _looked_up(named, known)
            kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
            return any((k.__module__.partition(".")[0], k.__name__) in _RUNNERS for k in kinds)
    return False


def _looked_up(node: ast.expr, known: Mapping[str, object]) -> object:
    """What a name stands for, also in a module, as `agents.Runner` is."""
    match node:
        case ast.Name(name):
            return known.get(name)
        case ast.Attribute(left, name) if isinstance(module := _looked_up(left, known), ModuleType):
            return vars(module).get(name)
    return None


@lru_cache(maxsize=1024)
def _statements(code: CodeType) -> list[ast.stmt]:
    """Empty if the source cannot be had."""
    with suppress(OSError, SyntaxError):
        match ast.parse(textwrap.dedent(inspect.getsource(code))).body:
            case [ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body)]:
                return body
    return []


def _always_pauses(function: FunctionType, pause: str) -> bool:
    for statement in _statements(function.__code__):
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


def _closure(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents


def _used_by(function: FunctionType) -> Iterator[object]:
    yield from (value for _, value in _closure(function))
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
