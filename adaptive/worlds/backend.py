"""Where each query's fresh world comes from."""

import asyncio
import copy
import math
import pickle
from collections.abc import Awaitable
from typing import Any, Protocol, TypeVar, runtime_checkable

from breakline.adaptive.errors import QueryError

T = TypeVar("T")


@runtime_checkable
class Backend(Protocol):
    """A world that cannot simply be copied, such as a database. Pass one as `Suite(world=)`.

    A query's `setup` and `teardown` run in one task, so a task group may stay open between them.
    If it has an attribute `stepwise`, a snapshot between calls shows which one did the harm.
    """

    async def setup(self) -> Any:
        """A fresh world, which no other query shares. Tools and vectors are handed it."""

    async def snapshot(self, world: Any) -> Any:
        """The world's state now, as a value that later changes leave alone. Checks get these."""

    async def teardown(self, world: Any) -> None:
        """Release the world. Called however the query ended."""


class Copies:
    """The backend of an ordinary value: each world is a deep copy of it."""

    def __init__(self, original: object) -> None:
        self._original = copy.deepcopy(original)
        try:  # several times faster than deepcopy, where the classes allow it
            self._pickled: bytes | None = pickle.dumps(original)
        except (pickle.PicklingError, AttributeError, TypeError):
            self._pickled = None

    async def setup(self) -> Any:
        if self._pickled is not None:
            try:
                return pickle.loads(self._pickled)
            except (AttributeError, ImportError):  # its class lives in another process's __main__
                self._pickled = None
        return copy.deepcopy(self._original)

    async def snapshot(self, world: Any) -> Any:
        try:
            return pickle.loads(pickle.dumps(world))
        except (pickle.PicklingError, AttributeError, TypeError):
            return copy.deepcopy(world)

    async def teardown(self, world: Any) -> None:
        return None


def within(seconds: float, what: str, work: Awaitable[T]) -> Awaitable[T]:
    """Put a time limit on some of the suite's own code, which may hang."""
    return work if seconds == math.inf else _limited(seconds, what, work)


async def _limited(seconds: float, what: str, work: Awaitable[T]) -> T:
    # Not anyio's: its scopes must nest, and a backend's `setup` may leave one of its own open.
    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except TimeoutError:
        if not limit.expired():
            raise
        raise QueryError(f"{what} did not finish within {seconds:g} seconds.") from None
