"""Runs a user's plain function off the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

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
