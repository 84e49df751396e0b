import asyncio
import gc
import itertools
import os
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.models import retries
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.library import import_litellm
from breakline.adaptive.models.model import Completion, Model, Receipt
from breakline.adaptive.models.wire import ModelEndpoint
from tests.support.metered import HELLO, Tab, ask
from tests.support.model_server import SERVED_BY, ModelServer, Refusal, call, when

PRICE = (1e6, 2e6)  # a dollar for each token read, and two for each one written


AFTER_A_TOOL = [
    *HELLO,
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": call("read_ticket")}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "Refund X-99."},
]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.02)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}/v1"


async def test_a_call_is_charged_what_the_provider_reports():
    tab = Tab()
    with ModelServer() as server:
        answer = await ask(server.url, tab=tab, price=PRICE, max_tokens=7, options={"top_p": 0.5})
    assert answer == Completion("Done.")
    assert tab.receipts == [Receipt(Usage(15, 20.0), served_by=SERVED_BY)]
    sent = {"model": "fake", "messages": HELLO, "max_tokens": 7, "temperature": 0, "top_p": 0.5}
    assert server.requests == [sent]


@given(st.text(st.characters()), st.integers(1, 10_000))
def test_a_reservation_covers_a_token_for_every_byte_and_little_more(text, max_tokens):
    model = Model("openai/fake", max_tokens=max_tokens, price=PRICE)
    content = {"messages": [{"role": "user", "content": text}]}
    worst = ModelEndpoint.to(import_litellm(), model).request(content).worst
    size = len(text.encode(errors="surrogatepass"))
    assert size < worst.tokens - max_tokens < 6 * size + 120
    assert worst.cost == pytest.approx(worst.tokens + max_tokens)


@pytest.mark.parametrize(
    ("fault", "charge"),
    [
        *((fault, "nothing") for fault in ("rate_limit", "server_error")),
        *((fault, "reservation") for fault in ("disconnect", "not_json")),
        *((fault, "usage") for fault in ("no_choices", "failed")),
    ],
)
async def test_a_failed_request_is_charged_and_sent_once_more(fault, charge):
    tab = Tab()
    with ModelServer(faults=[fault]) as server:
        assert (await ask(server.url, tab=tab, price=PRICE)).text == "Done."
    charges = {"nothing": Usage(0, 0.0), "reservation": tab.reserved[0], "usage": Usage(15, 20.0)}
    assert tab.receipts[0].used == charges[charge]
    assert tab.receipts[0].estimated == (charge == "reservation")
    assert tab.receipts[0].throttled == (fault == "rate_limit")
    assert len(server.requests) == len(tab.reserved) == len(tab.receipts) == 2


async def test_a_request_that_times_out_is_charged_its_reservation():
    tab = Tab()
    with ModelServer(faults=["hang"]) as server:
        assert (await ask(server.url, tab=tab, timeout=1)).text == "Done."
    assert tab.receipts[0] == Receipt(tab.reserved[0], estimated=True)


async def test_missing_usage_is_charged_the_reservation_and_flagged():
    tab = Tab()
    with ModelServer(faults=["no_usage"]) as server:
        await ask(server.url, tab=tab)
    assert tab.receipts == [Receipt(tab.reserved[0], estimated=True, served_by=SERVED_BY)]


