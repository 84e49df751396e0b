"""Agents in another process, whose model calls may go through the gateway."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Self

from breakline.adaptive.models.library import load_litellm
from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import Price
from breakline.adaptive.worlds.target import Tools
from breakline.targets.agents.mcp import McpAddress, McpTarget
from breakline.targets.transport.per_loop import PerLoop
from breakline.targets.transport.providers import PROVIDERS

if TYPE_CHECKING:
    from breakline.targets.transport.metering import ModelGateway, ModelRoute


class MeteredTarget(McpTarget):
    """Adds one gateway for the run, and an address on it for each query."""

    _gateway: "PerLoop[ModelGateway] | nullcontext[None]" = nullcontext()

    def _meter(self, address: McpAddress, price: Price | None, env: Mapping[str, str]) -> None:
        """`env` may name other base URLs and keys than breakline's own environment does."""
        checked = Model("any", price=price).price
        self._gateway = PerLoop(partial(_open_gateway, address, checked, env))
        self._kept_open = [self._gateway, *self._kept_open]

    async def __aenter__(self) -> Self:
        async with self._gateway as gateway:
            if gateway and any(p.credential(gateway.upstream.environ) for p in PROVIDERS):
                await load_litellm()  # for its prices: now, and not out of the first query's time
            return await super().__aenter__()

    @asynccontextmanager
    async def _model_route(self, tools: Tools) -> AsyncIterator["ModelRoute | None"]:
        async with (
            self._gateway as gateway,
            gateway.route(tools) if gateway else nullcontext() as r,
        ):
            yield r


def _open_gateway(
    address: McpAddress, price: Price | None, env: Mapping[str, str]
) -> "ModelGateway":
    from breakline.targets.transport.metering import ModelGateway

    return ModelGateway({**os.environ, **env}, price, address.listen)
