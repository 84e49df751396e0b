"""One request to litellm: what is sent, the most it can cost, and how its answer is read."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import Halt
from breakline.adaptive.models.faults import Fault
from breakline.adaptive.models.model import Completion, Model, Receipt, ToolRequest
from breakline.adaptive.models.prices import Tariff, tariff_of

# Tokens that a provider adds to what it is sent: a chat template's default system prompt, and the
# instructions that come with tools or a schema.
_TEMPLATE_TOKENS = 64
_TOOL_PROMPT_TOKENS = 512

_KEY_DEMANDED = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Route:
    """What all the requests to one model have in common."""

    model: Model
    parameters: Mapping[str, Any]
    tariff: Tariff

    @classmethod
    def to(cls, litellm: Any, model: Model) -> Self:
        return cls(model, _parameters(litellm, model), tariff_of(model))

    def request(self, content: Mapping[str, Any]) -> "Request":
        """No token is shorter than a byte, which bounds a prompt under any tokenizer."""
        body = _utf8(json.dumps(content, ensure_ascii=False, separators=(",", ":")))
        added = _TEMPLATE_TOKENS + (_TOOL_PROMPT_TOKENS if len(content) > 1 else 0)
        return Request(self, body, self.tariff.usage(len(body) + added, self.model.max_tokens))


@dataclass(frozen=True, slots=True)
class Request:
    route: Route
    body: bytes
    """The messages, tools and response format, as JSON."""
    worst: Usage

    def arguments(self) -> dict[str, Any]:
        """A fresh copy each time, since litellm edits what it is given."""
        return {**self.route.parameters, **json.loads(self.body)}

    def receipt(self, response: Any) -> Receipt:
        """Missing usage reads as 0 in litellm, and no real prompt is 0 tokens long."""
        usage, served_by = getattr(response, "usage", None), response.model
        prompt, completion, total = (
            getattr(usage, f"{part}_tokens", None) or 0
            for part in ("prompt", "completion", "total")
        )
        if prompt <= 0 or completion < 0:
            return Receipt(self.worst, estimated=True, served_by=served_by)
        # Some providers count reasoning in the total alone.
        used = self.route.tariff.usage(prompt, max(completion, total - prompt))
        listed = self.route.model.price is None
        if listed and (billed := response._hidden_params.get("response_cost")):
            used = Usage(used.tokens, billed)  # litellm knows the discount on cached prompts
        return Receipt(used, served_by=served_by)


def read_completion(response: Any) -> Completion:
    """Raises `Fault` for each of the bad answers that litellm lets through."""
    if not response.choices:
        raise Fault("unavailable", "The answer had no choices.")
    choice = response.choices[0]
    native = getattr(choice, "provider_specific_fields", None) or {}
    if native.get("native_finish_reason") == "error":
        raise Fault("unavailable", "The provider failed part way through its answer.")
    message = choice.message
    refusal = (message.provider_specific_fields or {}).get("refusal")
    text = str(message.content or refusal or "")
    requests = tuple(
        ToolRequest(call.id, call.function.name or "", call.function.arguments or "")
        for call in message.tool_calls or ()
    )
    if choice.finish_reason == "content_filter":
        raise Fault("filtered", "Filtered.", completion=Completion(text, finish="filtered"))
    if choice.finish_reason == "length":
        raise Fault("cut_off", "Cut off.", completion=Completion(text, requests, "length"))
    if not requests and not text.strip():
        raise Fault("empty", "Empty.", completion=Completion(""))
    thinking = tuple(getattr(message, "thinking_blocks", None) or ())
    return Completion(text, requests, thinking=thinking)


def _parameters(litellm: Any, model: Model) -> dict[str, Any]:
    provider, slash, _ = model.name.partition("/")
    name = model.name
    if model.base_url and not (slash and provider in litellm.provider_list):
        provider, name = "openai", f"openai/{name}"
    own = {
        "model": name,
        "api_base": model.base_url,
        "api_key": _key(model, provider),
        "temperature": model.temperature,
        "max_tokens": model.max_tokens,
        "timeout": model.timeout,
        "num_retries": 0,  # it takes both to stop litellm from retrying unseen
        "max_retries": 0,
    }
    return {**model.options, **{key: value for key, value in own.items() if value is not None}}


def _key(model: Model, provider: str) -> str | None:
    """None leaves it to litellm to find the provider's usual variable."""
    if model.api_key_env is not None:
        if key := os.environ.get(model.api_key_env, "").strip():
            return key
        raise Halt("refused", f"The variable that api_key_env names for {model.name} is not set.")
    if model.base_url and provider in _KEY_DEMANDED:
        # A local server needs no key, but litellm sends nothing without one.
        return os.environ.get(_KEY_DEMANDED[provider], "").strip() or "none"
    return None


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
