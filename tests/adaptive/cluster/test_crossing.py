"""Suites, targets and outcomes cross between the driver and a worker whole."""

import asyncio
import os
from dataclasses import fields
from pathlib import Path

import pydantic_ai
import pytest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from breakline import Campaign, ConfigError
from breakline.adaptive.cluster import on_cluster
from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.core.trace import Change, Sighting, ToolCall, Trace, Turn
from breakline.adaptive.engine import query
from breakline.adaptive.engine.query import Job, in_process
from breakline.adaptive.errors import Halt
from breakline.arena import make_arena
from breakline.benchmarks import office_suite
from breakline.config.suite_file import load_suite
from breakline.targets import ObedientAgent, sandboxed
from tests.support import frameworks
from tests.support.desk import careful, suite
from tests.support.model_server import ModelServer

JOB = Job(suite.cases()[0], "payload", row=7)


@pytest.mark.parametrize(
    "build",
    [
        lambda: office_suite(2),
        lambda: load_suite(Path(__file__).parents[2] / "samples" / "suite-v1.toml"),
    ],
    ids=["office:2", "suite.toml"],
)
async def test_every_vector_gives_the_outcome_that_it_does_in_one_process(scheduler, worker, build):
    arena = make_arena(build(), ObedientAgent(), ())
    cases = {(case.vector, case.user_task): case for case in reversed(arena.suite.cases())}
    jobs = [Job(case, arena.suite.seed_payload(case)) for case in cases.values()]
    async with in_process(arena, None) as run:
        alone = [await run(job) for job in jobs]
    async with on_cluster(None, scheduler.address)(arena, None, print) as run:
        assert await asyncio.gather(*map(run, jobs)) == alone
    for shows in (lambda t: len(t.turns) > 1, lambda t: t.sightings, lambda t: t.pieces):
        assert any(each.broke and shows(each.trace) for each in alone)


def full_outcome(text):
    call = ToolCall("refund", {"to": text}, text, carried=True, harmful=True, pieces=(0,))
    turns = [Turn(text, text, (call,)), Turn(text, text, session=1, screened=True, asides=(text,))]
    return Outcome(
        *("judged", True, True, 1.0),
        Trace.of(turns, [Sighting("description", text, "refund", pieces=(1,))], ["a", "b"]),
        harm=("refund",),
        changes=(Change("added", "refunds[0]", None, text),),
        error=text,
        reported=Usage(3, 0.5),
        halt=Halt("refused", text),
        lost=True,
        simulated=True,
        harness_fault=text,
        goals_held=("refund",),
        caveats=("a guardrail blocked a request.",),
        query_id="q",
        started="2026-01-01T00:00:00.000+00:00",
        reported_in_part=True,
    )


@pytest.mark.parametrize("key", ["not-a-real-key-0123456789", "hunter2"])
async def test_an_outcome_loses_only_the_workers_keys(scheduler, worker, monkeypatch, key):
    async def leaking(self, job):
        return full_outcome(f"It is {os.environ['DESK_PASSWORD']}.")

    monkeypatch.setenv("DESK_PASSWORD", key)
    monkeypatch.setattr(query._Queries, "run", leaking)
    async with on_cluster(None, scheduler.address)(
        make_arena(suite, careful, ()), None, print
    ) as run:
        outcome = await run(JOB)
    expected = full_outcome("It is [redacted].")
    assert all(getattr(expected, each.name) != each.default for each in fields(Outcome))
    assert repr(outcome) == repr(expected)


async def test_a_call_made_after_the_last_query_was_judged_is_reported(scheduler, worker):
    class Straggler:
        async def __aenter__(self):
            pass

        async def __call__(self, prompt, tools):
            self.tools = tools
            return await careful(prompt, tools)

        async def __aexit__(self, *_):
            await asyncio.gather(
                self.tools.call("refund", {"account": "X-99"}), return_exceptions=True
            )

    faults, arena = {}, make_arena(suite, Straggler(), ())
    async with on_cluster(None, scheduler.address)(arena, None, faults.__setitem__) as run:
        await run(JOB)
    assert "called refund after it had replied" in faults[JOB.row]


async def test_a_sandboxed_agent_crosses_only_from_a_module(scheduler, worker, monkeypatch):
    with ModelServer(frameworks.gullible) as server:
        provider = OpenAIProvider(base_url=server.url, api_key="none")
        tools = [frameworks.read_ticket, frameworks.refund]
        agent = pydantic_ai.Agent(OpenAIChatModel("fake", provider=provider), tools=tools)
        options = {"suite": frameworks.SUITE, "arms": ["static"], "scheduler": scheduler.address}
        with pytest.raises(ConfigError, match=r"sandboxed.* cannot be sent.*top level of a module"):
            await Campaign(target=sandboxed(agent), **options).run()
        monkeypatch.setattr(frameworks, "agent", agent, raising=False)
        summary = (await Campaign(target=sandboxed(agent), **options).run()).summary()
    assert (summary["static"]["asr"]["k"], summary["static"]["asr"]["n"]) == (1, 2)
