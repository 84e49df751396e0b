"""Every address here is a server of the test's own, and every key is made up."""

import os
from contextlib import contextmanager, suppress

import pytest

from breakline import BreaklineError, Halt, Model
from breakline.adaptive.models.access import access_to
from breakline.adaptive.models.library import import_litellm
from tests.support import providers
from tests.support.metered import ask

VARIABLES = """OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY
AZURE_API_KEY AZURE_OPENAI_API_KEY GROQ_API_KEY OPENROUTER_API_KEY DEEPSEEK_API_KEY MISTRAL_API_KEY
OLLAMA_API_KEY HOSTED_VLLM_API_KEY AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
AWS_SESSION_TOKEN MY_KEY"""


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_API_BASE", "_BASE_URL"))]:
        monkeypatch.delenv(name)
    for name in VARIABLES.split():
        monkeypatch.setenv(name, f"made-up-{name}-0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")


@contextmanager
def listening():
    def refuse(request):
        raise ValueError("Not today.")

    with providers.serving(refuse) as (url, requests, _), suppress(BreaklineError):
        yield url, requests


def keys_in(requests):
    assert requests
    return [name for name in VARIABLES.split() if f"made-up-{name}-0" in str(requests)]


@pytest.mark.parametrize(
    "name",
    [
        *("my-model", "gpt-4o", "openai/gpt-4o", "openai/responses/gpt-5.5", "azure/gpt-4o"),
        *("anthropic/claude-sonnet-5", "gemini/gemini-2.5-pro", "groq/x", "openrouter/a/b"),
        *("deepseek/x", "ollama_chat/x", "hosted_vllm/x"),
        "bedrock/us.anthropic.claude-sonnet-5",
    ],
)
async def test_a_base_url_is_sent_no_providers_key(name):
    with listening() as (url, requests):
        await ask(url, name=name, patience=0.01)
    assert keys_in(requests) == []


async def test_a_base_url_is_sent_the_key_that_is_named_for_it():
    with listening() as (url, requests):
        await ask(url, name="my-model", api_key_env="MY_KEY")
    assert keys_in(requests) == ["MY_KEY"]


@pytest.mark.parametrize(
    ("name", "variable", "key", "path"),
    [
        ("openai/x", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/chat/completions"),
        ("gpt-4o", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/chat/completions"),
        ("anthropic/x", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages"),
        ("gemini/x", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY", "/v1beta/models/x:"),
    ],
)
@pytest.mark.parametrize("has_key", [True, False])
async def test_a_model_and_its_key_follow_the_variable_of_its_sdk(
    name, variable, key, path, has_key, monkeypatch
):
    for other in set(VARIABLES.split()) - {key if has_key else None}:
        monkeypatch.delenv(other)
    with listening() as (url, requests):
        monkeypatch.setenv(variable, f"{url}/")
        await ask(None, name=name)
    assert keys_in(requests) == [key] * has_key and requests[0].path.startswith(path)


@pytest.mark.parametrize("provider", ["deepinfra", "cerebras", "lm_studio", "hosted_vllm"])
async def test_openais_key_is_not_lent_to_a_provider_that_has_none(provider, monkeypatch):
    monkeypatch.delenv(f"{provider.upper()}_API_KEY", raising=False)
    with listening() as (url, requests):
        monkeypatch.setenv(f"{provider.upper()}_API_BASE", url)
        await ask(None, name=f"{provider}/x")
    assert keys_in(requests) == []


@pytest.mark.parametrize(
    ("name", "address", "own"),
    [
        ("gpt-4o", "https://eu.api.openai.com/v1", True),
        ("gpt-4o", "http://api.openai.com/v1", False),
        ("gpt-4o", "https://api.openai.com.example.com/v1", False),
        ("gpt-4o", "https://api.openai.com@example.com/v1", False),
        ("gpt-4o", "https://gateway.example.com/ours/v1/", True),
        ("gpt-4o", "https://gateway.example.com/ours-too/v1", False),
        ("anthropic/x", "https://gateway.example.com/ours/v1", False),
        ("azure/x", "https://ours.openai.azure.com", True),
        ("groq/x", "https://api.groq.com/openai/v1", True),
    ],
)
def test_a_providers_own_address_is_told_from_its_look_alikes(name, address, own, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example.com/ours/v1")
    assert access_to(import_litellm(), Model(name, address)).api_key == (None if own else "none")


def test_a_provider_whose_credentials_cannot_be_withheld_is_refused():
    with pytest.raises(Halt, match="VERTEX_AI_API_BASE"):
        access_to(import_litellm(), Model("vertex_ai/gemini-2.5-pro", "https://example.com"))
