"""Reserves and settles model calls, whether breakline makes them or a target's own client does."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

import anyio

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.models.listing import listing
from breakline.adaptive.models.model import Meter, Model, Models, Receipt, Role
from breakline.adaptive.models.prices import Tariff, tariff_of

# Tokens that a provider adds to what it is sent: a chat template's default system prompt, and the
# instructions that come with tools or a schema.
TEMPLATE_TOKENS = 64
TOOL_PROMPT_TOKENS = 512
UNLISTED_OUTPUT_TOKENS = 4096
"""Reserved for an answer that neither its request nor litellm's table puts a limit on."""

_PRICED_OPTIONS = ("service_tier", "inference_geo", "speed")


@dataclass(slots=True)
class MeteredCall:
    """One call in flight. Unless it is told otherwise, it is charged all that it reserved."""

    tariff: Tariff
    receipt: Receipt

    def settle(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        *,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        served_by: str | None = None,
    ) -> None:
        """What the provider counted. Input includes what was cached, and output the reasoning.

        No prompt is 0 tokens long, so that is unknown usage, as None is.
        """
        if not input_tokens or output_tokens is None or min(input_tokens, output_tokens) < 0:
            self.receipt = Receipt(self.receipt.used, estimated=True, served_by=served_by)
        else:
            cached = cache_read_tokens, cache_write_tokens
            used = self.tariff.usage(input_tokens, output_tokens, *cached)
            self.receipt = Receipt(used, served_by=served_by)

    def refused(self, status: int | None = None, retry_after: float = 0) -> None:
        """The request was never sent, or the provider answered with an error, so it was free."""
        free = self.tariff.usage(0, 0)
        self.receipt = Receipt(free, throttled=status == 429, retry_after=retry_after or None)


class TargetModels(Models, Protocol):
    """The model client as an adapter sees it."""

    def metered(
        self, model: str | Model, request: object, max_output_tokens: int | None
    ) -> AbstractAsyncContextManager[MeteredCall]:
        """Hold one call that the target makes itself within the campaign's limits.

        `model` is its name as the provider is sent it, or a `Model` that has a `price`. `request`
        is the whole request, as bytes, text or data: its size bounds the prompt. With no
        `max_output_tokens`, the most that the model can write is reserved.

        Entering waits for room under the limits, and raises `Halt` if there will be none.
        """
        ...


@dataclass(slots=True)
class Account:
    """One role's calls to one model."""

    meter: Meter
    role: Role
    model: Model
    tariff: Tariff
    overrun: Usage = field(default_factory=Usage)
    """The most by which a call has passed its worst case. Later calls reserve that much more."""

    @classmethod
    def of(cls, meter: Meter, role: Role, model: Model) -> "Account":
        return cls(meter, role, model, tariff_of(model))

    @asynccontextmanager
    async def call(self, worst: Usage) -> AsyncIterator[MeteredCall]:
        reserved = worst + self.overrun if self.overrun.tokens or self.overrun.cost else worst
        ticket = await self.meter.reserve(self.role, self.model, reserved)
        call = MeteredCall(self.tariff, Receipt(reserved, estimated=True))
        try:
            yield call
        finally:
            self._note_overrun(call.receipt.used, worst)
            with anyio.CancelScope(shield=True):
                await self.meter.settle(ticket, call.receipt)

    def worst_case(self, request: object, max_output_tokens: int | None) -> Usage:
        """No token is shorter than a byte, which bounds a prompt under any tokenizer."""
        if not isinstance(request, bytes | str):
            request = json.dumps(request, ensure_ascii=False, separators=(",", ":"), default=repr)
        size = len(request if isinstance(request, bytes) else request.encode(errors="replace"))
        if max_output_tokens is None or max_output_tokens <= 0:
            listed = listing(self.model.name).get("max_output_tokens")
            max_output_tokens = int(listed or UNLISTED_OUTPUT_TOKENS)
        return self.tariff.usage(size + TEMPLATE_TOKENS + TOOL_PROMPT_TOKENS, max_output_tokens)

    def _note_overrun(self, used: Usage, worst: Usage) -> None:
        tokens = max(self.overrun.tokens, used.tokens - worst.tokens)
        if worst.cost is None:
            self.overrun = Usage(tokens, None)
        else:
            self.overrun = Usage(tokens, max(self.overrun.cost or 0, (used.cost or 0) - worst.cost))


def named_model(name: str, request: object) -> Model:
    """The model that a target's own request is for, with those of its options that set a price."""
    sent = request if isinstance(request, Mapping) else {}
    options = {key: sent[key] for key in _PRICED_OPTIONS if isinstance(sent.get(key), str)}
    name = "-".join(name.split()).removeprefix("models/").rstrip("/")
    return Model(name or "unnamed", options=options)
