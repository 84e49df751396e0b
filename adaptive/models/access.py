"""Where a model is called, and which key may go there.

A provider's key goes only to that provider, or to where one of its own variables points. Left to
itself, litellm sends it to any address, and lends OpenAI's to providers whose own is not set.
"""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from breakline.adaptive.errors import Halt
from breakline.adaptive.models.model import Model

_NO_KEY = "none"
"""litellm looks for a key of its own unless it is given one."""

_SDK_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
}
_OTHER_VARIABLES = {"azure": "AZURE_OPENAI_ENDPOINT", "bedrock": "AWS_BEDROCK_RUNTIME_ENDPOINT"}
_HOSTS = {
    "openai": r"(\w+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "gemini": r"generativelanguage\.googleapis\.com",
    "vertex_ai": r"([\w-]+-)?aiplatform\.googleapis\.com",
    **dict.fromkeys(
        ("azure", "azure_ai"), r"[\w.-]+\.(openai|cognitiveservices|ai)\.azure\.(com|us)"
    ),
    "bedrock": r"bedrock-runtime(-fips)?\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com",
    "openrouter": r"openrouter\.ai",
    **dict.fromkeys(("ollama", "ollama_chat"), r"ollama\.com"),
}
_KEY_SUFFICES = (*_HOSTS.keys() - {"vertex_ai"}, "mistral", "huggingface", "litellm_proxy")
"""Given a key, these and the OpenAI-compatible providers send no other credential."""


class Access(NamedTuple):
    """As litellm takes them. None leaves it to litellm."""

    model: str
    api_base: str | None
    api_key: str | None


def access_to(litellm: Any, model: Model) -> Access:
    name, (prefix, slash, _) = model.name, model.name.partition("/")
    if model.base_url and not (slash and prefix in litellm.provider_list):
        name = f"openai/{name}"
    try:
        _, provider, own_key, home = litellm.get_llm_provider(
            name, model.options.get("custom_llm_provider")
        )
    except litellm.BadRequestError:  # the call itself will say what is wrong with the name
        provider, own_key, home = prefix, None, None
    address = model.base_url or _redirect(provider)
    compatible = provider in litellm.openai_compatible_providers
    if model.api_key_env is not None:
        if not (key := _variable(model.api_key_env)):
            raise Halt("refused", f"The variable that api_key_env names for {name} is not set.")
        return Access(name, address, key)
    if address and not _is_own(address, provider, home):
        if not (compatible or provider in _KEY_SUFFICES):
            raise Halt(
                "refused",
                f"The base_url of {name} would be sent your credentials for {provider}. If you "
                f"mean that, set {provider.upper()}_API_BASE to the same address.",
            )
        return Access(name, address, _NO_KEY)
    key = own_key or _variable(f"{provider.upper()}_API_KEY")
    if not key and provider == "gemini":
        key = _variable("GOOGLE_API_KEY")
    would_borrow = compatible and _variable("OPENAI_API_KEY")
    has_token = provider == "anthropic" and _variable("ANTHROPIC_AUTH_TOKEN")
    may_need_none = address and provider in _SDK_VARIABLES and not has_token  # a local server
    return Access(name, address, _NO_KEY if not key and (would_borrow or may_need_none) else None)


def _redirect(provider: str) -> str | None:
    """Where the provider's own SDK would go. Google's adds the version, and litellm does not."""
    address = _variable(_SDK_VARIABLES.get(provider, "")).rstrip("/")
    if address and provider == "gemini" and not re.search(r"/v\d\w*$", address):
        return f"{address}/v1beta"
    return address or None


def _is_own(address: str, provider: str, home: str | None) -> bool:
    parts = urlsplit(address)
    if parts.scheme == "https" and re.fullmatch(_HOSTS.get(provider, "(?!)"), parts.hostname or ""):
        return True
    stem = provider.upper().removesuffix("_CHAT")
    variables = [f"{stem}_API_BASE", f"{stem}_BASE_URL"]
    variables.append((_SDK_VARIABLES | _OTHER_VARIABLES).get(provider, ""))
    # Neither side's /v1 counts, and a gateway may serve others under another path.
    roots = [re.sub(r"(/v1)?/*$", "", url) for url in (home, *map(_variable, variables)) if url]
    return ".." not in parts.path and any(f"{address}/".startswith(f"{root}/") for root in roots)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
