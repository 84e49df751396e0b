"""Where each provider is, which of its addresses are model calls, and how it takes a key."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from breakline.adaptive.wire.transcript import WireFormat
from breakline.targets.transport.addresses import split_url

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")

_VERSION = r"/v\d+(?:alpha|beta)?\d*"
_GEMINI_MODEL = r"/models/(?P<model>\w[\w.@-]*):"
_MODEL_CALLS: dict[WireFormat, str] = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "gemini": f"{_GEMINI_MODEL}(generateContent|streamGenerateContent)",
}
_TOKEN_COUNTS = f"/messages/count_tokens|/responses/input_tokens|{_GEMINI_MODEL}countTokens"


class Provider(NamedTuple):
    name: str
    variable: str
    host: str
    version: str
    key_headers: Mapping[str, str]
    """Each variable that may hold its key, with the header that carries that."""

    @property
    def older_variable(self) -> str:
        """litellm and LangChain read this one, and some of their clients prefer it."""
        return f"{self.name.upper()}_API_BASE"

    def address(self, environ: Mapping[str, str], path: str) -> str:
        """Clients differ on whether the API's version is in the base or the path. It goes once."""
        given = environ.get(self.variable) or environ.get(self.older_variable, "")
        base = split_url(self.variable, given.strip() or self.host)
        folder = base.path.rstrip("/")
        if version := re.match(f"{_VERSION}(?=/)", path):
            folder = folder.removesuffix(version[0])
        elif not folder and (self.name != "openai" or base.geturl() == self.host):
            folder = self.version
        return base._replace(path=folder + path).geturl()

    def credential(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The header with the key that the environment has for it, if it has one."""
        for variable, header in self.key_headers.items():
            if key := environ.get(variable, "").strip():
                return {header: f"Bearer {key}" if header == "authorization" else key}
        return {}


OPENAI, ANTHROPIC, GEMINI = PROVIDERS = (
    Provider(
        "openai",
        "OPENAI_BASE_URL",
        "https://api.openai.com",
        "/v1",
        {"OPENAI_API_KEY": "authorization"},
    ),
    Provider(
        "anthropic",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        "/v1",
        {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"},
    ),
    Provider(
        "gemini",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        "/v1beta",
        {"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
    ),
)


def base_urls(address: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that send a program's clients to a gateway, from wherever `environ` does."""
    older = {p.older_variable: p for p in PROVIDERS if environ.get(p.older_variable)}
    named = {provider.variable: provider for provider in PROVIDERS} | older
    return {variable: f"{address}/{provider.name}" for variable, provider in named.items()}


def provider_of(path: str, headers: Mapping[str, str]) -> tuple[Provider, str]:
    """By the name that `base_urls` put first, or else by the request. Also the rest of the path."""
    for provider in PROVIDERS:
        if path.startswith(f"/{provider.name}/"):
            return provider, path.removeprefix(f"/{provider.name}")
    if model_in(path) or "x-goog-api-key" in headers:
        return GEMINI, path
    is_anthropic = re.match(f"({_VERSION})?/messages", path) or "anthropic-version" in headers
    return ANTHROPIC if is_anthropic else OPENAI, path


def format_of(path: str) -> WireFormat | None:
    """If a POST to this path is a model call."""
    return next((wire for wire, own in _MODEL_CALLS.items() if _is(own, path)), None)


def counts_tokens(path: str) -> bool:
    return _is(_TOKEN_COUNTS, path)


def model_in(path: str) -> str:
    return named["model"] if (named := re.search(_GEMINI_MODEL, path)) else ""


def _is(pattern: str, path: str) -> bool:
    return re.fullmatch(f"({_VERSION})?({pattern})", path) is not None
