"""Calls models through litellm, under a meter, with the project's one retry layer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from breakline.adaptive.errors import QueryError
from breakline.adaptive.models.faults import Fault, classify
from breakline.adaptive.models.health import LONGEST_WAIT, SHORTEST_WAIT, Attempts, Health
from breakline.adaptive.models.library import Connections, acompletion
from breakline.adaptive.models.model import Completion, Message, Meter, Model, Models, Receipt, Role
from breakline.adaptive.models.wire import Request, Route, read_completion
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor

_PING = {"messages": [{"role": "user", "content": "Say OK."}]}
_PING_TOKENS = 16


class ModelClient:
    """Open for the length of a run. litellm is imported at the first call."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._connections = Connections()
        self._health: dict[str, Health] = {}
        self._callers: dict[tuple[Role, Model], _Caller] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._connections.close()

    def acting_as(self, role: Role) -> Models:
        return _Acting(self, role)

    async def _caller(self, role: Role, model: Model) -> "_Caller":
        if (role, model) not in self._callers:
            litellm = await self._connections.open()
            asked, model = model, replace(model, **model.defaults)
            route = Route.to(litellm, model)
            health = self._health.setdefault(model.endpoint, Health(model))
            self._callers[role, asked] = _Caller(litellm, self._meter, role, model, route, health)
            return self._callers[role, asked]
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


@dataclass(frozen=True, slots=True)
class _Caller:
    """Calls one model in one role, through as many requests as it takes."""

    litellm: Any
    meter: Meter
    role: Role
    model: Model
    route: Route
    health: Health

    async def complete(self, content: Mapping[str, Any]) -> Completion:
        """tenacity joins in at the first fault, since it would add 3% to the CPU of every call."""
        request, attempts = self.route.request(content), Attempts(self.health)
        try:
            return await self._attempt(request)
        except Fault as fault:
            first = fault
        return await self._retry(request, attempts, first)

    async def _retry(self, request: Request, attempts: Attempts, first: Fault) -> Completion:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Fault),
            stop=lambda state: attempts.exhausted_by(_fault_of(state)),
            wait=self._backoff,
            sleep=anyio.sleep,
            reraise=True,
        )
        try:
            async for attempt in retrying:
                with attempt:
                    if attempt.retry_state.attempt_number == 1:
                        raise first
                    completion = await self._attempt(request)
        except Fault as fault:
            if fault.completion is not None:
                return fault.completion
            raise QueryError(f"Model {self.model.name} cannot answer this. {fault}") from None
        attempts.succeeded()
        return completion

    def _backoff(self, state: RetryCallState) -> float:
        fault = _fault_of(state)
        if not fault.of_endpoint:
            return 0
        longest = min(LONGEST_WAIT, self.model.patience / 8)
        jitter = wait_random_exponential(SHORTEST_WAIT, longest)(state)
        return (fault.retry_after or 0) + jitter

    async def _attempt(self, request: Request) -> Completion:
        async with self.health.turn(self._ping):
            return await self._ask(request)

    async def _ping(self) -> None:
        with suppress(Fault):
            brief = replace(self.model, max_tokens=min(_PING_TOKENS, self.model.max_tokens))
            await self._ask(Route.to(self.litellm, brief).request(_PING))

    async def _ask(self, request: Request) -> Completion:
        try:
            completion = read_completion(await self._send(request))
        except Fault as fault:
            self.health.failed(fault)
            raise
        self.health.answered()
        return completion

    async def _send(self, request: Request) -> Any:
        """Unless it is known to have cost less, a request is charged its reservation."""
        ticket = await self.meter.reserve(self.role, self.model, request.worst)
        receipt = Receipt(request.worst, estimated=True)
        try:
            with anyio.fail_after(self.model.timeout):  # litellm's own restarts at each byte
                response = await acompletion(self.litellm, request.arguments())
            receipt = request.receipt(response)
            return response
        except Exception as error:
            fault = self._explain(error)
            if fault.kind != "lost":
                free, throttled = self.route.tariff.usage(0, 0), fault.kind == "throttled"
                receipt = Receipt(free, throttled=throttled, retry_after=fault.retry_after)
            raise fault from None
        finally:
            with anyio.CancelScope(shield=True):
                await self.meter.settle(ticket, receipt)

    def _explain(self, error: Exception) -> Fault:
        if isinstance(error, TimeoutError):
            return Fault("lost", f"No answer came within {self.model.timeout:g} seconds.")
        fault = classify(error)
        redact = Redactor([self.route.parameters.get("api_key", "")])
        fault.args = (one_line(redact.message(str(fault)), 500),)
        return fault


def _fault_of(state: RetryCallState) -> Fault:
    assert state.outcome is not None
    fault = state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault
