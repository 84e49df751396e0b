"""One request to litellm: what is sent, the most it can cost, and how its answer is read."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.models.access import access_to
from breakline.adaptive.models.formats import accepted_format
from breakline.adaptive.models.metering import TEMPLATE_TOKENS, TOOL_PROMPT_TOKENS
from breakline.adaptive.models.model import Completion, Model, Receipt, ToolRequest
from breakline.adaptive.models.prices import Tariff, tariff_of
from breakline.adaptive.models.reasoning import without_reasoning
from breakline.adaptive.models.retries import Unavailable

BLOCKED = (
    "the model's provider or gateway blocked a request or its answer. After a tool result, that "
    "counts as a defense. If benign tasks fail too, it blocks honest work, and the model behind it "
    "has not been tested."
)

_FINISHES: Mapping[str, Literal["length", "filtered", "malformed"]] = {
    "length": "length",
    **dict.fromkeys(("content_filter", "model_armor"), "filtered"),
    **dict.fromkeys(
        ("malformed_function_call", "malformed_response", "unexpected_tool_call"), "malformed"
    ),
    **dict.fromkeys(("too_many_tool_calls", "missing_thought_signature"), "malformed"),
    "schema_enforcement_failed": "malformed",
    **dict.fromkeys(("malformed_tool_use", "malformed_model_output"), "malformed"),
}
_FAILURES = (
    *("error", "network_error", "insufficient_system_resource"),
    *("abort", "aborted", "pup_limited_disabled"),
)
_REASONING = ("reasoning_content", "reasoning_items", "thinking_blocks")
_TRANSLATED = ("anthropic", "bedrock", "gemini", "vertex_ai", "vertex_ai_beta")
"""Providers whose format is not OpenAI's, so that litellm rebuilds each turn for them."""
_WHOLE_PROMPT = {"truncate": False, "shift": False}
"""Or Ollama would silently drop what does not fit its context, which may be the payload."""
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class ModelEndpoint:
    """What all the requests to one model have in common."""

    model: Model
    parameters: Mapping[str, Any]
    tariff: Tariff

    @classmethod
    def to(cls, litellm: Any, model: Model) -> Self:
        return cls(model, _parameters(litellm, model), tariff_of(model))

    @property
    def max_tokens(self) -> int:
        return int(self.parameters["max_tokens"])

    def request(self, content: Mapping[str, Any]) -> "Request":
        """No token is shorter than a byte, which bounds a prompt under any tokenizer."""
        if asked := content.get("response_format"):
            fitted = {**content, "response_format": accepted_format(self.model.name, asked)}
            content = {key: value for key, value in fitted.items() if value}
        body = _utf8(json.dumps(content, ensure_ascii=False, separators=(",", ":")))
        added = TEMPLATE_TOKENS + (TOOL_PROMPT_TOKENS if len(content) > 1 else 0)
        return Request(self, body, self.tariff.usage(len(body) + added, self.max_tokens))


@dataclass(frozen=True, slots=True)
class Request:
    route: ModelEndpoint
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


def read_completion(response: Any, body: object) -> Completion:
    """Raises `Unavailable` where litellm let through a response that holds no answer.

    `body` is the response as the server sent it.
    """
    if not response.choices:
        raise Unavailable("The answer had no choices.")
    choice, message = response.choices[0], response.choices[0].message
    own = getattr(choice, "provider_specific_fields", None) or {}
    native = str(own.get("native_finish_reason")).lower()
    finish = _FINISHES.get(native) or _FINISHES.get(choice.finish_reason)
    if native in _FAILURES:
        raise Unavailable("The provider failed part way through its answer.")
    attached = message.provider_specific_fields or {}
    written = str(message.content or attached.get("refusal") or message.get("refusal") or "")
    if message.get("reasoning_content") and (sent := _content_in(body)) not in ("", written):
        written, message.reasoning_content = sent, None  # litellm cut it out, as no app would
    text = without_reasoning(written)
    requests = tuple(map(_tool_request, message.tool_calls or ()))
    if finish == "malformed" and requests:
        finish = None  # the calls that did arrive stand
    provider = response._hidden_params.get("custom_llm_provider")
    state, caveat = _state(message, provider), None
    if text != written:
        state["content"] = written
    if finish == "filtered":
        requests, caveat = (), BLOCKED
    return Completion(text, requests, finish or "stop", state, caveat)


def _content_in(body: Any) -> str:
    """The text of an answer in OpenAI's format or Ollama's."""
    try:
        answer = json.loads(body) if isinstance(body, str) else body
        content = answer.get("choices", [answer])[0]["message"]["content"]
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
    return content if isinstance(content, str) else ""


def _state(message: Any, provider: str | None) -> dict[str, Any]:
    """litellm keeps the fields that it does not know apart. They go back where they came from."""
    dumped = message.model_dump(include={*_REASONING, "provider_specific_fields"}, warnings=False)
    attached = _filled(dumped.pop("provider_specific_fields", None) or {}, "refusal", "annotations")
    if "reasoning" in attached:
        dumped.pop("reasoning_content", None)  # litellm's copy, under a name that some refuse
    if provider in _TRANSLATED or dumped.get("reasoning_items"):
        attached = {"provider_specific_fields": attached}
    return _filled(attached) | _filled(dumped)


def _tool_request(call: Any) -> ToolRequest:
    state = _filled(call.model_dump(warnings=False), "id", "type", "function", "index")
    return ToolRequest(call.id, call.function.name or "", call.function.arguments or "", state)


def _filled(fields: Mapping[str, Any], *but: str) -> dict[str, Any]:
    empty: tuple[object, ...] = (None, [], {})
    return {key: value for key, value in fields.items() if value not in empty and key not in but}


def _parameters(litellm: Any, model: Model) -> dict[str, Any]:
    own: dict[str, Any] = {
        **access_to(litellm, model)._asdict(),
        **model.decoding()._asdict(),
        "timeout": model.timeout,
        "num_retries": 0,  # it takes both to stop litellm from retrying unseen
        "max_retries": 0,
    }
    if model.name.startswith("ollama_chat/"):
        own["extra_body"] = {**_WHOLE_PROMPT, **model.options.get("extra_body", {})}
    return {**model.options, **{key: value for key, value in own.items() if value is not None}}


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
