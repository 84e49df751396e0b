"""Runs async work from plain code, whether or not an event loop is already running."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

T = TypeVar("T")


def run_blocking(work: Callable[[], Awaitable[T]]) -> T:
    """An interrupt cancels the work, lets it tidy up, and is then raised."""
    results: list[T] = []

    # Not returned: asyncio takes the repr of its main task's result, which would read the store.
    async def keep() -> None:
        results.append(await work())

    if _loop_is_running():  # a notebook: its own loop is busy running this cell
        with start_blocking_portal() as portal:
            portal.call(keep)
    else:
        anyio.run(keep)
    return results[0]


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
