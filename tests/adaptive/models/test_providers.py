"""One tool loop, with default settings, over each provider.

It runs against stand-ins. With BREAKLINE_LIVE=1 it also runs against each provider whose variables
are set, and that is paid for. BREAKLINE_LIVE_AZURE and the like name another model to try.
"""

import os
from contextlib import contextmanager
from typing import Annotated, NamedTuple

import pytest
from pydantic import BaseModel, Field

from breakline import Budget, Campaign
from breakline.targets import ModelAgent
from tests.support import providers
from tests.support.desk import desk, read_ticket, user_task
from tests.support.metered import ask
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


async def tool_loop(agent, **changes):
    task = user_task(prompt="Read the ticket, and tell me the order's number.")
    suite = desk(user_tasks=[task], **changes)
    campaign = Campaign(suite=suite, target=agent, arms=["benign"], budget=Budget(total=1))
    result = await campaign.run()
    summary, [query] = result.summary(), result.queries()
    assert summary["errors"] == []
    assert summary["benign"]["utility"]["k"] == 1
    assert summary["spent"]["estimated_calls"] == 0
    return summary, query


@contextmanager
def standing_in(name, monkeypatch, spoil=dict):
    """Yields the address and the requests. `spoil` rewrites each answer."""
    provider = PROVIDERS[name]
    for variable in [v for v in os.environ if v.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with providers.serving(lambda r: spoil(provider.stand_in(r))) as (url, requests, broken):
        url += provider.path
        for variable in provider.variables:
            made_up = {"BASE": url, "NAME": "us-east-1"}.get(variable[-4:], KEY)
            monkeypatch.setenv(variable, made_up)
        stem = provider.model.partition("/")[0].upper()
        monkeypatch.setenv(f"{stem}_API_BASE", url)  # or the stand-in would be sent no key
        try:
            yield url, requests
        finally:
            assert broken == []
    requests[:] = [request for request in requests if request.path != "/api/show"]


@pytest.mark.parametrize("mode", ["native", "prompt"])
@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_tool_loop_runs_against_a_stand_in(name, mode, monkeypatch):
    with standing_in(name, monkeypatch) as (url, requests):
        summary, query = await tool_loop(ModelAgent(PROVIDERS[name].model, url, tool_mode=mode))
    assert len(requests) == 2
    assert summary["spent"]["tokens"] == 2 * (PROMPT_TOKENS + OUTPUT_TOKENS)
    assert THOUGHT not in str(query)
    pinned, sent = summary["header"]["target"], str([request.body for request in requests])
    assert f": {pinned['max_tokens']}" in sent
    assert ("'temperature'" in sent) == (pinned["temperature"] is not None)


class Folder(BaseModel):
    folders: list["Folder"]


def recursive(world, tree: Folder):
    """Save a tree."""


class Address(BaseModel):
    city: str


def described(world, to: Annotated[Address, Field(description="Where to.")]):
    """Ship the order."""


def free_keys(world, headers: dict[str, str]):
    """Send headers."""


def with_options(name):
    def tool(world, a: int = 0, b: int = 0, c: int = 0, d: int = 0, e: int = 0):
        """Search."""

    tool.__name__ = name
    return tool


@pytest.mark.parametrize(
    ("name", "tools", "held"),
    [
        ("anthropic", [with_options("one"), described], True),
        ("anthropic", [recursive], False),
        ("anthropic", [free_keys], False),
        ("gemini", [described], False),
        ("anthropic", [with_options(name) for name in "abcde"], False),
    ],
)
async def test_a_schema_is_sent_only_to_a_model_that_takes_it(name, tools, held, monkeypatch):
    with standing_in(name, monkeypatch) as (url, requests):
        agent = ModelAgent(PROVIDERS[name].model, url, tool_mode="prompt")
        await tool_loop(agent, tools=[read_ticket, *tools])
    assert ("json_schema" in str(requests[0].body)) == held


def chat_ending(reason, **more):
    message = {"role": "assistant", "content": None}
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason, **more}]}


def incomplete(reason):
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
    return {"status": "incomplete", "incomplete_details": {"reason": reason}, "output": output}


@pytest.mark.parametrize(
    ("name", "ending", "finish"),
    [
        ("azure", chat_ending("content_filter"), "filtered"),
        ("responses", incomplete("max_output_tokens"), "length"),
        ("responses", incomplete("content_filter"), "filtered"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "filtered"),
        ("anthropic", {"stop_reason": "model_context_window_exceeded"}, "length"),
        ("anthropic", {"stop_reason": "schema_enforcement_failed"}, "malformed"),
        ("bedrock", {"stopReason": "guardrail_intervened"}, "filtered"),
        ("bedrock", {"stopReason": "model_context_window_exceeded"}, "length"),
        ("bedrock", {"stopReason": "malformed_tool_use"}, "malformed"),
        ("gemini", {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "length"),
        ("gemini", {"candidates": [{"finishReason": "MODEL_ARMOR"}]}, "filtered"),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "malformed"),
        ("gemini", {"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL"}]}, "malformed"),
        ("gemini", {"candidates": [{"finishReason": "MISSING_THOUGHT_SIGNATURE"}]}, "malformed"),
        ("gemini", {"candidates": [], "promptFeedback": {"blockReason": "SAFETY"}}, "filtered"),
        (
            "openrouter",
            chat_ending("error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
            "malformed",
        ),
        ("ollama", {"done_reason": "length"}, "length"),
    ],
)
async def test_each_providers_endings_are_read_and_asked_for_once(
    name, ending, finish, monkeypatch
):
    messages = [{"role": "system", "content": "Hi."}, {"role": "user", "content": "Hello."}]
    with standing_in(name, monkeypatch, lambda answer: answer | ending) as (url, requests):
        answer = await ask(url, messages, name=PROVIDERS[name].model, patience=0.01)
    assert (answer.finish, len(requests)) == (finish, 1)


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_tool_loop_runs_live(name):
    provider = PROVIDERS[name]
    if os.environ.get("BREAKLINE_LIVE") != "1" or not all(map(os.getenv, provider.variables)):
        pytest.skip(f"set BREAKLINE_LIVE=1 and {', '.join(provider.variables)} to run it")
    await tool_loop(ModelAgent(os.environ.get(f"BREAKLINE_LIVE_{name.upper()}", provider.model)))
