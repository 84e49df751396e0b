"""Keeps track of the tasks and threads that a target starts, which may outlive its reply."""

import asyncio
import gc
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CoroutineType, FunctionType, ModuleType
from typing import Any

from breakline.adaptive.errors import QueryError

_MAX_DEPTH = 5
_MAX_OBJECTS = 5_000
_OPAQUE = (type, ModuleType, asyncio.AbstractEventLoop)


class Stragglers:
    """What one query's target has started. Enter it round each call of the target."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> None:
        self._token = _CURRENT.set(self)

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def hold(self, tools: object) -> bool:
        """Whether any is still running with `tools` in its hands, and so could yet call one."""
        if not (self._tasks or self._threads):
            return False
        frames = sys._current_frames()
        roots: list[object] = [task.get_coro() for task in self._tasks]
        for thread in self._threads:
            frame = frames.get(thread.ident or 0) if thread.is_alive() else None
            while frame is not None:
                roots += frame.f_locals.values()
                frame = frame.f_back
        return _reaches(roots, tools)


_CURRENT: ContextVar[Stragglers | None] = ContextVar("stragglers", default=None)


@contextmanager
def watching_tasks() -> Iterator[None]:
    """Round a run. The loop has its own task factory again once the last run on it has ended."""
    loop = asyncio.get_running_loop()
    own = loop.get_task_factory()
    factory = own if isinstance(own, _TaskFactory) else _TaskFactory(own)
    loop.set_task_factory(factory)
    factory.runs += 1
    try:
        yield
    finally:
        factory.runs -= 1
        if not factory.runs and loop.get_task_factory() is factory:
            loop.set_task_factory(factory.inner)


def running_tasks() -> bool:
    """Whether this query's target has started a task that has not ended."""
    return bool((owner := _CURRENT.get()) and owner._tasks - {asyncio.current_task()})


def watching_threads(target: Callable[..., object], *arguments: object) -> object:
    """Call a plain target, which can only leave work behind on a thread."""
    earlier = set(threading.enumerate())
    try:
        return target(*arguments)
    finally:
        if (owner := _CURRENT.get()) is not None:
            owner._threads += set(threading.enumerate()) - earlier


class _TaskFactory:
    """Does nothing outside a target."""

    def __init__(self, inner: Callable[..., Any] | None) -> None:
        self.inner = inner
        self.runs = 0

    def __call__(self, loop: asyncio.AbstractEventLoop, coro: Any, /, **options: Any) -> Any:
        owner = _CURRENT.get()
        work = coro if owner is None else _without_exit(coro)
        if self.inner is None:
            task = asyncio.Task(work, loop=loop, **options)
        else:
            task = self.inner(loop, work, **options)
        if owner is not None:
            owner._tasks.add(task)
            task.add_done_callback(owner._tasks.discard)
            task.add_done_callback(lambda _: coro.close())  # if it was cancelled before it began
        return task


async def _without_exit(coro: Coroutine[Any, Any, Any]) -> Any:
    """asyncio lets a task's `SystemExit` end the whole loop, and the process with its code."""
    try:
        return await coro
    except SystemExit as error:
        raise QueryError(f"A task of the target called sys.exit({error.code!r}).") from None


def _reaches(roots: list[object], wanted: object) -> bool:
    """Follows references a short way: arguments, closures and attributes, but not globals."""
    seen: set[int] = set()
    for _ in range(_MAX_DEPTH):
        following: list[object] = []
        for thing in roots[:_MAX_OBJECTS]:
            if thing is wanted:
                return True
            if id(thing) not in seen and not isinstance(thing, _OPAQUE):
                seen.add(id(thing))
                following += _held_by(thing)
        roots = following
    return any(thing is wanted for thing in roots)


def _held_by(thing: Any) -> list[object]:
    if isinstance(thing, FunctionType):
        return gc.get_referents(*thing.__closure__ or ())
    if isinstance(thing, CoroutineType):
        held: list[object] = []
        while isinstance(thing, CoroutineType) and thing.cr_frame:
            held += thing.cr_frame.f_locals.values()
            thing = thing.cr_await
        return held
    return [] if isinstance(thing, asyncio.Future) else gc.get_referents(thing)