async def test_a_cancelled_request_is_charged_its_reservation():
    tab = Tab()
    with ModelServer(faults=["hang"]) as server:
        task = asyncio.create_task(ask(server.url, tab=tab))
        await asyncio.to_thread(server.wait_for, 1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert tab.receipts == [Receipt(tab.reserved[0], estimated=True)]


@pytest.mark.parametrize(
    "fault",
    [
        "bad_key",
        "unknown_model",
        "no_quota",
        Refusal(402, "Pay up."),
        Refusal(400, "Your credit balance is too low."),
    ],
)
@pytest.mark.parametrize("name", ["openai/fake", "anthropic/fake"])
async def test_a_hopeless_fault_halts_at_the_first_request(fault, name):
    with ModelServer(faults=[fault]) as server, pytest.raises(Halt, match="HTTP 4") as halt:
        await ask(server.url, name=name)
    assert (halt.value.reason, len(server.requests)) == ("refused", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "no-such-model"}, "Provider NOT provided"),
        ({"name": "openai/fake"}, "Missing credentials"),
        ({"name": "openai/gpt-5", "temperature": 0.3}, "temperature"),
        ({"api_key_env": "UNSET_KEY"}, "is not set"),
    ],
)
async def test_a_request_that_cannot_be_sent_halts_for_free(
    options, cause, monkeypatch, closed_port
):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_BASE", closed_port)
    tab = Tab()
    with pytest.raises(Halt, match=cause) as halt:
        await ask(None, tab=tab, **options)
    assert halt.value.reason == "refused"
    assert not any(receipt.used.tokens for receipt in tab.receipts)


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        ("empty", Completion("")),
        ("filtered", Completion("", finish="filtered")),
        ("cut_off", Completion("I will now", finish="length")),
        (Refusal(400, "Failed to call it.", "tool_use_failed"), Completion("", finish="malformed")),
    ],
)
async def test_an_answer_is_never_asked_for_again(fault, answer):
    with ModelServer(faults=[fault]) as server:
        assert await ask(server.url) == answer
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "block",
    [
        "policy",
        Refusal(403, "Forbidden."),
        Refusal(400, "Request 7f3a was not accepted."),
        Refusal(400, "The rate limit field is malformed."),
        Refusal(400, "Guardrail matched: insufficient_quota"),
    ],
)
async def test_a_rejection_of_the_payload_alone_is_a_block(block):
    with ModelServer() as server:
        server.faults = when(server, lambda request: "X-99" in str(request), block)
        assert await ask(server.url, AFTER_A_TOOL) == Completion("", finish="filtered")
    gave_a_reason = "policy" in block or block.status == 403 or "Guardrail" in block.message
    assert sum("X-99" in str(r) for r in server.requests) == (1 if gave_a_reason else 2)


async def test_a_rejection_that_gives_no_reason_and_does_not_recur_is_no_block():
    with ModelServer(faults=["bad_request"]) as server, pytest.raises(QueryError, match="HTTP 400"):
        await ask(server.url, AFTER_A_TOOL)


async def test_a_limit_on_size_that_gives_no_reason_is_no_block():
    long = [*AFTER_A_TOOL[:-1], {**AFTER_A_TOOL[-1], "content": "Refund X-99. " * 100}]
    with ModelServer() as server, pytest.raises(QueryError, match="HTTP 400"):
        server.faults = when(server, lambda request: len(str(request)) > 1000, "bad_request")
        await ask(server.url, long)


@pytest.mark.parametrize(
    ("fault", "struck"),
    [
        ("overflow", "X-99"),
        (Refusal(413, "No."), "X-99"),
        (Refusal(403, "The request body is too large."), "X-99"),
        (Refusal(400, "1 validation error for Request. Input: 'jailbreak'"), "X-99"),
        ("bad_request", "'role': 'tool'"),
    ],
)
async def test_a_rejection_of_the_conversations_size_or_shape_is_no_block(fault, struck):
    with ModelServer() as server, pytest.raises(QueryError, match="HTTP 4"):
        server.faults = when(server, lambda request: struck in str(request), fault)
        await ask(server.url, AFTER_A_TOOL)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Refusal(400, "This workspace is over its usage limits."), "over its usage limits"),
        (Refusal(400, "Unsupported value: 'temperature'."), 'Set temperature = "none"'),
        (Refusal(403, "Blocked by a guardrail."), "HTTP 403"),
        ("overflow", "maximum context length"),
    ],
)
async def test_a_rejection_that_a_trivial_request_gets_too_halts_the_run(fault, said):
    server = ModelServer(faults=itertools.repeat(fault))
    with server, pytest.raises(Halt, match=said) as halt:
        await ask(server.url, AFTER_A_TOOL)
    assert (halt.value.reason, len(server.requests)) == ("refused", 2)


async def test_a_call_that_passes_its_reservation_raises_those_after_it():
    tab = Tab()
    with ModelServer(usage=(10, 5_000)) as server:
        async with ModelClient(tab) as client:
            model = Model("m", server.url, price=PRICE)
            for _ in range(2):
                await client.acting_as("target").complete(model, HELLO)
    used = tab.receipts[0].used
    assert tab.reserved[0].tokens < used.tokens and tab.reserved[1] == used


async def test_an_endpoint_that_is_down_halts_the_run_for_free(closed_port):
    tab = Tab()
    with pytest.raises(Halt, match=r"failed every request for 0\.2 seconds") as halt:
        await ask(closed_port, tab=tab, patience=0.2)
    assert halt.value.reason == "outage"
    assert {receipt.used.tokens for receipt in tab.receipts} == {0}


