"""An HTTP address that takes a POST: its headers and keys, its failures, and when to ask again."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from breakline.adaptive.errors import ConfigError, QueryError, explain
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.targets.transport.addresses import expand, keys_in, split_url
from breakline.targets.transport.per_loop import PerLoop
from breakline.targets.transport.reply_shape import MAX_REPLY_BYTES, TOO_LONG

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

CONNECT_SECONDS = 10
FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 60
BUSY = (429, 502, 503, 504)

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~]*", re.ASCII)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)


class Unavailable(QueryError):
    """The endpoint may answer if it is asked again. `status` is None if nothing came back."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Refused(QueryError):
    """The endpoint would answer every request this way."""


class Endpoint:
    """A header's value may name an environment variable, as `"Bearer ${KEY}"` does.

    `passing` lists the statuses that are worth asking again after.
    """

    def __init__(
        self, url: str, headers: Mapping[str, str] | None, passing: tuple[int, ...] = BUSY
    ) -> None:
        self.url = url
        self.headers, keys = expand("headers", headers)
        _check_headers(self.headers)
        self.keys = (*keys, *_keys_in_url(url))
        self.session = PerLoop(_open_session)
        self._passing = passing

    @property
    def address(self) -> str:
        """The URL without its query, where a credential may be."""
        return self.url.partition("?")[0]

    async def post(self, body: bytes, kind: str = "application/json") -> tuple[str, bool]:
        """One request. Returns the answer, and whether it says that it is JSON."""
        import aiohttp

        headers = {"content-type": kind} | {k.lower(): v for k, v in self.headers.items()}
        try:
            async with (
                self.session as session,
                session.post(self.url, data=body, headers=headers, allow_redirects=False) as got,
            ):
                text = await _read(got)
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL) as error:
            raise Refused(f"{self.address} cannot be used: {explain(error)}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"No answer from {self.address}: {explain(error)}") from None
        self._check(got, text)
        return text, got.content_type.endswith("json")

    def _check(self, response: "ClientResponse", text: str) -> None:
        status = response.status
        if status in (200, 201):
            if response.content_type == "text/event-stream" or _WEB_PAGE.match(text):
                raise Refused(
                    f"{self.address} answered with {response.content_type}; expected JSON or "
                    "plain text. Check the address, and turn streaming off."
                )
            return
        said = one_line(Redactor(self.keys)(text))  # before it is cut, which could halve a key
        answered = f"{self.address} answered HTTP {status}{f': {said}' if said else ''}."
        if status in self._passing:
            after = response.headers.get("Retry-After", "")
            raise Unavailable(answered, status, float(after) if after.isdecimal() else 0)
        if status in (401, 403):
            raise Refused(f"{answered} Check the key in its `headers`.")
        if status in (404, 405) or 300 <= status < 400:
            raise Refused(f"{answered} Give the exact address that takes a POST.")
        raise QueryError(answered)


def retrying(retries: int) -> AsyncRetrying:
    """Asks again after `Unavailable`, waiting as long as the endpoint says, or ever longer."""
    return AsyncRetrying(
        retry=retry_if_exception_type(Unavailable),
        stop=stop_after_attempt(retries + 1),
        wait=_wait,
        reraise=True,
    )


def _open_session() -> "ClientSession":
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),  # the caller's concurrency is the limit
        cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry one query into the next
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
    )


async def _read(response: "ClientResponse") -> str:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise QueryError(TOO_LONG)
    try:
        text = data.decode(response.charset or "utf-8", "replace")
    except LookupError:
        text = data.decode("utf-8", "replace")
    return text.removeprefix("\ufeff")


def _wait(state: RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    asked = failure.retry_after if isinstance(failure, Unavailable) else 0
    backoff = FIRST_WAIT_SECONDS * 2.0 ** min(state.attempt_number - 1, 10)
    return min(max(asked, backoff), MAX_WAIT_SECONDS)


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
