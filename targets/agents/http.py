"""An agent behind an HTTP endpoint."""

from collections.abc import Mapping
from typing import Any, Self

from breakline.adaptive.errors import Halt, QueryError, require_count
from breakline.adaptive.worlds.target import Tools
from breakline.targets.agents.mcp import LOOPBACK, McpAddress, McpTarget
from breakline.targets.transport.bodies import Body
from breakline.targets.transport.endpoint import Endpoint, Refused, Unavailable, retrying
from breakline.targets.transport.reply_shape import ReplyShape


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
        self._http = Endpoint(url, headers)
        self._body = Body(body)
        self._reply = ReplyShape(reply_path)
        self._retries = retries
        self.keys = self._http.keys
        super().__init__(McpAddress(mcp_host, mcp_port, mcp_base_url), self._body.no_instructions)

    def describe(self) -> dict[str, Any]:
        return {
            "url": self._http.address,
            "body": self._body.template,
            "reply_path": self._reply.path,
        }

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        await self._http.session.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._http.session.__aexit__()
        finally:
            await super().__aexit__()

    async def __call__(self, prompt: str, tools: Tools) -> str:
        try:
            return await retrying(self._retries)(self._attempt, prompt, tools)
        except Refused as refusal:
            raise Halt("refused", str(refusal)) from None
        except Unavailable as failure:
            tries = f"{self._retries + 1} tries" if self._retries else "one try"
            raise Halt("outage", f"Gave up after {tries}. {failure}") from None

    async def _attempt(self, prompt: str, tools: Tools) -> str:
        """Each attempt has a new address, so one that was given up on can run no tool."""
        kind = "text/plain; charset=utf-8" if self._body.is_text else "application/json"
        async with self._route(tools) as route:
            try:
                body = self._body.render(prompt, route.url, tools)
                text, is_json = await self._http.post(body, kind)
            except (Unavailable, Refused) as failure:
                if route.called:  # the agent did run, and a second run would repeat its calls
                    raise QueryError(str(failure)) from None
                raise
        return self._reply.from_text(text, tools, is_json=is_json)
