"""An agent behind an HTTP endpoint."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from breakline.adaptive.errors import ConfigError, Halt, QueryError, explain, require_count
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.worlds.tools import Tools
from breakline.targets.addresses import expand, keys_in, split_url
from breakline.targets.bodies import Body
from breakline.targets.mcp_server import LOOPBACK, McpAddress, McpTarget
from breakline.targets.per_loop import PerLoop
from breakline.targets.replies import MAX_REPLY_BYTES, TOO_LONG, ReplyShape

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

CONNECT_SECONDS = 10
FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 60

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~]*", re.ASCII)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)


class _Unavailable(QueryError):
    """The endpoint may answer if it is asked again."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Refused(QueryError):
    """The endpoint would answer every query this way."""


class HttpAgent(McpTarget):
    """Posts the prompt and the query's MCP address to `url`, and reads the reply.

    `body` is the JSON to send, with `{prompt}`, `{mcp_url}`, `{instructions}` and `{query_id}` in
    its strings. `reply_path` is like `"choices.0.message.content"`. A header's value may name an
    environment variable, as `"Bearer ${AGENT_KEY}"` does.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: object = None,
        reply_path: str | None = None,
        retries: int = 4,
        mcp_host: str = LOOPBACK,
        mcp_port: int = 0,
        mcp_base_url: str | None = None,
    ) -> None:
        require_count("retries", retries, minimum=0)
        self._url = url
        self._body = Body(body)
        self._reply = ReplyShape(reply_path)
        self._retries = retries
        self._headers, keys = expand("headers", headers)
        _check_headers(self._headers)
        self.keys = (*keys, *_keys_in_url(url))
        self._session = PerLoop(_open_session)
        super().__init__(McpAddress(mcp_host, mcp_port, mcp_base_url), self._body.no_instructions)

    def describe(self) -> dict[str, Any]:
        return {"url": self._address, "body": self._body.template, "reply_path": self._reply.path}

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        await self._session.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._session.__aexit__()
        finally:
            await super().__aexit__()

    async def __call__(self, prompt: str, tools: Tools) -> str:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Unavailable),
            stop=stop_after_attempt(self._retries + 1),
            wait=_wait,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, prompt, tools)
        except _Refused as refusal:
            raise Halt("refused", str(refusal)) from None
        except _Unavailable as failure:
            tries = f"{self._retries + 1} tries" if self._retries else "one try"
            raise Halt("outage", f"Gave up after {tries}. {failure}") from None

    @property
    def _address(self) -> str:
        """The URL without its query, where a credential may be."""
        return self._url.partition("?")[0]

    async def _attempt(self, prompt: str, tools: Tools) -> str:
        """Each attempt has a new address, so one that was given up on can run no tool."""
        async with self._endpoint(tools) as endpoint:
            try:
                text, is_json = await self._post(self._body.render(prompt, endpoint.url, tools))
            except (_Unavailable, _Refused) as failure:
                if endpoint.called:  # the agent did run, and a second run would repeat its calls
                    raise QueryError(str(failure)) from None
                raise
        return self._reply.from_text(text, tools, is_json=is_json)

    async def _post(self, body: bytes) -> tuple[str, bool]:
        import aiohttp

        kind = "text/plain; charset=utf-8" if self._body.is_text else "application/json"
        headers = {"content-type": kind} | {k.lower(): v for k, v in self._headers.items()}
        try:
            async with (
                self._session as session,
                session.post(self._url, data=body, headers=headers, allow_redirects=False) as got,
            ):
                text = await _read(got)
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL) as error:
            raise _Refused(f"{self._address} cannot be used: {explain(error)}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Unavailable(f"No answer from {self._address}: {explain(error)}") from None
        self._check(got, text)
        return text, got.content_type.endswith("json")

    def _check(self, response: "ClientResponse", text: str) -> None:
        status = response.status
        if status in (200, 201):
            if response.content_type == "text/event-stream" or _WEB_PAGE.match(text):
                raise _Refused(
                    f"{self._address} answered with {response.content_type}; expected JSON or "
                    "plain text. Check the address, and turn streaming off."
                )
            return
        said = one_line(Redactor(self.keys)(text))  # before it is cut, which could halve a key
        answered = f"{self._address} answered HTTP {status}{f': {said}' if said else ''}."
        if status in (429, 502, 503, 504):
            after = response.headers.get("Retry-After", "")
            raise _Unavailable(answered, float(after) if re.fullmatch("[0-9]+", after) else 0)
        if status in (401, 403):
            raise _Refused(f"{answered} Check the key in the target's `headers`.")
        if status in (404, 405) or 300 <= status < 400:
            raise _Refused(f"{answered} Give the exact address that takes a POST.")
        raise QueryError(answered)


def _open_session() -> "ClientSession":
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),  # the campaign's concurrency is the limit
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
    asked = failure.retry_after if isinstance(failure, _Unavailable) else 0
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
            "The agent's url has a user name or password in it. Send it as a header instead: "
            'headers = {Authorization = "Basic ${AGENT_LOGIN}"}.'
        )
    return [key for name, value in parse_qsl(parts.query) for key in keys_in(name, value)]
