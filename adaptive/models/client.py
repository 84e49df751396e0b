"""Calls models through litellm, under a meter and a circuit breaker."""

import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import anyio

from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.models.faults import Fault, classify
from breakline.adaptive.models.library import Connections, acompletion, load_litellm
from breakline.adaptive.models.metering import Account, MeteredCall, TargetModels, named_model
from breakline.adaptive.models.model import Completion, Message, Meter, Model, Role
from breakline.adaptive.models.retries import Breaker, Refused, Unavailable
from breakline.adaptive.models.wire import BLOCKED, ModelEndpoint, Request, read_completion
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
    """Open for the length of a run. litellm is imported at the first call."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._connections = Connections()
        self._breakers: dict[str, Breaker] = {}
        self._callers: dict[tuple[Role, Model], _Caller] = {}
        self._accounts: dict[tuple[Role, Model], Account] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._connections.close()

    def acting_as(self, role: Role) -> TargetModels:
        return _RoleClient(self, role)

    async def _account(self, role: Role, model: Model) -> Account:
        if (role, model) not in self._accounts:
            if "litellm" not in sys.modules:  # a target that blocks the loop cannot wait
                await load_litellm()
            self._accounts.setdefault((role, model), Account.of(self._meter, role, model))
        return self._accounts[role, model]

    async def _caller(self, role: Role, model: Model) -> "_Caller":
        if (role, model) not in self._callers:
            litellm = await self._connections.open(model.base_url)
            route = ModelEndpoint.to(litellm, model)
            name = f"Model {Redactor().message(model.endpoint)}"
            breaker = self._breakers.setdefault(name, Breaker(name, patience=model.patience))
            caller = _Caller(litellm, await self._account(role, model), route, name, breaker)
            self._callers.setdefault((role, model), caller)
        return self._callers[role, model]


@dataclass(frozen=True, slots=True)
class _RoleClient:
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

    @asynccontextmanager
    async def metered(
        self, model: str | Model, request: object, max_output_tokens: int | None
    ) -> AsyncIterator[MeteredCall]:
        named = named_model(model, request) if isinstance(model, str) else model
        account = await self.client._account(self.role, named)
        async with account.call(account.worst_case(request, max_output_tokens)) as call:
            yield call


@dataclass(slots=True)
class _Caller:
    """Calls one model in one role."""

    litellm: Any
    account: Account
    route: ModelEndpoint
    name: str
    breaker: Breaker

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
        await self._send(
            ModelEndpoint.to(self.litellm, brief).request({"messages": _TRIVIAL["messages"]})
        )

    async def _send(self, request: Request) -> Completion | Fault:
        """Unless it is known to have cost less, a request is charged its reservation."""
        async with self.account.call(request.worst) as call:
            try:
                with anyio.fail_after(self.route.model.timeout):  # litellm's restarts at each byte
                    response, body = await acompletion(self.litellm, request.arguments())
                call.receipt = request.receipt(response)
            except Exception as error:
                fault = self._explain(error)
                if fault.kind not in ("lost", "malformed"):
                    call.refused(fault.status, fault.retry_after)
                return self._meaning(fault)
        return read_completion(response, body)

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
