"""The vocabulary of model calls. Importing it does not import litellm."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypedDict, TypeVar

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import ConfigError, is_amount, require_count, suggest
from breakline.adaptive.models.listing import room_to_answer, takes_temperature
from breakline.adaptive.text.keys import Redactor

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

    temperature: float | Literal["none"] | Default[float] | None
    max_tokens: int | Default[int]


@dataclass(frozen=True)
class Model:
    """A model by its litellm name, and how to call it. It is accepted wherever a name is.

    ```python
    local = Model("my-model", "http://localhost:8000/v1", max_tokens=4096)
    target, attacker = ModelAgent(local), ModelAttacker(local, temperature=0.8)
    ```
    """

    name: str
    """Such as `"openai/gpt-5.5"`. With a `base_url`, a name needs no provider before it."""
    base_url: str | None = None
    """Where it is served, if not at its provider's usual address."""
    _: KW_ONLY
    temperature: float | Literal["none"] | Default[float] | None = Default(0.0)
    """By default 0, or 1 for an attacker, where the model takes one. None or "none" sends none."""
    max_tokens: int | Default[int] = Default(1024)
    """The most that one answer may use. By default 1,024, and more for a model that reasons."""
    price: tuple[float, float] | None = None
    """Dollars per million input and output tokens. By default, litellm's table."""
    api_key_env: str | None = None
    """The environment variable that holds the key, if not the provider's usual one."""
    timeout: float = 120.0
    """Seconds after which one request is given up, and sent again."""
    patience: float = 60.0
    """Seconds for which the endpoint may fail every request before the run stops."""
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Further litellm parameters, such as `top_p`."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\S*[^\s/]", self.name):
            raise ConfigError(f"model is {self.name!r}; expected a name like 'openai/gpt-4o-mini'.")
        if isinstance(self.temperature, str) and self.temperature.lower() == "none":
            object.__setattr__(self, "temperature", None)
        self._check_address()
        self._check_numbers()
        self._check_options()
        object.__setattr__(self, "options", dict(self.options))
        if self.price is not None:
            object.__setattr__(self, "price", tuple(map(float, self.price)))

    @classmethod
    def of(
        cls,
        model: "str | Model",
        base_url: str | None,
        settings: ModelSettings,
        **usual: float,
    ) -> "Model":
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

    def _check_address(self) -> None:
        if self.base_url is not None and not _matches(r"https?://[^\s/]\S*", self.base_url):
            raise ConfigError(
                f"base_url is {Redactor().message(repr(self.base_url))}; "
                "expected an address like 'http://localhost:8000/v1'."
            )
        if self.api_key_env is not None and not _matches(r"[A-Za-z_]\w*", self.api_key_env):
            # Not echoed, since the likeliest mistake is to give the key itself.
            raise ConfigError("api_key_env must be the name of an environment variable.")

    def _check_numbers(self) -> None:
        if not isinstance(self.max_tokens, Default):
            require_count("max_tokens", self.max_tokens)
        for name in ("requests_per_minute", "tokens_per_minute"):
            if (limit := getattr(self, name)) is not None:
                require_count(name, limit)
        if not (isinstance(self.temperature, Default | None) or is_amount(self.temperature)):
            raise ConfigError(
                f'temperature is {self.temperature!r}; expected a number, 0 or more, or "none".'
            )
        for name in ("timeout", "patience"):
            if not is_amount(seconds := getattr(self, name)) or not seconds:
                raise ConfigError(f"{name} is {seconds!r}; expected a number of seconds above 0.")
        pair = self.price if isinstance(self.price, list | tuple) else ()
        if self.price is not None and not (len(pair) == 2 and all(map(is_amount, pair))):
            raise ConfigError(
                f"price is {self.price!r}; expected two numbers, the dollars per million input "
                "and output tokens."
            )

    def _check_options(self) -> None:
        if not isinstance(self.options, Mapping):
            raise ConfigError(f"options is {self.options!r}; expected a table like {{top_p: 0.9}}.")
        for key in self.options.keys() & _RESERVED_OPTIONS.keys():
            raise ConfigError(f"options may not hold {key!r}. {_RESERVED_OPTIONS[key]}")
        for key in filter(_CREDENTIAL.search, map(str, self.options)):
            raise ConfigError(f"options may not hold {key!r}. Keys come from the environment.")


def _matches(pattern: str, value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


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
