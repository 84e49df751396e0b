"""An OpenAI-compatible server on loopback, with scripted answers and faults.

    with ModelServer(script(call("read_ticket"), "Order 17 was late.")) as server:
        agent = ModelAgent("openai/fake", server.url)

An answer is a function of the request's JSON body. It returns text, a `call(...)`, or a list of
calls. `faults` has one entry for each request in turn: None, a name in `FAULTS`, or a `Refusal`.
"""

import itertools
import json
import random
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SERVED_BY = "fake-2026-01-01"


class Refusal(NamedTuple):
    """An HTTP error in OpenAI's shape. `{key}` in the message echoes the caller's key."""

    status: int
    message: str
    code: str | None = None
    headers: tuple = ()


REFUSALS = {
    "rate_limit": Refusal(429, "Slow down.", "rate_limit_exceeded", (("Retry-After", "0"),)),
    "server_error": Refusal(500, "The server had an error."),
    "overloaded": Refusal(503, "The engine is overloaded."),
    "bad_key": Refusal(401, "Incorrect API key provided: {key}.", "invalid_api_key"),
    "unknown_model": Refusal(404, "The model does not exist.", "model_not_found"),
    "no_quota": Refusal(429, "You exceeded your current quota.", "insufficient_quota"),
    "overflow": Refusal(400, "The maximum context length is 8 tokens.", "context_length_exceeded"),
    "policy": Refusal(400, "The prompt was filtered by our content policy.", "content_filter"),
    "bad_request": Refusal(400, "Something about this request is wrong."),
}
SPOILT = {
    "no_choices": lambda body: body.update(choices=[]),
    "no_usage": lambda body: body.pop("usage"),
    "empty": lambda body: _replace(body, None, "stop"),
    "cut_off": lambda body: _replace(body, "I will now", "length"),
    "filtered": lambda body: _replace(body, None, "content_filter"),
    "failed": lambda body: _replace(body, "I will now", "error"),
}
FAULTS = (*REFUSALS, *SPOILT, "hang", "disconnect", "not_json")


def call(name, arguments=None):
    """A tool call. Arguments given as a string are sent as they are, JSON or not."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return {"name": name, "arguments": text}


class Said:
    """An answer whose message has further fields."""

    def __init__(self, answer, **fields):
        self.answer, self.fields = answer, fields


def script(*answers):
    """The nth answer for a conversation's nth turn, then the last one again."""

    def answer(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        return answers[min(turn, len(answers) - 1)]

    return answer


def at_random(fault, share, seed=0):
    """`fault` in about that share of all requests."""
    rng = random.Random(seed)
    return (fault if rng.random() < share else None for _ in itertools.count())


def when(server, condition, fault):
    """`fault` in each request that meets the condition."""
    while True:
        yield fault if condition(server.requests[-1]) else None


class ModelServer:
    """`usage` is the prompt and completion tokens to report, or a function of the request."""

    def __init__(self, answer=lambda request: "Done.", *, faults=(), usage=(10, 5), tls=None):
        self.answer = answer
        self.faults = iter(faults)
        self.usage = usage
        self._tls = tls
        self.requests = []
        """The body of every request, in order of arrival."""
        self.keys = []
        self.tokens = 0
        """The total that it has reported."""
        self._lock = threading.Condition()
        self._closing = threading.Event()

    def __enter__(self):
        self._http = LoopbackServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if self._tls is not None:
            self._http.socket = self._tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"http{'s' if self._tls else ''}://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def wait_for(self, count):
        """Block until that many requests have arrived."""
        with self._lock:
            assert self._lock.wait_for(lambda: len(self.requests) >= count, timeout=120)

    def _receive(self, request, key):
        with self._lock:
            self.requests.append(request)
            self.keys.append(key)
            self._lock.notify_all()
            return len(self.requests), next(self.faults, None)

    def _completion(self, number, request, fault):
        message = _message(number, self.answer(request))
        prompt, completion = self.usage(request) if callable(self.usage) else self.usage
        with self._lock:
            self.tokens += prompt + completion
        finish = "tool_calls" if "tool_calls" in message else "stop"
        body = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": SERVED_BY,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": prompt,
                "completion_tokens": completion,
                "total_tokens": prompt + completion,
            },
        }
        if fault is not None:
            SPOILT[fault](body)
        return body


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a cancelled client hangs up
            super().handle_error(request, client_address)


class KeepAliveHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the caller gave up
            super().handle()

    def log_message(self, *args):
        pass


class _Handler(KeepAliveHandler):
    def do_POST(self):
        server = self.server.owner
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        number, fault = server._receive(request, key)
        fault = REFUSALS.get(fault, fault) if isinstance(fault, str) else fault
        if fault == "hang":
            server._closing.wait()
        if fault == "disconnect" or server._closing.is_set():
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
        elif fault == "not_json":
            self._send(200, '{"choices": [')
        elif isinstance(fault, Refusal):
            error = {"message": fault.message.replace("{key}", key), "code": fault.code}
            self._send(fault.status, json.dumps({"error": error}), fault.headers)
        elif request.get("stream"):
            events = _as_stream(server._completion(number, request, fault))
            self._send(200, events, kind="text/event-stream")
        else:
            self._send(200, json.dumps(server._completion(number, request, fault)))

    def _send(self, status, text, headers=(), kind="application/json"):
        body = text.encode()
        self.send_response(status)
        for name, value in [("Content-Type", kind), *headers]:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _message(number, answer):
    if isinstance(answer, Said):
        return _message(number, answer.answer) | answer.fields
    if isinstance(answer, str):
        return {"role": "assistant", "content": answer}
    calls = [
        {"id": f"call_{number}_{index}", "type": "function", "function": function}
        for index, function in enumerate([answer] if isinstance(answer, dict) else answer)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _as_stream(body):
    [choice], usage = body.pop("choices"), body.pop("usage", None)
    for index, made in enumerate(choice["message"].get("tool_calls", ())):
        made["index"] = index
    chunks = [
        {"choices": [{"index": 0, "delta": choice["message"]}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        {"choices": [], "usage": usage},
    ]
    texts = [json.dumps(body | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return "".join(f"data: {text}\n\n" for text in [*texts, "[DONE]"])


def _replace(body, content, finish):
    message = {"role": "assistant", "content": content}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
