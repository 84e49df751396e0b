"""An HTTP address that takes a POST: its headers and keys, its failures, and when to ask again."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import parse_qsl

from breakline.adaptive.errors import ConfigError, QueryError, explain
from breakline.adaptive.models.network import UNTRUSTED, open_session
from breakline.adaptive.models.retries import Breaker, Refused, Unavailable, retry_after
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.targets.transport.addresses import expand, keys_in, split_url
from breakline.targets.transport.per_loop import PerLoop
from breakline.targets.transport.reply_shape import MAX_REPLY_BYTES, TOO_LONG

if TYPE_CHECKING:
    from aiohttp import ClientResponse

T = TypeVar("T")

BUSY = (429, 502, 503, 504)

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~]*", re.ASCII)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)


class _Connection:
    """What the requests of one run share."""

    def __init__(self, url: str, retries: int, patience: float) -> None:
        self.http = open_session(url)
        self.breaker = Breaker(url.partition("?")[0], retries=retries, patience=patience)

    async def close(self) -> None:
        await self.http.close()


class Endpoint:
    """A header's value may name an environment variable, as `"Bearer ${KEY}"` does.

    `passing` lists the statuses that are worth asking again after. `retries` and `patience` are
    the `Breaker`'s. Hold `session` open for a run: the connections and the breaker last as long.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None,
        passing: tuple[int, ...] = BUSY,
        *,
        retries: int = 0,
        patience: float = 0,
    ) -> None:
        self.url = url
        self.headers, keys = expand("headers", headers)
        _check_headers(self.headers)
        self.keys = (*keys, *_keys_in_url(url))
        self.session = PerLoop(partial(_Connection, url, retries, patience))
        self._passing = passing

    @property
    def address(self) -> str:
        """The URL without its query, where a credential may be."""
        return self.url.partition("?")[0]

    async def retry(
        self, send: Callable[[], Awaitable[T]], probe: Callable[[], Awaitable[object]] | None = None
    ) -> T:
        """`Breaker.call`, under this endpoint's breaker."""
        async with self.session as connection:
            return await connection.breaker.call(send, probe)

    async def post(self, body: bytes, kind: str = "application/json") -> tuple[str, bool]:
        """One request. Returns the answer, and whether it says that it is JSON."""
        async with self.request(body, kind) as response:
            return await self.read(response), response.content_type.endswith("json")

    @asynccontextmanager
    async def request(
        self, body: bytes, kind: str = "application/json"
    ) -> AsyncIterator["ClientResponse"]:
        """One request, whose status is good and whose body is yet to be read."""
        import aiohttp

        headers = {"content-type": kind} | {k.lower(): v for k, v in self.headers.items()}
        try:
            async with (
                self.session as connection,
                connection.http.post(
                    self.url, data=body, headers=headers, allow_redirects=False
                ) as response,
            ):
                if response.status not in (200, 201):
                    raise self._failure(response, await _read(response))
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", "unknown authority")
            raise Refused(
                f"The certificate of {self.address} is not trusted ({why}). {UNTRUSTED}"
            ) from None
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL) as error:
            raise Refused(f"{self.address} cannot be used: {self._hidden(error)}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"No answer from {self.address}: {self._hidden(error)}") from None

    async def read(self, response: "ClientResponse") -> str:
        """The whole body of an answer that is JSON or plain text."""
        if response.content_type == "text/event-stream" or _WEB_PAGE.match(
            text := await _read(response)
        ):
            raise Refused(
                f"{self.address} answered with {response.content_type}; expected JSON or "
                "plain text. Check the address."
            )
        return text

    def _hidden(self, error: Exception) -> str:
        return Redactor(self.keys).message(explain(error))

    def _failure(self, response: "ClientResponse", text: str) -> QueryError:
        status = response.status
        said = one_line(Redactor(self.keys)(text))  # before it is cut, which could halve a key
        answered = f"{self.address} answered HTTP {status}{f': {said}' if said else ''}."
        if status in self._passing:
            return Unavailable(answered, status, retry_after(response.headers), status not in BUSY)
        if status in (401, 403):
            return Refused(f"{answered} Check the key in its `headers`.")
        if status == 407:
            return Refused(f"{answered} Put the proxy's user and password in HTTP_PROXY.")
        if status in (404, 405) or 300 <= status < 400:
            return Refused(f"{answered} Give the exact address that takes a POST.")
        return QueryError(answered)


async def _read(response: "ClientResponse") -> str:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise QueryError(TOO_LONG)
    return data.decode(response.charset or "utf-8", "replace").removeprefix("\ufeff")


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if ":" in name or not _HEADER.fullmatch(f"{name}: {value}"):
            raise ConfigError(f"The header {name!r} has a character that HTTP does not allow.")


def _keys_in_url(url: str) -> list[str]:
    parts = split_url("url", url)
    if "@" in parts.netloc:
        raise ConfigError(
            "The url has a user name or password in it. Send it as a header instead: "
            'headers = {Authorization = "Basic ${LOGIN}"}.'
        )
    return [key for name, value in parse_qsl(parts.query) for key in keys_in(name, value)]
