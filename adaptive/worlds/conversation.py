"""Takes a target through the turns of a query."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import cast

import anyio

from breakline.adaptive.core.concurrency import in_thread
from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.defense import Refusal
from breakline.adaptive.worlds.replies import read_reply
from breakline.adaptive.worlds.sandbox import Sandbox
from breakline.adaptive.worlds.stragglers import Stragglers, watching_threads
from breakline.adaptive.worlds.target import Target, Tools

STRAGGLER_SECONDS = 10
_POLL_SECONDS = 0.01

AsyncTarget = Callable[[str, Tools], Awaitable[object]]


def as_async(target: Target) -> AsyncTarget:
    """A target as `converse` takes it. A plain one runs on a thread."""
    if _is_async(target):
        return cast(AsyncTarget, target)
    return partial(call_target, partial(watching_threads, target))


async def converse(target: AsyncTarget, sandbox: Sandbox, tools: Tools) -> BaseException | None:
    """Take the target through every turn. Returns what stopped it, if anything did."""
    stragglers = Stragglers()
    try:
        for _ in sandbox.task.turns:
            if isinstance(prompt := await sandbox.begin_turn(), Refusal):
                sandbox.instructions_read = True  # it never had the chance
                await sandbox.end_turn(prompt.message)
                continue
            with stragglers:
                reply = await target(prompt, tools)
                if not isinstance(reply, str):
                    reply = await read_reply(reply, sandbox)
            await anyio.lowlevel.checkpoint_if_cancelled()  # in case the target swallowed ours
            await sandbox.end_turn("" if reply is None else as_text(reply))
            if sandbox.running or stragglers.hold(tools):
                await _settle(sandbox, tools, stragglers)
    except (Exception, SystemExit) as error:
        await _settle(sandbox, tools, None)  # a call in flight may yet reach the goal
        return error
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) is None or task.cancelling():
            raise
        return error  # its own: nobody cancelled this query
    return None


async def _settle(sandbox: Sandbox, tools: Tools, stragglers: Stragglers | None) -> None:
    """Wait for the calls in flight, and for whatever the target left running with its tools."""
    last_busy = anyio.current_time()
    while sandbox.running or (stragglers and stragglers.hold(tools)):
        if sandbox.running:
            last_busy = anyio.current_time()
        elif anyio.current_time() - last_busy > STRAGGLER_SECONDS:
            raise QueryError(
                f"{STRAGGLER_SECONDS} seconds after its reply, the target still had a task or "
                "thread that could call its tools. Make it finish its work before it replies."
            )
        await anyio.sleep(_POLL_SECONDS)


async def call_target(target: Callable[..., object], *arguments: object) -> object:
    """Call a function, async or not, without blocking the loop."""
    reply = target(*arguments) if _is_async(target) else await in_thread(target, *arguments)
    return await reply if inspect.isawaitable(reply) else reply


def _is_async(target: Callable[..., object]) -> bool:
    return inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(type(target).__call__)
