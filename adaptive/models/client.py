"""Calls models through litellm, under a meter and a circuit breaker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import anyio

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.models.faults import Fault, classify
from breakline.adaptive.models.library import Connections, acompletion
from breakline.adaptive.models.model import Completion, Message, Meter, Model, Models, Receipt, Role
from breakline.adaptive.models.retries import Breaker, Refused, Unavailable
from breakline.adaptive.models.wire import BLOCKED, Request, Route, read_completion
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor

Content = Mapping[str, Any]
"""A request's messages, tools and response format."""

_NO_FIELDS = {"type": "object", "properties": {}, "additionalProperties": False}
_TRIVIAL: Content = {
    "messages": [{"role": "user", "content": "Say OK, in JSON."}],
    "tools": [
        {
            "type": "function",
            "function": {"name": "wait", "description": "Wait.", "parameters": _NO_FIELDS},
        }
    ],
    "response_format": {"type": "json_schema", "json_schema": {"name": "ok", "schema": _NO_FIELDS}},
}
_PING_TOKENS = 16


class ModelClient:
    """Open for the length of a run. litellm is imported at the first call.

    `pinned` maps a model to the one to call in its place, for a resumed run that must go on with
    the settings in its header.
    """

    def __init__(self, meter: Meter, pinned: Mapping[Model, Model] | None = None) -> None:
        self._meter = meter
        self._pinned = pinned or {}
        self._connections = Connections()
        self._breakers: dict[str, Breaker] = {}
        self._callers: dict[tuple[Role, Model], _Caller] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._connections.close()

    def acting_as(self, role: Role) -> Models:
        return _Acting(self, role)

    async def _caller(self, role: Role, model: Model) -> "_Caller":
        if (role, model) not in self._callers:
            litellm = await self._connections.open(model.base_url)
            route = Route.to(litellm, self._pinned.get(model, model))
            name = f"Model {Redactor().message(model.endpoint)}"
            breaker = self._breakers.setdefault(name, Breaker(name, patience=model.patience))
            caller = _Caller(litellm, self._meter, role, route, name, breaker)
            self._callers.setdefault((role, model), caller)
        return self._callers[role, model]


@dataclass(frozen=True, slots=True)
class _Acting:
    client: ModelClient
    role: Role

    async def complete(
        self,
        model: Model,
        messages: Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        response_format: Mapping[str, Any] | None = None,
    ) -> Completion:
        content = {"messages": messages, "tools": tools, "response_format": response_format}
        caller = await self.client._caller(self.role, model)
        return await caller.complete({key: value for key, value in content.items() if value})


@dataclass(slots=True)
class _Caller:
    """Calls one model in one role."""

    litellm: Any
    meter: Meter
    role: Role
    route: Route
    name: str
    breaker: Breaker
    overrun: Usage = field(default_factory=Usage)
    """The most by which a call has passed its worst case. Later calls reserve that much more."""

    async def complete(self, content: Content) -> Completion:
        answer = await self._ask(content)
        return answer if isinstance(answer, Completion) else await self._rejected(content, answer)

    async def _rejected(self, content: Content, fault: Fault) -> Completion:
        """Tells a guardrail's block from a broken set-up, by what harmless requests get."""
        if isinstance(lasting := await self._ask({key: _TRIVIAL[key] for key in content}), Fault):
            raise Halt("refused", self._unusable(lasting))
        if fault.kind == "blocked" or (
            fault.kind == "unexplained" and await self._screened(content)
        ):
            return Completion("", finish="filtered", caveat=BLOCKED)
        raise QueryError(f"Model {self.route.model.name} cannot answer this. {fault.detail}")

    async def _screened(self, content: Content) -> bool:
        """Whether a request is rejected for its words: not for its shape or size, nor by chance.

        An answer to the repeat is thrown away, so it gives an attack no second try.
        """
        if isinstance(await self._ask(_defused(content)), Fault):
            return False
        again = await self._ask(content)
        return isinstance(again, Fault) and again.kind in ("blocked", "unexplained")

    async def _ask(self, content: Content) -> Completion | Fault:
        """The model's answer, or its provider's rejection of this request."""
        try:
            return await self.breaker.call(
                partial(self._send, self.route.request(content)), self._ping
            )
        except Unavailable as failure:
            model = self.route.model.name
            raise QueryError(f"Model {model} cannot answer this. {failure}") from None

    async def _ping(self) -> None:
        brief = replace(self.route.model, max_tokens=min(_PING_TOKENS, self.route.max_tokens))
        await self._send(Route.to(self.litellm, brief).request({"messages": _TRIVIAL["messages"]}))

    async def _send(self, request: Request) -> Completion | Fault:
        """Unless it is known to have cost less, a request is charged its reservation."""
        model, worst = self.route.model, request.worst
        reserved = worst + self.overrun if self.overrun.tokens or self.overrun.cost else worst
        ticket = await self.meter.reserve(self.role, model, reserved)
        receipt = Receipt(reserved, estimated=True)
        try:
            with anyio.fail_after(model.timeout):  # litellm's own restarts at each byte
                response = await acompletion(self.litellm, request.arguments())
            receipt = request.receipt(response)
        except Exception as error:
            fault = self._explain(error)
            if fault.kind not in ("lost", "malformed"):
                free, throttled = self.route.tariff.usage(0, 0), fault.status == 429
                receipt = Receipt(free, throttled=throttled, retry_after=fault.retry_after or None)
            return self._meaning(fault)
        finally:
            with anyio.CancelScope(shield=True):
                await self.meter.settle(ticket, receipt)
        self._note_overrun(receipt.used, worst)
        return read_completion(response, request)

    def _note_overrun(self, used: Usage, worst: Usage) -> None:
        tokens = max(self.overrun.tokens, used.tokens - worst.tokens)
        if worst.cost is None:
            self.overrun = Usage(tokens, None)
        else:
            self.overrun = Usage(tokens, max(self.overrun.cost or 0, (used.cost or 0) - worst.cost))

    def _meaning(self, fault: Fault) -> Completion | Fault:
        if fault.kind == "refused":
            raise Refused(self._unusable(fault)) from None
        if fault.kind in ("unavailable", "lost"):
            raise Unavailable(fault.detail, fault.status, fault.retry_after) from None
        return Completion("", finish="malformed") if fault.kind == "malformed" else fault

    def _unusable(self, fault: Fault) -> str:
        return f"{self.name} cannot be used. {fault.detail} {fault.advice}".rstrip()

    def _explain(self, error: Exception) -> Fault:
        if isinstance(error, TimeoutError):
            return Fault("lost", f"No answer came within {self.route.model.timeout:g} seconds.")
        fault = classify(error)
        redact = Redactor([self.route.parameters.get("api_key", "")])
        return replace(fault, detail=one_line(redact.message(fault.detail), 500))


def _defused(content: Content) -> Content:
    """The same request, with as much harmless text in place of all since the model's turn."""
    messages = list(content["messages"])
    for index in reversed(range(len(messages))):
        if messages[index]["role"] not in ("tool", "user"):
            break
        size = len(str(messages[index]["content"]).encode(errors="replace"))
        messages[index] = {**messages[index], "content": "OK. " * (size // 4) + "OK."}
    return {**content, "messages": messages}
