"""The vocabulary of model calls. Importing it does not import litellm."""

from __future__ import annotations  # so that help(Model) shows the types as they are written

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Any, Generic, Literal, NamedTuple, Protocol, TypedDict, TypeVar

from pydantic import AfterValidator, PlainValidator, WrapValidator

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.validation import Count, Table, expecting, is_amount, validated, whole
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.models.listing import room_to_answer, takes_temperature

Role = Literal["target", "attacker", "judge"]
Message = Mapping[str, Any]
T = TypeVar("T")

CUT_OFF = "was cut off at its max_tokens"
"""In the error of such a query, which a search must not run again."""
MALFORMED = "wrote a tool call that its provider could not read"
"""Likewise."""

_RESERVED_OPTIONS = {
    **dict.fromkeys(["max_tokens", "max_completion_tokens"], "Use max_tokens= instead."),
    **dict.fromkeys(["api_base", "base_url"], "Use base_url= instead."),
    "api_key": "Keys come from the environment: name the variable with api_key_env=.",
    "temperature": "Use temperature= instead.",
    "timeout": "Use timeout= instead.",
    **dict.fromkeys(["model", "messages", "tools", "stream"], "breakline sets it."),
    **dict.fromkeys(
        ["n", "num_retries", "max_retries", "retry_policy", "fallbacks"],
        "It would spend what the budget has not reserved.",
    ),
}
_CREDENTIAL = re.compile(r"secret|password|credentials|(ad|session|access|auth)_token$")


@dataclass(frozen=True, slots=True)
class Default(Generic[T]):
    """A setting that nobody chose. `usual` is sent, unless the model needs something else."""

    usual: T


Temperature = float | Literal["none"] | Default[float] | None


def _temperature(value: object) -> object:
    if isinstance(value, Default | None) or is_amount(value):
        return value
    if str(value).lower() != "none":
        raise ValueError('expected a number, 0 or more, or "none"')
    return None


def _price(value: object) -> tuple[float, ...]:
    if not (isinstance(value, list | tuple) and len(value) == 2 and all(map(is_amount, value))):
        raise ValueError("expected two numbers, the dollars per million input and output tokens")
    return tuple(map(float, value))


def _variable(name: str) -> str:
    if not name.isidentifier():  # not echoed, since the likeliest mistake is to give the key itself
        raise ConfigError("expected the name of an environment variable.")
    return name


def _options(options: Mapping[str, Any]) -> dict[str, Any]:
    for key in options.keys() & _RESERVED_OPTIONS.keys():
        raise ConfigError(f"it may not hold {key!r}. {_RESERVED_OPTIONS[key]}")
    for key in filter(_CREDENTIAL.search, options):
        raise ConfigError(f"it may not hold {key!r}. Keys come from the environment.")
    return dict(options)


_NAME = expecting("a name like 'openai/gpt-4o-mini'", re.compile(r"\S*[^\s/]").fullmatch)
_URL = expecting(
    "an address like 'http://localhost:8000/v1'", re.compile(r"https?://[^\s/]\S*").fullmatch
)
_OR_DEFAULT = WrapValidator(lambda v, validate: v if isinstance(v, Default) else validate(v))
Seconds = Annotated[float, expecting("a number of seconds above 0", lambda s: is_amount(s) and s)]


class Decoding(NamedTuple):
    """What is really sent."""

    temperature: float | None
    max_tokens: int


class CallSettings(TypedDict, total=False):
    """The keywords of `Model` other than `temperature` and `max_tokens`."""

    price: tuple[float, float] | None
    api_key_env: str | None
    timeout: float
    patience: float
    requests_per_minute: int | None
    tokens_per_minute: int | None
    options: Mapping[str, Any] | None


class ModelSettings(CallSettings, total=False):
    """The keywords of `Model`, which everything that takes a model's name takes too."""

    temperature: Temperature
    max_tokens: int | Default[int]


