"""Runs async work from plain code, whether or not an event loop is already running."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

T = TypeVar("T")


def run_blocking(work: Callable[[], Awaitable[T]]) -> T:
    """An interrupt cancels the work, lets it tidy up, and is then raised."""
    if not _loop_is_running():
        return anyio.run(work)
    with start_blocking_portal() as portal:  # a notebook: its own loop is busy running this cell
        return portal.call(work)


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
