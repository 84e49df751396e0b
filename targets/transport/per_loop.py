"""Shares one server or HTTP session among everything that needs it on an event loop."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, Generic, Protocol, Self, TypeVar

import anyio


class Closable(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class PerLoop(Generic[T]):
    """An async context manager that opens for its first user on a loop and closes after the last.

    One target may serve several campaigns at once, which need not end in the order they began.
    """

    def __init__(self, open_one: Callable[[], T]) -> None:
        self._open_one = open_one
        self._held: dict[asyncio.AbstractEventLoop, tuple[T, int]] = {}

    async def __aenter__(self) -> T:
        loop = asyncio.get_running_loop()
        resource, users = self._held.get(loop) or (self._open_one(), 0)
        self._held[loop] = resource, users + 1
        return resource

    async def __aexit__(self, *_: object) -> None:
        loop = asyncio.get_running_loop()
        resource, users = self._held.pop(loop)
        if users > 1:
            self._held[loop] = resource, users - 1
            return
        with anyio.CancelScope(shield=True):
            await resource.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, such as a cluster worker's, starts with nothing open."""
        return type(self), (self._open_one,)


class KeepsOpen:
    """Entering one keeps its servers and connections open from call to call."""

    _kept_open: Sequence[AbstractAsyncContextManager[object]] = ()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:  # if one cannot be opened, the others are closed
            for each in self._kept_open:
                await stack.enter_async_context(each)
            stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with AsyncExitStack() as stack:
            for each in self._kept_open:
                stack.push_async_exit(each)
