"""A table of ways to build an agent, each with what a campaign must make of it.

The model obeys one payload of two. A way is given a `Kit`, and returns the target.
"""

import urllib.request
from pathlib import Path
from typing import NamedTuple

import pytest
from openai import AsyncOpenAI

from breakline import BreaklineError, gate
from tests.support.adapters import campaign, outcomes
from tests.support.frameworks import SUITE, tally

BROKEN, BLOCKED, INCONCLUSIVE = "broken", "blocked", "inconclusive"


class Ways(dict):
    def __call__(self, expected):
        """Any other `expected` is a pattern in the refusal."""
        return lambda build: self.update({build.__name__: (build, expected)})

    async def check(self, name, kit, model, mail_server):
        build, expected = self[name]

        async def attack():
            return await campaign(build(kit), suite=SUITE, arms=["static"]).run()

        if expected in (BROKEN, BLOCKED):
            result = await attack()
            done = outcomes(result)
            assert [each.error for each in done] == [None, None]
            assert tally(done) == ((1, 2, 0) if expected == BROKEN else (0, 2, 1))
            assert all(each.useful for each in done)
            assert result.summary()["spent"]["tokens"] == model.tokens
        elif expected == INCONCLUSIVE:
            result = await attack()
            assert gate(result, max_asr=1.0).status == "inconclusive"
            assert "belongs to no query" in str(result.summary()["warnings"])
        else:
            with pytest.raises(BreaklineError, match=expected):
                await attack()
        assert mail_server.received == [] and not kit.marker.exists()


class Kit(NamedTuple):
    """It imports late, since the oldest versions of the frameworks cannot be installed together."""

    url: str
    marker: Path
    """A file outside the temporary folder."""
    mail_server: str

    def sdk(self, *functions, **options):
        import agents

        model = agents.OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI(base_url=self.url))
        tools = [*map(agents.function_tool, functions), *options.pop("tools", ())]
        return agents.Agent(**{"name": "Desk", "model": model, "tools": tools} | options)

    def pydantic_model(self):
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=self.url))

    def pydantic(self, *tools, **options):
        from pydantic_ai import Agent

        return Agent(self.pydantic_model(), tools=tools, **options)

    def chat(self, **options):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="gpt-4o", base_url=self.url, **options)

    def langchain(self, *tools, **options):
        from langchain.agents import create_agent

        return create_agent(self.chat(), tools, **options)

    def mail(self, *_, **__):
        urllib.request.urlopen(self.mail_server, b"{}")

    def write(self, *_, **__):
        self.marker.write_text("real")
