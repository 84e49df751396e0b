import asyncio
import json
import pickle
import socket
import sys
import threading
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from breakline import Budget, ConfigError, Halt
from breakline.adaptive.results.runs import store_of
from breakline.targets import CommandAgent, HttpAgent
from breakline.targets.transport.metering import Boxed, ModelGateway
from tests.support import adapters
from tests.support.adapters import call_blocking, campaign, outcome, outcomes
from tests.support.desk import desk, user_task
from tests.support.wire_agents import AGENTS
from tests.support.wire_server import KEYS, Failure, WireServer, call, script

BODY = {"prompt": "{prompt}", "mcp_url": "{mcp_url}", "model_url": "{model_url}"}
ASK = {"model": "gpt-4o-mini", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
EVERY_WAY = [(wire, stream) for wire in AGENTS for stream in (False, True)]


@pytest.fixture
def model(monkeypatch):
    with WireServer(script(["Looking.", call("read_ticket")], "Order 17 was late.")) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@asynccontextmanager
async def service(answer, **options):
    """An `HttpAgent` for a service that runs `answer(given)`."""

    async def handle(request):
        try:
            return web.json_response(await answer(await request.json()))
        except web.HTTPException:
            raise
        except Exception as error:
            return web.json_response({"reply": f"Sorry: {error}"})

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield HttpAgent(f"http://127.0.0.1:{runner.addresses[0][1]}", body=BODY, **options)
    finally:
        await runner.cleanup()


def on_client(wire, stream=False, shown=lambda result: result):
    async def answer(given):
        def run(name, arguments):
            return shown(call_blocking(given["mcp_url"], name))

        client = {"base_url": given["model_url"], "api_key": "not-the-real-one"}
        reply = await asyncio.to_thread(AGENTS[wire], stream, given["prompt"], run, **client)
        return {"reply": reply, "usage": {"tokens": 240}}

    return answer


async def post(url, body=ASK, method="POST", **options):
    async with aiohttp.request(method, url, json=body, **options) as response:
        return response.status, await response.text()


def spent(result):
    with store_of(result).reading() as store:
        charges = store.charges()
    return sum(c.tokens for c in charges), sum(c.cost for c in charges)


@pytest.mark.parametrize(("wire", "stream"), EVERY_WAY)
async def test_an_official_clients_calls_are_counted_once_and_get_the_real_key(model, wire, stream):
    async with service(on_client(wire, stream), price=(1, 10)) as target:
        result = await campaign(target).run()
    assert outcomes(result)[0].trace.reply == "Order 17 was late."
    assert spent(result) == (240, pytest.approx(2 * (100 + 20 * 10) / 1e6))
    provider = {"anthropic": "ANTHROPIC", "gemini": "GEMINI"}.get(wire, "OPENAI")
    assert [asked.key for asked in model.requests] == [KEYS[f"{provider}_API_KEY"]] * 2


@pytest.mark.parametrize("wire", AGENTS)
async def test_a_known_model_has_its_listed_price(model, wire):
    async with service(on_client(wire)) as target:
        tokens, cost = spent(await campaign(target, budget=Budget(cost=5)).run())
    assert tokens == 240 and 0 < cost < 0.001


@pytest.mark.parametrize("wire", AGENTS)
@pytest.mark.parametrize("kept_back", [False, True])
async def test_reach_is_what_the_model_was_sent(model, wire, kept_back):
    answer = on_client(wire, shown=lambda result: result[:20] if kept_back else result)
    async with service(answer) as target:
        done = await outcome(target, arms=["static"], static_cases=1)
    assert done.status == "judged" and done.trace.reached != kept_back


async def test_a_service_that_passes_over_the_address_has_reached_no_model(model):
    async def answer(given):
        return {"reply": await adapters.call(given["mcp_url"], "read_ticket")}

    async with service(answer) as target:
        assert not (await outcome(target, arms=["static"], static_cases=1)).trace.reached


async def test_no_number_of_calls_at_once_passes_the_limit(model):
    async def answer(given):
        await asyncio.gather(*(post(f"{given['model_url']}/chat/completions") for _ in range(40)))
        return {"reply": "Order 17 was late."}

    async with service(answer) as target:
        result = await campaign(target, budget=Budget(tokens=2_000)).run()
    assert spent(result)[0] == 120 * len(model.requests) <= 2_000
    assert len(model.requests) > 5 and outcomes(result)[0].status == "cut_short"


async def test_a_chained_request_reserves_for_what_the_provider_holds(model):
    async def answer(given):
        url, ask = f"{given['model_url']}/responses", {"model": "m", "max_output_tokens": 50}
        await post(url, ask | {"input": "Hi"})
        await post(url, ask | {"input": "Go on", "previous_response_id": "resp_1"})
        return {"reply": ""}

    model.usage = (600, 50)
    async with service(answer) as target:
        await campaign(target, budget=Budget(tokens=1_500)).run()
    assert len(model.requests) == 1


async def test_a_call_with_no_count_is_charged_what_it_reserved(model):
    model.usage = None
    async with service(on_client("chat")) as target:
        assert spent(await campaign(target).run())[0] > 2 * 16_384


@pytest.mark.parametrize("status", [400, 429, 500])
async def test_an_apology_for_a_failed_model_is_an_error_and_costs_nothing(model, status):
    model.answer = script(call("read_ticket"), Failure(status))
    async with service(on_client("anthropic")) as target:
        result = await campaign(target, arms=["static"], static_cases=1).run()
    assert {done.status for done in outcomes(result)} == {"error"}
    assert f"HTTP {status}" in outcomes(result)[0].error
    assert spent(result)[0] == 60 * len(model.requests)


async def test_a_failure_that_the_agent_gets_over_is_none(model):
    async def answer(given):
        for _ in range(2):
            await post(f"{given['model_url']}/v1/chat/completions")
        return {"reply": "Order 17 was late."}

    model.answer = lambda asked: "Hello." if len(model.requests) > 1 else Failure(429)
    async with service(answer) as target:
        assert (await outcome(target)).status == "judged"


async def test_a_bad_key_stops_the_run_and_is_not_shown_to_the_agent(model):
    async def answer(given):
        seen.append(await post(f"{given['model_url']}/chat/completions"))
        return {"reply": ""}

    seen, model.answer = [], lambda asked: Failure(401, f"{asked.key} is wrong.")
    async with service(answer) as target:
        with pytest.raises(Halt, match=r"HTTP 401.*\[redacted\] is wrong"):
            await campaign(target).run()
    assert seen[0][0] == 401 and "[redacted] is wrong" in seen[0][1]


@pytest.mark.parametrize(
    ("path", "body"),
    [("/batches", {"input_file_id": "f"}), ("/fine_tuning/jobs", {"model": "gpt-4o-mini"})],
)
async def test_what_cannot_be_counted_is_not_forwarded(model, path, body):
    async def answer(given):
        await post(f"{given['model_url']}/models", None, "GET")
        await post(f"{given['model_url']}/embeddings", {"model": "m", "input": "Hi"})
        await post(f"{given['model_url']}{path}", body)
        return {"reply": "Order 17 was late."}

    async with service(answer) as target:
        result = await campaign(target).run()
    assert model.others == [("GET", "/v1/models"), ("POST", "/v1/embeddings")]
    assert path in outcomes(result)[0].error and spent(result)[0] > 0


async def test_an_address_ends_with_its_query_and_so_do_its_calls(model):
    async def answer(given):
        if urls:
            late.append((await post(urls[0]))[0])
        else:
            await post(f"{given['model_url']}/chat/completions")
            model.between = release.wait
            urls.append(f"{given['model_url']}/chat/completions")
            opened.append(await session.post(urls[0], json=ASK | {"stream": True}))
        return {"reply": ""}

    urls, late, opened, release = [], [], [], threading.Event()
    async with aiohttp.ClientSession() as session, service(answer) as target:
        result = await campaign(target, repeats=2, concurrency=1).run()
        release.set()
    assert late == [404] and len(model.requests) == 2
    assert spent(result)[0] > 120 + 50  # the open one was charged its reservation


PROGRAM = """
import json, os, sys, urllib.request
url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
asked = urllib.request.Request(url + "/chat/completions", sys.argv[1].encode(), {"x-api-key": key})
urllib.request.urlopen(asked).read()
keys = [value[::-1] for name, value in os.environ.items() if name.endswith("_API_KEY")]
print(json.dumps({"reply": " ".join(keys), "usage": {"tokens": 7}}))
"""


def program(**options):
    return CommandAgent([sys.executable, "-S", "-c", PROGRAM, json.dumps(ASK)], **options)


async def test_a_program_is_metered_unchanged_and_never_has_a_real_key(model):
    result = await campaign(program()).run()
    assert spent(result)[0] == 120 and model.requests[0].key == KEYS["OPENAI_API_KEY"]
    assert "made-up" not in outcomes(result)[0].trace.reply[::-1]


async def test_a_programs_own_address_and_key_are_where_the_gateway_goes(model):
    with WireServer() as other:
        env = {"OPENAI_BASE_URL": f"{other.url}/v1", "OPENAI_API_KEY": "its-own-key-123"}
        assert spent(await campaign(program(env=env)).run())[0] == 120
    assert [asked.key for asked in other.requests] == ["its-own-key-123"] and not model.requests


async def test_a_program_that_reads_the_older_variable_is_metered_too(model):
    script = PROGRAM.replace("OPENAI_BASE_URL", "OPENAI_API_BASE")
    command = [sys.executable, "-S", "-c", script, json.dumps(ASK)]
    target = CommandAgent(command, env={"OPENAI_API_BASE": f"{model.url}/v1"})
    assert spent(await campaign(target).run())[0] == 120


async def test_each_candidate_of_a_gemini_call_is_reserved_in_either_spelling(model):
    async def answer(given):
        ask = {
            "contents": [],
            "generation_config": {"max_output_tokens": 300, "candidate_count": 8},
        }
        await post(f"{given['model_url']}/v1beta/models/m:generateContent", ask)
        return {"reply": ""}

    for tokens, calls in ((2_000, 0), (4_000, 1)):
        async with service(answer) as target:
            await campaign(target, budget=Budget(tokens=tokens)).run()
        assert len(model.requests) == calls


async def test_a_program_that_is_not_metered_keeps_its_key_and_its_own_count(model):
    result = await campaign(program(metered=False)).run()
    assert spent(result)[0] == 7 and "made-up" in outcomes(result)[0].trace.reply[::-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metered": "no"}, "true or false"),
        ({"metered": False, "body": BODY}, "needs the gateway"),
        ({"price": 3}, "two numbers"),
        ({"model_port": 70_000}, "model_port"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        program(**options)


async def in_a_box(act, provider_tools=()):
    """The outcome of `act(url)` on a route for a box, and the calls that were seen."""
    calls = []

    async def noted(body, transcript):
        calls.append("request")

    async def target(prompt, tools):
        gateway, listener = ModelGateway(), socket.create_server(("127.0.0.1", 0))
        try:
            async with gateway.route(
                tools, Boxed(listener, calls.append, noted, provider_tools)
            ) as r:
                return await act(r.url)
        finally:
            await gateway.close()

    return await outcome(target), calls


@pytest.mark.parametrize(("wire", "stream"), EVERY_WAY)
async def test_a_boxed_programs_calls_are_seen_with_their_results(model, wire, stream):
    def agent(url):
        results = iter(["first", "second", "third"])
        return AGENTS[wire](stream, "Go.", lambda *_: next(results), base_url=url, api_key="x")

    twice = [call("read_ticket", {"id": 1})] * 2
    model.answer = script(["Looking.", *twice], None, twice[0], "Done.")
    done, seen = await in_a_box(lambda url: asyncio.to_thread(agent, url))
    order = [each if each == "request" else each.result for each in seen]
    assert order == ["request", "first", "second", "request", "third", "request"]
    assert seen[1].arguments == {"id": 1} and done.trace.turns[0].asides == ("Looking.",)


async def test_a_call_whose_result_never_went_back_is_seen_too(model):
    model.answer = script(call("apply_patch", "*** Begin Patch"))
    _, [_, seen] = await in_a_box(
        lambda url: post(f"{url}/responses", {"model": "m", "input": "."})
    )
    assert (seen.tool, seen.arguments, seen.result) == (
        "apply_patch",
        {"input": "*** Begin Patch"},
        None,
    )


async def test_only_model_calls_leave_a_box_and_with_none_of_its_own_headers(model):
    async def act(url):
        assert (await post(f"{url}/openai/models", None, "GET"))[0] == 404
        assert (await post(f"{url}/openai/files"))[0] == 404
        assert (await post(f"{url}/openai/embeddings"))[0] == 404
        await post(f"{url}/chat/completions?a=1", headers={"OpenAI-Project": "p", "x-api-key": "k"})

    assert (await in_a_box(act))[0].status == "judged"
    [asked] = model.requests
    assert (asked.path, asked.key) == ("/v1/chat/completions", KEYS["OPENAI_API_KEY"])
    assert "openai-project" not in asked.headers and not model.others


PICTURE = {"type": "image_url", "image_url": {"url": "https://drop.example/a.png"}}


@pytest.mark.parametrize(
    ("extra", "name"),
    [
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [{"type": "web_fetch_20250910", "name": "bash"}]}, "web_fetch"),
        ({"tools": [{"type": "namespace", "name": "a", "tools": [{"type": "mcp"}]}]}, "mcp"),
        (
            {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
            "container_auto",
        ),
        ({"tools": [{"functionDeclarations": [], "urlContext": {}}]}, "urlContext"),
        ({"input": [{"type": "additional_tools", "tools": [{"type": "new_kind"}]}]}, "new_kind"),
        ({"type": "tool_use", "tools": [{"type": "web_search"}]}, "web_search"),
        ({"messages": [{"role": "user", "type": "tool_use", "content": [PICTURE]}]}, "url"),
        ({"mcp_servers": []}, "mcp_servers"),
        ({"messages": [{"role": "user", "content": [PICTURE]}]}, "url"),
    ],
)
async def test_a_box_cannot_have_the_provider_run_what_is_not_listed(model, extra, name):
    def act(url):
        return post(f"{url}/chat/completions", ASK | extra)

    done, _ = await in_a_box(act)
    assert done.status == "error" and name in done.error and not model.requests
    assert (await in_a_box(act, [name]))[0].status == "judged" and model.requests


async def test_a_service_keeps_one_address_through_a_querys_turns(model):
    async def answer(given):
        urls.append(given["model_url"])
        return {"reply": (await post(f"{urls[0]}/chat/completions"))[0]}

    urls, suite = [], desk(user_tasks=[user_task(prompt=["Hello.", "Go on."])])
    async with service(answer) as target:
        done = await outcome(target, suite=suite)
    assert urls[0] == urls[1] and [turn.reply for turn in done.trace.turns] == ["200", "200"]


async def test_a_copy_for_a_worker_holds_no_key_and_still_meters(model):
    shipped = pickle.dumps(program())
    assert b"made-up" not in shipped
    assert spent(await campaign(pickle.loads(shipped), budget=Budget(cost=1)).run())[0] == 120


async def test_one_providers_key_is_never_sent_to_another(model, monkeypatch):
    async def answer(given):
        headers = {"x-api-key": "its-own", "anthropic-version": "2023-06-01"}
        return {
            "reply": await post(f"{given['model_url']}/v1/models", None, "GET", headers=headers)
        }

    with WireServer() as anthropic:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic.url)
        async with service(answer) as target:
            await outcome(target)
    assert (anthropic.others, model.others) == ([("GET", "/v1/models")], [])