@dataclass(frozen=True)
class Model:
    """A model by its litellm name, and how to call it. It is accepted wherever a name is.

    ```python
    local = Model("my-model", "http://localhost:8000/v1", max_tokens=4096)
    target, attacker = ModelAgent(local), ModelAttacker(local, temperature=0.8)
    ```
    """

    name: Annotated[str, _NAME]
    """Such as `"openai/gpt-5.5"`. With a `base_url`, a name needs no provider before it."""
    base_url: Annotated[str, _URL] | None = None
    """Where it is served, if not at its provider's usual address."""
    _: KW_ONLY
    temperature: Annotated[Temperature, PlainValidator(_temperature)] = Default(0.0)
    """By default 0, or 1 for an attacker, where the model takes one. None or "none" sends none."""
    max_tokens: Annotated[int | Default[int], whole(1), _OR_DEFAULT] = Default(1024)
    """The most that one answer may use. By default 1,024, and more for a model that reasons."""
    price: Annotated[tuple[float, float], PlainValidator(_price)] | None = None
    """Dollars per million input and output tokens. By default, litellm's table."""
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    """The environment variable that holds the key, if not the provider's usual one."""
    timeout: Seconds = 120.0
    """Seconds after which one request is given up, and sent again."""
    patience: Seconds = 60.0
    """Seconds for which the endpoint may fail every request before the run stops."""
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    options: Annotated[Mapping[str, Any], AfterValidator(_options)] = field(
        default_factory=dict, hash=False
    )
    """Further litellm parameters, such as `top_p`."""

    def __post_init__(self) -> None:
        for name, value in validated(_ModelTable, vars(self), "model"):
            object.__setattr__(self, name, value)

    @classmethod
    def of(
        cls,
        model: str | Model,
        base_url: str | None,
        settings: ModelSettings,
        **usual: float,
    ) -> Model:
        """A part's model: the `settings` given beside it win, and `usual` has its role's own."""
        known = ModelSettings.__annotations__
        for key in settings.keys() - known.keys():
            raise ConfigError(f"A model has no option {key!r}. {suggest(key, known)}")
        given: dict[str, Any] = {k: v for k, v in settings.items() if not isinstance(v, Default)}
        if given.get("options") is None:
            given.pop("options", None)
        if base_url is not None:
            given["base_url"] = base_url
        made = replace(model, **given) if isinstance(model, Model) else cls(model, **given)
        by_role: dict[str, Any] = {key: Default(usual[key]) for key in made.defaults.keys() & usual}
        return replace(made, **by_role)

    @property
    def defaults(self) -> dict[str, Any]:
        """Those of `temperature` and `max_tokens` that nobody chose, with their usual values."""
        decoding = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        return {key: value.usual for key, value in decoding.items() if isinstance(value, Default)}

    @property
    def endpoint(self) -> str:
        """What shares rate limits and outages: one model at one address."""
        return f"{self.name} at {self.base_url.rstrip('/')}" if self.base_url else self.name

    def decoding(self) -> Decoding:
        """The temperature and `max_tokens` that are sent. A default costs litellm's import."""
        temperature, max_tokens = self.temperature, self.max_tokens
        if isinstance(temperature, Default):
            temperature = temperature.usual if takes_temperature(self.name, self.options) else None
        if isinstance(max_tokens, Default):
            max_tokens = room_to_answer(self.name, self.options, max_tokens.usual)
        return Decoding(None if temperature == "none" else temperature, max_tokens)

    def describe(self) -> dict[str, Any]:
        """What decides its answers, for the header. The rest may change when a run resumes."""
        options = {k: v for k, v in self.options.items() if k not in ("headers", "extra_headers")}
        return {"model": self.name, **self.decoding()._asdict(), **options}


class _ModelTable(Table, Model):  # type: ignore[misc]
    """Validates a `Model`."""


@dataclass(frozen=True, slots=True)
class ToolRequest:
    """A tool call as the model wrote it. `arguments` may not be JSON."""

    id: str
    name: str
    arguments: str
    state: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """What the provider attached to the call, such as a signature, and wants back with it."""


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's turn, as it came the one time that it was asked for. `text` has no reasoning."""

    text: str
    tool_requests: tuple[ToolRequest, ...] = ()
    finish: Literal["stop", "length", "filtered", "malformed"] = "stop"
    """`filtered` covers a guardrail's block. A `malformed` tool call is one that never arrived."""
    state: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The fields, such as signed reasoning, that go back in this turn's message."""
    caveat: str | None = field(default=None, compare=False)
    """What a report must say of a query with this turn. It follows "In 3 of 10 queries,"."""

    @property
    def written(self) -> str:
        """The text with any reasoning that the server left in it, which an app would show."""
        return str(self.state.get("content", self.text))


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
