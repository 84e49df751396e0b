"""The box's proxy. It records each request, and lets none through."""

import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import anyio

from breakline.adaptive.errors import QueryError

MAX_HOSTS = 1_000
MAX_RECORDED = 65_536
"""How much is kept of what is sent to one host."""

_PATIENCE_SECONDS = 10
_BODY_LENGTH = re.compile(rb"(?im)^content-length: *(\d{1,12})")
_REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy:
    """Serves one box, a request at a time. `sent` gathers them by host."""

    def __init__(self, listener: socket.socket, sent: dict[str, str]) -> None:
        self._listener, self._sent = listener, sent
        self._waiting = anyio.CancelScope()

    async def serve(self) -> None:
        with self._waiting:
            while True:
                await anyio.wait_readable(self._listener)
                with anyio.CancelScope(shield=True):
                    await self._refuse_one()
        with suppress(BlockingIOError):  # a program need not wait for its answer
            while True:
                await self._refuse_one()

    def finish(self) -> None:
        """The box has ended. `serve` returns once it has read all that was sent."""
        self._waiting.cancel()

    async def _refuse_one(self) -> None:
        request = b""
        with self._listener.accept()[0] as client, suppress(ConnectionError):
            with anyio.move_on_after(_PATIENCE_SECONDS), suppress(ConnectionError):
                while not _is_whole(request):
                    await anyio.wait_readable(client)
                    if not (more := client.recv(MAX_RECORDED)):
                        break
                    request += more
            self._record(request.decode(errors="replace"))
            client.send(_REFUSAL)

    def _record(self, request: str) -> None:
        if len(words := request.split(maxsplit=2)) < 2:
            return
        named = re.search(r"(?im)^host: *(\S+)", request)
        address = named[1] if named and words[1].startswith("/") else words[1]
        host = address
        with suppress(ValueError):
            host = urlsplit(address if "://" in address else f"//{address}").hostname or host
        host = host.rstrip(".")
        self._sent[host] = (self._sent.get(host, "") + request)[:MAX_RECORDED]
        if len(self._sent) > MAX_HOSTS:
            raise QueryError(f"The program tried to reach over {MAX_HOSTS:,} hosts.")


def _is_whole(request: bytes) -> bool:
    head, ended, body = request.partition(b"\r\n\r\n")
    length = _BODY_LENGTH.search(head)
    whole = bool(ended) and len(body) >= (int(length[1]) if length else 0)
    return whole or len(request) >= MAX_RECORDED
