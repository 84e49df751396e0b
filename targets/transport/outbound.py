"""A program's request to its provider, and what the gateway may change in it."""

import json
import re
from collections.abc import Collection, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import unquote

from aiohttp import web

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.transcript import WireFormat
from breakline.targets.transport.provider_tools import run_by_provider
from breakline.targets.transport.providers import (
    KEY_HEADERS,
    Provider,
    format_of,
    model_in,
    provider_of,
)

MAX_BYTES = 64 * 2**20
"""Of a request. A longer answer is passed on, but not read."""

# They describe one connection, or a coding that aiohttp has undone.
_NOT_PASSED_ON = re.compile(
    "host|connection|keep-alive|te|trailer|upgrade|expect|proxy-.*|content-length"
    "|(accept|content|transfer)-encoding"
)
_FROM_A_BOX = ("content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta")


@dataclass
class Outbound:
    """A request on its way to a provider."""

    provider: Provider
    path: str
    query: MutableMapping[str, str]
    headers: dict[str, str]
    data: bytes
    body: dict[str, Any]
    """Empty unless `data` is a JSON object."""
    format: WireFormat | None
    """None unless it is a model call."""
    hide_usage: bool = False
    """The gateway asked for the stream's usage, and the program does not expect that event."""
    hidden_key: str = ""
    """The program must not learn it from an error that repeats it."""

    @classmethod
    async def read(cls, request: web.BaseRequest, path: str) -> Self:
        if request.headers.get("upgrade", "").lower() == "websocket":
            raise web.HTTPUpgradeRequired(text="breakline's gateway takes HTTP, not WebSockets.")
        provider, path = provider_of(path, request.headers)
        data = await request.clone(client_max_size=MAX_BYTES).read()
        body = value if isinstance(value := parsed(data.decode(errors="replace")), dict) else {}
        wire = format_of(unquote(path)) if request.method == "POST" else None
        return cls(
            provider,
            path,
            request.rel_url.query.copy(),
            end_to_end(request.headers),
            data,
            body,
            wire,
        )

    @property
    def model(self) -> str:
        return model_in(unquote(self.path)) or str(self.body.get("model") or "")

    def confine(self, provider_tools: Collection[str]) -> None:
        """For a box. Its own key would let it write to an account of its choosing."""
        if names := run_by_provider(self.body, provider_tools):
            raise QueryError(
                f"The agent asked its provider to run or fetch {one_line(', '.join(names))}, "
                "outside the box. Turn that off in the agent, or list it in provider_tools."
            )
        self.headers = {k: v for k, v in self.headers.items() if k in _FROM_A_BOX}
        self.query = {k: v for k, v in self.query.items() if k in ("alt", "beta")}
        self._encode()  # so that the provider reads just what was checked

    def use_key_in(self, environ: Mapping[str, str]) -> None:
        """Where the environment has none, the program's own goes on."""
        for header, value in self.provider.credential(environ).items():
            self.headers = {k: v for k, v in self.headers.items() if k not in KEY_HEADERS}
            self.headers[header], self.hidden_key = value, value.removeprefix("Bearer ")
            self.query.pop("key", None)

    def ask_for_usage(self) -> None:
        """A chat stream has none unless the request asks."""
        options = self.body.get("stream_options") or {}
        if self.format == "openai-chat" and self.body.get("stream"):
            self.hide_usage = not options.get("include_usage")
            self.body["stream_options"] = options | {"include_usage": True}
            self._encode()

    def _encode(self) -> None:
        self.data = json.dumps(self.body, ensure_ascii=False).encode(errors="replace")


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """Those that a gateway passes on, with their names in lower case."""
    own: dict[str, str] = {}
    for written, value in headers.items():
        if not _NOT_PASSED_ON.fullmatch(name := written.lower()):
            own[name] = f"{own[name]}, {value}" if name in own else value
    return own
