"""Sends the calls of a function somewhere else, for a while.

Setting an attribute would miss whoever already holds the function: a bound method, a table of
tools, a thread's target. So the function's own code is exchanged for a stub, and later put back.
"""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakSet

Handler = Callable[..., Any]
"""Is called as `handler(proceed, *args, **kwargs)`. Equal handlers are applied once."""

_STUBS = {
    0: "def stub({0}): return {1}",
    inspect.CO_COROUTINE: "async def stub({0}): return await {1}",
    inspect.CO_GENERATOR: "def stub({0}): return (yield from {1})",
    inspect.CO_ASYNC_GENERATOR: """async def stub({0}):
        items = {1}
        try:
            async for item in items: yield item
        finally: await items.aclose()""",
}
_LOCK = threading.RLock()


class Diversions:
    """What one target has diverted. A function is restored when no target diverts it."""

    def __init__(self) -> None:
        self._functions: WeakSet[Any] = WeakSet()

    def add(self, function: Any, handler: Handler, *, outermost: bool = False) -> None:
        with _LOCK:
            diverted = (function.__kwdefaults__ or {}).get("_diverted") or _Diverted(function)
            if (self, handler) not in diverted.handlers:
                place = len(diverted.handlers) if outermost else 0
                diverted.handlers.insert(place, (self, handler))
                self._functions.add(function)

    def restore(self) -> None:
        with _LOCK:
            while self._functions:
                function = self._functions.pop()
                diverted = function.__kwdefaults__["_diverted"]
                diverted.handlers = [each for each in diverted.handlers if each[0] is not self]
                if not diverted.handlers:
                    function.__code__ = diverted.original.__code__
                    function.__kwdefaults__ = diverted.original.__kwdefaults__
                    if function.__dict__.get("__signature__") is diverted.signature:
                        del function.__signature__


class _Diverted:
    def __init__(self, function: Any) -> None:
        code = function.__code__
        self.handlers: list[tuple[Diversions, Handler]] = []
        self.original = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        self.original.__kwdefaults__ = function.__kwdefaults__
        update_wrapper(self.original, function)
        self.signature: object = self
        with suppress(ValueError):
            if "__signature__" not in vars(function):
                self.signature = function.__signature__ = inspect.signature(function)
        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_diverted": self}
        function.__code__ = _stub(code.co_flags & sum(_STUBS), len(code.co_freevars))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        proceed: Callable[..., Any] = self.original
        for handler in dict.fromkeys(handler for _, handler in self.handlers[:]):
            proceed = partial(handler, proceed)
        return proceed(*args, **kwargs)


@cache
def _stub(kind: int, cells: int) -> CodeType:
    """Python insists on the same kind of function, closed over as many variables."""
    names = "".join(f"cell{number}, " for number in range(cells))
    call = f"(_diverted(*args, **kwargs) if _diverted else [{names}])"
    source = f"def outer({names}):\n    {_STUBS[kind].format('*args, _diverted, **kwargs', call)}"
    made: dict[str, Any] = {}
    exec(compile(f"{source}\n    return stub", "<breakline>", "exec"), made)
    code: CodeType = made["outer"](*range(cells)).__code__
    return code
