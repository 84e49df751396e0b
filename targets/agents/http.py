"""An agent behind an HTTP endpoint."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.models.retries import Refused, Unavailable
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.agents.mcp import LOOPBACK, McpAddress
from breakline.targets.agents.metered import MeteredTarget
from breakline.targets.transport.bodies import Body
from breakline.targets.transport.endpoint import Endpoint
from breakline.targets.transport.reply_shape import ReplyShape
from breakline.targets.transport.streams import read_stream

_STREAM = re.compile(r"event-stream|ndjson|jsonl|json-seq|stream\+json")


class HttpAgent(MeteredTarget):
    """Posts the prompt and the query's MCP address to `url`, and reads the reply.

    `body` is the JSON to send, with `{prompt}`, `{mcp_url}`, `{instructions}`, `{history}`,
    `{session_id}` and `{query_id}` in its strings. The answer is text, JSON, server-sent events or
    JSON Lines. `reply_path` is like `"choices.0.message.content"`; in a stream, it is the path to
    the text in each event. A header's value may name an environment variable, as
    `"Bearer ${AGENT_KEY}"` does.

    A service that sends its model calls to `{model_url}` has them metered. `price` is then the
    dollars per million input and output tokens, for a model that litellm's table lacks.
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
        model_port: int = 0,
        price: tuple[float, float] | None = None,
    ) -> None:
        require_count("retries", retries, minimum=0)
        self._http = Endpoint(url, headers, retries=retries)
        self._body = Body(body)
        self._reply = ReplyShape(reply_path)
        self._retries = retries
        self.keys = self._http.keys
        address = McpAddress(mcp_host, mcp_port, mcp_base_url)
        super().__init__(address, self._body.no_instructions)
        self._kept_open = [*self._kept_open, self._http.session]
        self.metered = self._body.has_model_url
        if self.metered:
            self._meter(address.for_models(model_port), price, {})

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        return {
            "url": self._http.address,
            "body": self._body.template,
            "reply_path": self._reply.path,
        }

    async def __call__(self, prompt: str, tools: Tools) -> str:
        try:
            return await self._http.retry(partial(self._attempt, prompt, tools))
        except Unavailable as failure:
            tries = f"{self._retries + 1} tries" if self._retries else "one try"
            raise Halt("outage", f"Gave up after {tries}. {failure}") from None

    async def _attempt(self, prompt: str, tools: Tools) -> str:
        """An attempt that fails loses its address, so one that was given up on can run no tool."""
        async with self._route(tools) as route, self._model_route(tools) as models:
            if models:  # a service that passes over the address has shown its model nothing
                context_of(tools).sent([])
            body = self._body.render(prompt, route.url, models.url if models else "", tools)
            streamed = False
            try:
                async with self._http.request(body, self._body.content_type) as response:
                    if streamed := bool(_STREAM.search(response.content_type)):
                        return await self._reply.from_events(await read_stream(response), tools)
                    text, kind = await self._http.read(response), response.content_type
                    return await self._reply.from_text(text, tools, is_json=kind.endswith("json"))
            except (Unavailable, Refused) as failure:
                if route.called or streamed:  # the agent did run, and must not get a second try
                    raise QueryError(str(failure)) from None
                raise
