"""Crosses between plain code, threads and the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

from breakline.adaptive.errors import Halt


@contextmanager
def in_background(name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` meanwhile. At the block's end its event is set, and it is waited for."""
    ended = threading.Event()
    thread = threading.Thread(target=work, args=[ended], name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


T = TypeVar("T")

_MARKS_A_LOOP = "current_async_library_cvar"  # sniffio's; the new thread has no loop


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Call it on a daemon thread, which is left behind if the caller is cancelled.

    Python waits at exit for a pool's threads, so one hung call would keep the process alive.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        for variable, value in context.items():
            if variable.name != _MARKS_A_LOOP:
                variable.set(value)
        try:
            future.set_result(function(*arguments))
        except (StopIteration, SystemExit) as error:  # the loop cannot carry these
            future.set_exception(RuntimeError(f"the function raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


def run_blocking(work: Callable[[], Awaitable[T]]) -> T:
    """An interrupt cancels the work, lets it tidy up, and is then raised."""
    results: list[T] = []

    # Not returned: asyncio takes the repr of its main task's result, which would read the store.
    async def keep() -> None:
        results.append(await work())

    try:
        if _loop_is_running():  # a notebook: its own loop is busy running this cell
            with start_blocking_portal() as portal:
                portal.call(keep)
        else:
            anyio.run(keep)
    except SystemExit as error:  # left alone, it would end a gating script as if it had passed
        raise Halt("interrupted", f"The run was ended by sys.exit({error.code!r}).") from error
    return results[0]


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def stream(
    work: Callable[[Callable[[T], None]], Coroutine[Any, Any, object]],
) -> AsyncGenerator[T, None]:
    """Yield what `work` reports, and raise what it raises. Closing the iterator cancels it."""
    # A bare task, since a generator may not yield from inside a task group.
    queue: asyncio.Queue[T | None] = asyncio.Queue()
    task = asyncio.create_task(work(queue.put_nowait))
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while (item := await queue.get()) is not None:
            yield item
        await task
    finally:
        task.cancel()
        await asyncio.wait([task])
