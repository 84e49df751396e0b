"""The vocabulary of model calls. Nothing here imports litellm."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol

Role = Literal["target", "attacker", "judge"]
Message = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and dollars. A cost of None is unknown, which is not the same as free."""

    tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(self.tokens + other.tokens, sum(costs) if costs else None)


@dataclass(frozen=True)
class Model:
    """A model by its litellm name, and how to call it."""

    name: str
    base_url: str | None = None
    _: KW_ONLY
    temperature: float | None = 0.0
    max_tokens: int = 1024
    price: tuple[float, float] | None = None
    """Dollars per million input and output tokens. By default, litellm's table."""
    api_key_env: str | None = None
    """The environment variable that holds the key, if not the provider's usual one."""
    timeout: float = 120.0
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Further litellm parameters, such as `top_p`."""

    def describe(self) -> dict[str, Any]:
        """What decides its answers, for the header. The rest may change when a run resumes."""
        decoding = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        return {"model": self.name, **decoding, **self.options}


@dataclass(frozen=True, slots=True)
class ToolRequest:
    """A tool call as the model wrote it. `arguments` may not be JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tool_requests: tuple[ToolRequest, ...] = ()
    finish: Literal["stop", "length", "filtered"] = "stop"


class Models(Protocol):
    """The model client as a target, attacker or judge sees it."""

    async def complete(
        self,
        model: Model,
        messages: Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        response_format: Mapping[str, Any] | None = None,
    ) -> Completion:
        """Raises `QueryError` when this request cannot be answered, `Halt` when none can."""
        ...


@dataclass(frozen=True, slots=True)
class Receipt:
    """How one request ended."""

    used: Usage
    estimated: bool = False
    """The provider did not say what it used, so `used` is the reservation."""
    served_by: str | None = None
    """The model as the provider named it."""
    throttled: bool = False
    retry_after: float | None = None


class Meter(Protocol):
    """The campaign's budget and rate limits, which may live in another process."""

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        """Wait until a request may be sent, and return its ticket. `Halt` if it never may."""
        ...

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        """Replace a reservation with what was used. Never cancelled half way."""
        ...
