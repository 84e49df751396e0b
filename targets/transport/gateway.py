"""Passes a program's requests to its model's provider, and shows each answer to an onlooker.

It imports aiohttp, so it is imported late.
"""

import logging
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
import anyio
from aiohttp import web
from yarl import URL

from breakline.adaptive.errors import Halt, explain
from breakline.adaptive.models.network import open_session
from breakline.adaptive.text.keys import REDACTED, Redactor
from breakline.adaptive.wire.answers import LAST_EVENT, answer_in
from breakline.targets.transport.outbound import MAX_BYTES, Outbound, end_to_end
from breakline.targets.transport.providers import (
    PROVIDERS,
)

_USAGE_EVENT = re.compile(rb'^data:(?=.*"choices": ?\[\]).*"usage": ?\{.*\n(\r?\n)?', re.MULTILINE)
_QUIET = logging.Logger("breakline.gateway", logging.CRITICAL)  # its lines would hold addresses

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Inbound(NamedTuple):
    """How a request ended."""

    status: int
    """0 if the provider was not reached."""
    headers: Mapping[str, str]
    text: str
    answer: dict[str, Any] | None = None
    """None unless it succeeded and came whole."""


class Gateway:
    """Forwards to where the environment's base URLs pointed when it was made."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = dict(environ)
        self._sessions: dict[str, aiohttp.ClientSession] = {}
        for provider in PROVIDERS:
            provider.address(environ, "/")  # a bad one is refused now

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def forward(
        self, request: web.BaseRequest, sent: Outbound, ended: Callable[[Inbound], None]
    ) -> web.StreamResponse:
        """`ended` is called once, even if this is cancelled, and before the program has it all."""
        address, tap = sent.provider.address(self.environ, sent.path), _Tap(sent, ended)
        try:
            if sent.provider.name not in self._sessions:
                self._sessions[sent.provider.name] = open_session(address)
            async with self._sessions[sent.provider.name].request(
                request.method,
                URL(address).update_query(sent.query),
                data=sent.data or None,
                headers=sent.headers,
                allow_redirects=False,
            ) as answer:
                return await tap.relay(request, answer)
        except (aiohttp.ClientError, TimeoutError, ValueError, Halt) as error:
            said = Redactor().message(f"No answer from {address}: {explain(error)}")
            if isinstance(error, aiohttp.ClientConnectorError | Halt):
                tap.end(Inbound(0, {}, said))
            return refusal(502, said)
        finally:
            tap.end()


class _Tap:
    """Keeps a copy of one answer as it passes."""

    def __init__(self, sent: Outbound, ended: Callable[[Inbound], None]) -> None:
        self._sent = sent
        self._ended: Callable[[Inbound], None] | None = ended
        self._status, self._headers = 200, dict[str, str]()  # with no answer, it may yet be billed
        self._copy = bytearray()
        self._streamed = False

    def end(self, how: Inbound | None = None) -> None:
        if (ended := self._ended) is None:
            return
        self._ended, text = None, self._copy.decode("utf-8-sig", "replace")
        whole = answer_in(self._sent.format, text, self._streamed) if self._status < 300 else None
        ended(how or Inbound(self._status, self._headers, text, whole))

    async def relay(
        self, request: web.BaseRequest, answer: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        self._status, self._headers = answer.status, end_to_end(answer.headers)
        self._streamed = answer.content_type == "text/event-stream"
        response = web.StreamResponse(status=answer.status, headers=self._headers)
        try:
            await response.prepare(request)
            async for piece in self._pieces(answer):
                await response.write(piece)
        except (aiohttp.ClientError, ConnectionError):
            self.end()
            if request.transport:  # or a stream that was cut would seem to have ended
                request.transport.close()
        self.end()
        return response

    async def _pieces(self, answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """As they come, or by whole lines where one is to be hidden."""
        held, key = b"", self._sent.hidden_key.encode()
        if key and answer.status >= 300:
            self._copy += await answer.read()
            yield bytes(self._copy.replace(key, REDACTED.encode()))
        async for chunk in answer.content.iter_any():
            if len(self._copy) <= MAX_BYTES:
                line = max(self._copy.rfind(b"\n"), 0) if self._streamed else 0
                self._copy += chunk
                if self._streamed and b"\n" in chunk and LAST_EVENT.search(self._copy, line):
                    self.end()
            if self._sent.hide_usage and self._streamed and len(held) <= MAX_BYTES:
                lines, end, held = (held + chunk).rpartition(b"\n")
                chunk = _USAGE_EVENT.sub(b"", lines + end)
            yield chunk
        yield held


@asynccontextmanager
async def serving(handler: Handler, listener: socket.socket) -> AsyncIterator[None]:
    """Requests that are still open at the end are cancelled."""
    server = web.Server(handler, access_log=None, logger=_QUIET, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.05)
    try:
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        yield
    finally:
        with listener, anyio.CancelScope(shield=True):
            await runner.cleanup()


def split_token(request: web.BaseRequest) -> tuple[str, str]:
    """The first part of the path, which only the program was told, and the rest."""
    token, _, path = request.rel_url.raw_path[1:].partition("/")
    return token, "/" + path.lstrip("/")


def refusal(status: int, message: str) -> web.Response:
    """In a shape whose message every provider's client shows."""
    error = {"type": "breakline_gateway", "code": status, "message": f"breakline: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)