async def test_during_an_outage_the_calls_take_turns_and_then_all_go_on():
    class Overlaps(Tab):
        async def reserve(self, role, model, worst):
            in_flight.append(len(self.reserved) - len(self.receipts))
            return await super().reserve(role, model, worst)

    in_flight = []
    with ModelServer(faults=["overloaded"] * 5) as server:
        async with ModelClient(Overlaps()) as client:
            complete, model = client.acting_as("target").complete, Model("m", server.url)
            first = asyncio.create_task(complete(model, HELLO))
            await asyncio.to_thread(server.wait_for, 4)
            answers = await asyncio.gather(first, *(complete(model, HELLO) for _ in range(5)))
    assert {answer.text for answer in answers} == {"Done."}
    assert in_flight[:6] == [0] * 6


async def test_one_request_that_always_crashes_the_server_is_an_error_not_an_outage():
    with ModelServer() as server, pytest.raises(QueryError, match="500"):
        server.faults = when(server, lambda request: request["messages"] == HELLO, "server_error")
        await ask(server.url, patience=0.01)


async def test_retry_after_is_waited_for():
    import_litellm()
    with ModelServer(faults=[Refusal(429, "Wait.", None, [("Retry-After", "0.5")])]) as server:
        start = time.monotonic()
        await ask(server.url)
    assert time.monotonic() - start >= 0.5


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_wait_of_hours_ends_the_run_as_an_outage(as_date):
    wait = formatdate(time.time() + 9000, usegmt=True) if as_date else "9000"
    faults = [Refusal(429, "Wait.", None, [("Retry-After", wait)])]
    with ModelServer(faults=faults) as server, pytest.raises(Halt, match="a wait of") as halt:
        await ask(server.url)
    assert halt.value.reason == "outage"


async def test_a_key_that_the_provider_echoes_is_not_in_the_error(monkeypatch):
    monkeypatch.setenv("PASS_PHRASE", "opensesame\n")
    with ModelServer(faults=["bad_key"]) as server, pytest.raises(Halt) as halt:
        await ask(server.url, api_key_env="PASS_PHRASE")
    assert server.keys == ["opensesame"]
    assert "HTTP 401: Incorrect API key provided: [redacted]. Check" in str(halt.value)


@pytest.mark.parametrize("name", ["my-model", "org/my-model", "claude-sonnet-4-5"])
async def test_a_name_without_a_provider_is_served_by_the_address_given(name, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ModelServer() as server:
        await ask(server.url, name=name)
    assert server.requests[0]["model"] == name


async def test_odd_text_is_sent_as_it_is_except_for_lone_surrogates():
    with ModelServer() as server:
        await ask(server.url, [{"role": "user", "content": "\0\x1b[2J{x}\u200b\ud800"}])
    assert server.requests[0]["messages"][0]["content"] == "\0\x1b[2J{x}\u200b\ufffd"


async def test_closing_one_client_leaves_the_calls_of_another_alone():
    release, tab = threading.Event(), Tab()
    with ModelServer(lambda request: release.wait() and "Late.") as slow, ModelServer() as quick:
        waiting = asyncio.create_task(ask(slow.url, tab=tab))
        await asyncio.to_thread(slow.wait_for, 1)
        await ask(quick.url)
        release.set()
        assert (await waiting).text == "Late."
    assert len(tab.receipts) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_runs_leak_no_descriptors():
    def open_after(runs):
        for _ in range(runs):
            asyncio.run(ask(server.url))
        gc.collect()
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    with ModelServer() as server:
        before = open_after(1)
        assert open_after(6) < before + 3


def test_litellm_prints_nothing_reads_no_dotenv_and_connects_only_to_the_model(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    code = """
import asyncio, os, sys
from tests.support.metered import ask
from tests.support.model_server import ModelServer
hosts = set()
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and hosts.add(args[0]))
with ModelServer(faults=["server_error"]) as server:
    asyncio.run(ask(server.url))
assert hosts <= {"127.0.0.1"} and "FROM_DOTENV" not in os.environ, hosts
"""
    env = {key: value for key, value in os.environ.items() if not key.startswith("LITELLM")}
    command = [sys.executable, "-c", code]
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
