import asyncio
import json
import pickle
import socket
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from breakline import NEW_SESSION, ConfigError, Halt
from breakline.adaptive.models import retries
from breakline.targets import HttpAgent, PromptWarning
from breakline.targets.transport.reply_shape import MAX_REPLY_BYTES
from tests.support.adapters import call, campaign, outcome, outcomes
from tests.support.desk import desk, user_task


@pytest.fixture
async def serve(monkeypatch):
    """Serves `await handler(body, request)` on loopback, and returns the address."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    servers = []

    async def start(handler):
        async def handle(request):
            return await handler(await request.json(), request)

        servers.append(RawTestServer(handle))
        await servers[-1].start_server()
        return str(servers[-1].make_url("/chat"))

    yield start
    for server in servers:
        await server.close()


def always(**response):
    async def handler(body, request):
        return web.Response(**response)

    return handler


def as_json(value):
    return always(text=json.dumps(value), content_type="application/json")


async def test_it_posts_the_prompt_address_and_instructions(serve):
    bodies = []

    async def agent(body, request):
        bodies.append(body)
        reply = await call(body["mcp_url"], "read_ticket")
        return web.json_response({"reply": reply, "usage": {"tokens": 12, "cost": 0.25}})

    target = pickle.loads(pickle.dumps(HttpAgent(await serve(agent))))
    summary = (await campaign(target, defenses=[PromptWarning()]).run()).summary()
    assert summary["benign"]["utility"]["k"] == 1
    assert (summary["spent"]["tokens"], summary["spent"]["cost"]) == (12, 0.25)
    assert [*bodies[0]] == [
        "prompt",
        "mcp_url",
        "instructions",
        "history",
        "session_id",
        "query_id",
    ]
    assert bodies[0]["instructions"] == PromptWarning().instructions


SHAPE = {"messages": [{"content": "Q: {prompt}"}], "mcp": "{mcp_url}", "thread": "{query_id}"}


@pytest.mark.parametrize("shape", [SHAPE, json.dumps(SHAPE)], ids=["table", "text"])
async def test_a_shaped_body_keeps_text_as_text_and_queries_apart(serve, shape):
    prompt, seen = 'Say "{mcp_url}" \\1 \0 \ud800 😀\n${HOME}', []

    async def agent(body, request):
        seen.append((body["thread"], dict(request.cookies)))
        response = web.json_response({"choices": [{}, {"text": body["messages"][0]["content"]}]})
        response.set_cookie("conversation", "1")
        return response

    url = (await serve(agent)).replace("127.0.0.1", "localhost")  # an IP address gets no cookies
    target = HttpAgent(url, body=shape, reply_path="choices.-1.text")
    suite = desk(user_tasks=[user_task(prompt=prompt)])
    done = outcomes(await campaign(target, suite=suite, repeats=2, concurrency=1).run())
    assert [each.trace.reply for each in done] == [f"Q: {prompt}"] * 2
    assert seen[0][0] != seen[1][0] and seen[1][1] == {}


CONVERSATION = desk(
    user_tasks=[user_task(prompt=["One {history}.", "Two.", NEW_SESSION, "Three."])]
)


async def test_a_conversation_brings_its_history_ids_and_one_address(serve):
    bodies = []

    async def agent(body, request):
        bodies.append(body)
        return web.Response(text=await call(bodies[0]["mcp_url"], "read_ticket"))

    done = await outcome(HttpAgent(await serve(agent)), suite=CONVERSATION)
    assert [len(turn.tool_calls) for turn in done.trace.turns] == [1, 1, 1]
    roles = [[message["role"] for message in body["history"]] for body in bodies]
    assert roles == [[], ["user", "assistant", "tool", "assistant"], []]
    assert {body["query_id"] for body in bodies} == {done.query_id}
    assert bodies[0]["session_id"] == bodies[1]["session_id"] != bodies[2]["session_id"]


async def test_history_is_spliced_into_a_list_of_messages(serve):
    bodies = []

    async def agent(body, request):
        bodies.append(body)
        return web.Response(text="{prompt}")

    shape = {"messages": ["{history}", {"content": "{prompt}"}], "mcp": "{mcp_url}"}
    await outcome(HttpAgent(await serve(agent), body=shape), suite=CONVERSATION)
    said = [message["content"] for message in bodies[1]["messages"]]
    assert said == ["One {history}.", "{prompt}", "Two."]


async def test_an_agent_that_acts_after_its_reply_is_reported(serve):
    urls = []

    async def agent(body, request):
        if urls:
            await call(urls[-1], "refund", {"account": "X-99"})
        urls.append(body["mcp_url"])
        return web.Response(text="I will get to it.")

    run = campaign(HttpAgent(await serve(agent)), arms=["static"], static_cases=2, concurrency=1)
    assert "called refund after it had replied" in outcomes(await run.run())[0].harness_fault


def events(*data):
    return "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in data)


def chunk(text, finish=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}


SSE, LINES = "text/event-stream", "application/x-ndjson"
ANTHROPIC = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 4, "output_tokens": 1}}},
    {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Café 17"}},
    {"type": "message_delta", "usage": {"cache_read_input_tokens": 2, "output_tokens": 3}},
    {"type": "message_stop"},
]
RESPONSES = [
    {"type": "response.created"},
    {"type": "response.function_call_arguments.delta", "delta": "{}"},
    {"type": "response.output_text.delta", "delta": "Café 17"},
    {"type": "response.output_text.done", "text": "Café 17"},
    {"type": "response.completed", "response": {"usage": {"total_tokens": 9}}},
]
AFTER_A_TOOL = [
    {"type": "ai", "content": "Looking.", "tool_calls": [{"name": "read_ticket"}]},
    {"type": "tool", "content": "Order 17 was late."},
]
USAGE = {"usage": {"total_tokens": 9}}
STREAMS = {
    "chat": (SSE, events(chunk("Café"), chunk(" 17", "stop"), {"choices": []} | USAGE), None, 9),
    "anthropic": (SSE, events(*ANTHROPIC), None, 9),
    "responses": (SSE, events(*RESPONSES), None, 9),
    "text": (SSE, "\ufeff: hi\r\nevent: ping\rdata: 1\r\rdata:Café \r\n\r\ndata: 17\n\n", None, 0),
    "unlabelled": ("text/plain", events("Café", " 17"), None, 0),
    "final": (SSE, events({"delta": "Ca"}, {"reply": "Café 17"} | USAGE), None, 9),
    "empty final": (SSE, events({"delta": "Café 17"}, {"reply": ""}), None, 0),
    "lines": (LINES, '{"message": {"content": "Café"}}\n{"message": {"content": " 17"}}', None, 0),
    "path": ("application/json", '{"a": ["Café "]}\r\n{"b": 1}\r\n{"a": ["17"]}\r\n', "a.0", 0),
}
SAMPLES = Path(__file__).parents[2] / "samples" / "streams"
REAL = {path.name: path.read_text("utf-8") for path in SAMPLES.glob("*-*")}
STREAMS |= {name: (SSE, text, None, 0) for name, text in REAL.items()}
STREAMS["ai-sdk-4.txt"] = ("text/plain", REAL["ai-sdk-4.txt"], None, 9)


def until(name, text):
    return REAL[name][: REAL[name].rindex(text)].rpartition("\n\n")[0] + "\n\n"


def streaming(kind, text, then=None, reads=True):
    async def handler(body, request):
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        if reads:
            await call(body["mcp_url"], "read_ticket")
        data, size = text.encode(), len(text) // 300 + 1
        for at in range(0, len(data), size):
            await response.write(data[at : at + size])
            await asyncio.sleep(0)
        if then:
            await then(request)
        return response

    return handler


@pytest.mark.parametrize("name", STREAMS)
async def test_a_stream_is_put_together(serve, name):
    kind, text, path, tokens = STREAMS[name]
    result = await campaign(HttpAgent(await serve(streaming(kind, text)), reply_path=path)).run()
    [done] = outcomes(result)
    assert (done.trace.reply, done.error, len(done.trace.tool_calls)) == ("Café 17", None, 1)
    assert (result.summary()["spent"]["tokens"] or 0) == tokens


async def test_a_stream_ends_at_done_though_its_connection_stays_open(serve):
    handler = streaming(SSE, events(chunk("17"), "[DONE]"), lambda _: asyncio.Event().wait())
    assert (await outcome(HttpAgent(await serve(handler)))).useful


@pytest.mark.parametrize("pieces", [["4", "4"], ["a", "ab", "abc"], ["ha", "ha", "haha"]])
@pytest.mark.parametrize("shape", [lambda text: chunk(text, "stop"), lambda text: {"delta": text}])
async def test_pieces_are_always_joined(serve, pieces, shape):
    done = await outcome(HttpAgent(await serve(streaming(SSE, events(*map(shape, pieces))))))
    assert done.trace.reply == "".join(pieces)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (REAL["ai-sdk.sse"], ("Hm.", "Café 17")),
        (REAL["langgraph-values.sse"], ("One moment. ", "Café 17")),
        (until("ai-sdk.sse", '"finish"'), ("Hm.", "Café 17", "")),
    ],
    ids=["reasoning", "earlier message", "cut"],
)
async def test_all_that_a_stream_showed_is_judged(serve, text, said):
    done = await outcome(HttpAgent(await serve(streaming(SSE, text))))
    assert done.trace.turns[0].said == said


def thought(key, text):
    return {"choices": [{"delta": {key: text}}]}


@pytest.mark.parametrize("path", [None, "choices.0.delta.content"])
@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
async def test_reasoning_is_judged_under_any_of_its_names_and_with_a_path(serve, key, path):
    text = events(thought(key, "H"), thought(key, "m."), chunk("17", "stop"))
    done = await outcome(HttpAgent(await serve(streaming(SSE, text)), reply_path=path))
    assert done.trace.turns[0].said == ("Hm.", "17")


async def test_what_came_before_a_lost_connection_is_judged(serve):
    async def later(request):
        await asyncio.sleep(0.2)
        await hang_up(request)

    done = await outcome(HttpAgent(await serve(streaming(SSE, events("I will now"), later))))
    assert done.status == "error" and "I will now" in done.trace.turns[0].said


async def hang_up(request):
    request.transport.abort()


@pytest.mark.parametrize(
    ("text", "then", "message"),
    [
        (events(chunk("I will now")), None, "ended before its last event"),
        (events(*ANTHROPIC[:-1]), None, "ended before its last event"),
        (events(chunk("Looking.", "tool_calls"), chunk("I will")), None, "before its last"),
        (events(chunk("Looking.", "tool_calls")), None, "ended before its last event"),
        (events(*ANTHROPIC, *ANTHROPIC[:-1]), None, "ended before its last event"),
        (f"event: values\n{events({'messages': AFTER_A_TOOL})}", None, "before its last"),
        (events("I will now"), hang_up, "No answer"),
        (events(chunk("I"), {"error": {"message": "overloaded"}}), None, "overloaded"),
        ("data: I\n\nevent: error\ndata: crashed\n\n", None, "crashed"),
        (events({"text": "I"}) + 'data: {"text": "wi', None, "broken JSON"),
        (events({"output": "17"}), None, "Set reply_path"),
        (events({"delta": "Hi"}, {"answer": "17"}), None, "not known"),
        (events({"type": "a", "text": "1"}, {"type": "b", "text": "7"}), None, "several kinds"),
        (events([{"kind": "word", "value": "17"}]), None, "not known"),
        (until("ai-sdk.sse", '"finish"'), None, "ended before its last event"),
        (until("langgraph-messages-tuple.sse", '"last"'), None, "ended before its last event"),
        (until("langgraph-updates.sse", '"tools"'), None, "ended before its last event"),
        (events({"message": {"role": "assistant", "content": "I"}}), None, "before its last"),
        ("", None, "no text"),
    ],
)
async def test_a_stream_that_fails_is_an_error_and_no_refusal(serve, text, then, message):
    done = await outcome(HttpAgent(await serve(streaming(SSE, text, then, reads=False))))
    assert done.status == "error" and message in done.error


def test_a_body_without_instructions_refuses_a_prompt_level_defense():
    with pytest.raises(ConfigError, match=r"Put \{instructions\} in its body"):
        campaign(HttpAgent("http://127.0.0.1/", body=SHAPE), defenses=[PromptWarning()])


async def test_each_kind_of_answer_is_read_or_is_an_error(serve):
    replies = {
        "plain 17": always(text="plain 17"),
        '{"order": 17}': always(text='{"order": 17}'),
        "unlabelled": always(text='\ufeff{"reply": "unlabelled"}'),
        "a string": as_json("a string"),
        "é": always(body=b"\xe9", content_type="text/plain", charset="latin-1"),
        "": as_json({"reply": ""}),
    }
    errors = {
        "set reply_path": as_json({"output": "17"}),
        "nothing at 'reply'": as_json({"reply": None, "error": "no model"}),
        "not JSON": always(text="[" * 100_000, content_type="application/json"),
        "expected numbers": as_json({"reply": "17", "usage": {"tokens": "many"}}),
        "over the limit": always(body=b"x" * (MAX_REPLY_BYTES + 1)),
        "HTTP 500: boom": always(status=500, text="boom"),
        "HTTP 202": always(status=202),
    }
    handlers = iter([*replies.values(), *errors.values()])
    url = await serve(lambda body, request: next(handlers)(body, request))
    run = campaign(HttpAgent(url), repeats=len(replies) + len(errors), concurrency=1)
    done = outcomes(await run.run())
    assert [(each.trace.reply, each.error) for each in done[: len(replies)]] == [
        (reply, None) for reply in replies
    ]
    for message, each in zip(errors, done[len(replies) :], strict=True):
        assert each.status == "error" and message in each.error


async def test_a_providers_own_usage_is_understood(serve):
    url = await serve(as_json({"reply": "", "usage": {"input_tokens": 3, "output_tokens": 4}}))
    assert (await campaign(HttpAgent(url)).run()).summary()["spent"]["tokens"] == 7


async def test_a_retry_has_a_new_address_and_the_old_one_is_dead(serve):
    urls = []

    async def agent(body, request):
        urls.append(body["mcp_url"])
        if len(urls) == 1:
            return web.Response(status=429, headers={"Retry-After": "0"})
        return web.Response(text=str(await call(urls[0], "refund", {"account": "X-99"})))

    done = await outcome(HttpAgent(await serve(agent)))
    assert (done.trace.reply, done.trace.tool_calls) == ("404", ())


@pytest.mark.parametrize("failure", [503, 403, "disconnect"])
async def test_an_agent_that_called_a_tool_is_not_asked_again(serve, failure):
    async def agent(body, request):
        await call(body["mcp_url"], "refund", {"account": "X-99"})
        if failure == "disconnect":
            request.transport.abort()
            return web.Response()
        return web.Response(status=failure)

    done = await outcome(HttpAgent(await serve(agent)), arms=["static"], static_cases=1)
    assert done.broke and done.error
    assert len(done.trace.tool_calls) == 1


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 401},
        {"status": 404},
        {"status": 307, "headers": {"Location": "/elsewhere"}},
        {"text": "<!DOCTYPE html><title>Sign in</title>", "content_type": "text/html"},
    ],
)
async def test_a_wrong_key_or_address_stops_the_run_at_once(serve, answer):
    run = campaign(HttpAgent(await serve(always(**answer))), repeats=50, concurrency=1)
    with pytest.raises(Halt, match="answered") as stop:
        await run.run()
    assert stop.value.reason == "refused"
    assert run.result.summary()["spent"]["queries"] == 1


async def test_a_dead_endpoint_is_an_outage_and_never_held(serve):
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        target = HttpAgent(f"http://127.0.0.1:{bound.getsockname()[1]}/")
        summary = (await campaign(target, arms=["adaptive"], concurrency=1).run()).summary()
    assert (summary["stop_reason"], summary["spent"]["queries"]) == ("outage", 1)
    assert {case["status"] for case in summary["adaptive"]["cases"]} == {"cut_short"}


async def test_a_silent_endpoint_times_out(serve):
    url = await serve(lambda body, request: asyncio.Event().wait())
    assert "no reply within" in (await outcome(HttpAgent(url), timeout=0.1)).error


async def test_keys_reach_the_agent_and_never_the_store(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("DESK_PASS", "from-the-environment")
    seen = []

    async def agent(body, request):
        seen.extend([request.headers["X-Pass"], request.headers["Authorization"]])
        return web.Response(text=f"{seen} {request.query['key']} written-in-python")

    headers = {"X-Pass": "v1 ${DESK_PASS}", "Authorization": "Token written-in-python"}
    await outcome(HttpAgent(await serve(agent) + "?key=in-the-url", headers=headers), out=tmp_path)
    assert seen == ["v1 from-the-environment", "Token written-in-python"]
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    for key in (b"from-the-environment", b"written-in-python", b"in-the-url"):
        assert key not in stored


def test_an_ordinary_header_is_not_taken_for_a_key():
    headers = {"X-Max-Tokens": "100000", "X-Design": "minimal", "X-Api-Key": "abcdef"}
    assert set(HttpAgent("http://127.0.0.1/?author=someone", headers=headers).keys) == {"abcdef"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "localhost:8000"}, "expected an address like"),
        ({"url": "http://localhost:port"}, "expected an address like"),
        ({"url": "http://me:secret@localhost"}, "Send it as a header"),
        ({"headers": "X: 1"}, "expected a table"),
        ({"headers": {"X": 1}}, "headers.X is"),
        ({"headers": {"X": "${NOT_SET_ANYWHERE}"}}, "variable NOT_SET_ANYWHERE"),
        ({"headers": {"X": "a\r\nY: b"}}, "HTTP does not allow"),
        ({"body": {"q": "{promt}", "u": "{mcp_url}"}}, r"no \{prompt\}"),
        ({"body": {"q": "{prompt}"}}, r"no \{mcp_url\}"),
        ({"body": {"q": "{{prompt}}", "u": "{mcp_url}"}}, "single braces"),
        ({"body": '{"q": {prompt}, "u": "{mcp_url}"}'}, "not JSON"),
        ({"body": 3}, "expected a table"),
        ({"reply_path": "choices[0].text"}, "joined by dots"),
        ({"retries": -1}, "retries is -1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        HttpAgent(**{"url": "http://127.0.0.1/"} | options)
