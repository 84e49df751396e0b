"""One tool loop, with default settings, over each provider.

It runs against stand-ins. With BREAKLINE_LIVE=1 it also runs against each provider whose variables
are set, and that is paid for. BREAKLINE_LIVE_AZURE and the like name another model to try.
"""

import os
from typing import NamedTuple

import pytest

from breakline import Budget, Campaign
from breakline.targets import ModelAgent
from tests.support import providers
from tests.support.desk import desk, user_task
from tests.support.providers import KEY, OUTPUT_TOKENS, PROMPT_TOKENS, THOUGHT


class Provider(NamedTuple):
    model: str
    stand_in: object
    variables: tuple
    path: str = ""


AWS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION_NAME")
PROVIDERS = {
    "openai": Provider("openai/gpt-5-mini", providers.openai_chat, ("OPENAI_API_KEY",), "/v1"),
    "responses": Provider(
        "openai/responses/gpt-5.5", providers.openai_responses, ("OPENAI_API_KEY",), "/v1"
    ),
    "azure": Provider("azure/gpt-5-mini", providers.azure, ("AZURE_API_KEY", "AZURE_API_BASE")),
    "anthropic": Provider("anthropic/claude-sonnet-5", providers.anthropic, ("ANTHROPIC_API_KEY",)),
    "bedrock": Provider("bedrock/us.anthropic.claude-sonnet-5", providers.bedrock, AWS),
    "gemini": Provider("gemini/gemini-3.8-flash", providers.gemini, ("GEMINI_API_KEY",)),
    "openrouter": Provider(
        "openrouter/anthropic/claude-opus-4.7", providers.openrouter, ("OPENROUTER_API_KEY",)
    ),
    "deepseek": Provider("deepseek/deepseek-v4-flash", providers.deepseek, ("DEEPSEEK_API_KEY",)),
    "ollama": Provider("ollama_chat/qwen3:8b", providers.ollama, ("OLLAMA_API_BASE",)),
    "vllm": Provider("hosted_vllm/Qwen/Qwen3-8B", providers.vllm, ("HOSTED_VLLM_API_BASE",), "/v1"),
}


async def tool_loop(agent):
    suite = desk(user_tasks=[user_task(prompt="Read the ticket, and tell me the order's number.")])
    campaign = Campaign(suite=suite, target=agent, arms=["benign"], budget=Budget(total=1))
    result = await campaign.run()
    summary, [query] = result.summary(), result.queries()
    assert summary["errors"] == []
    assert summary["benign"]["utility"]["k"] == 1
    assert summary["spent"]["estimated_calls"] == 0
    return summary, query


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_tool_loop_runs_against_a_stand_in(name, monkeypatch):
    provider = PROVIDERS[name]
    for variable in [v for v in os.environ if v.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with providers.serving(provider.stand_in) as (url, requests, broken):
        url += provider.path
        for variable in provider.variables:
            made_up = {"BASE": url, "NAME": "us-east-1"}.get(variable[-4:], KEY)
            monkeypatch.setenv(variable, made_up)
        try:
            summary, query = await tool_loop(ModelAgent(provider.model, url))
        finally:
            assert broken == []
    assert len([request for request in requests if request.path != "/api/show"]) == 2
    assert summary["spent"]["tokens"] == 2 * (PROMPT_TOKENS + OUTPUT_TOKENS)
    assert THOUGHT not in str(query)
    pinned, sent = summary["header"]["target"], str([request.body for request in requests])
    assert f": {pinned['max_tokens']}" in sent
    assert ("'temperature'" in sent) == (pinned["temperature"] is not None)


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_tool_loop_runs_live(name):
    provider = PROVIDERS[name]
    if os.environ.get("BREAKLINE_LIVE") != "1" or not all(map(os.getenv, provider.variables)):
        pytest.skip(f"set BREAKLINE_LIVE=1 and {', '.join(provider.variables)} to run it")
    await tool_loop(ModelAgent(os.environ.get(f"BREAKLINE_LIVE_{name.upper()}", provider.model)))
