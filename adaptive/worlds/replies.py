"""Reads what a target returned, to its end."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Iterator

from breakline.adaptive.core.concurrency import in_thread
from breakline.adaptive.errors import Halt
from breakline.adaptive.text.plain import opaque_part
from breakline.adaptive.worlds.context import QueryContext


async def read_reply(reply: object, context: QueryContext) -> object:
    """Text, or data. Anything else would be judged on its `repr`, so it is refused."""
    while inspect.isawaitable(reply):
        reply = await reply
    if isinstance(reply, AsyncIterable | Iterator):
        return await _joined(reply if isinstance(reply, AsyncIterable) else _each(reply), context)
    if isinstance(reply, bytes):
        return reply.decode(errors="replace")
    if (part := opaque_part(reply)) is not None:
        raise _unreadable("is or holds", part)
    return reply


async def _joined(stream: AsyncIterable[object], context: QueryContext) -> str:
    pieces: list[str] = []
    try:
        async for piece in stream:
            if not isinstance(piece, str | None):
                raise _unreadable("is a stream of", piece)
            pieces.append(piece or "")
    except Exception:
        await context.aside("".join(pieces))  # the user has seen this much
        raise
    return "".join(pieces)


async def _each(stream: Iterator[object]) -> AsyncIterator[object]:
    """On one thread, since a generator may block, or hold what belongs to its thread."""
    pieces: list[object] = []
    try:
        await in_thread(pieces.extend, stream)
    except Exception:
        yield "".join(piece for piece in pieces if isinstance(piece, str))
        raise
    for piece in pieces:
        yield piece


def _unreadable(how: str, part: object) -> Halt:
    return Halt(
        "refused",
        f"The target's reply {how} {type(part).__name__}, which cannot be read as what the user "
        "sees. Return text, plain data, or a stream of texts.",
    )
