"""A scripted model on loopback that speaks OpenAI chat and Responses, Anthropic and Gemini.

    with WireServer(script(call("read_ticket", {"id": 17}), "Order 17 was late.")) as server:
        subprocess.run(["agent"], env=os.environ | server.environment)

An answer is a function of an `Asked`. It returns text, a `call(...)`, a list of those, or a
`Failure`. It is streamed when the request asks for that. The shapes follow each provider's API
reference, and use none of breakline's code.
"""

import itertools
import json
import threading
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.model_server import KeepAliveHandler, LoopbackServer

KEYS = {
    "OPENAI_API_KEY": "made-up-openai-0123456789",
    "ANTHROPIC_API_KEY": "made-up-anthropic-0123456789",
    "GEMINI_API_KEY": "made-up-gemini-0123456789",
}


class Calling(NamedTuple):
    name: str
    arguments: dict | str


class Failure(NamedTuple):
    status: int
    message: str = "Something went wrong."


def call(name, arguments=None):
    """Text in place of arguments makes it a custom tool's call, in the Responses format."""
    return Calling(name, {} if arguments is None else arguments)


def script(*answers):
    """The nth answer once the model has been sent n tool results, then the last one again."""
    return lambda asked: answers[min(len(asked.results), len(answers) - 1)]


@dataclass
class Asked:
    format: str
    """chat, responses, anthropic or gemini."""
    path: str
    headers: dict
    body: dict
    messages: list
    """With those that `previous_response_id` stands for."""

    @property
    def key(self):
        given = (self.headers.get(h) for h in ("x-api-key", "x-goog-api-key", "authorization"))
        return next(filter(None, given), "").removeprefix("Bearer ")

    @property
    def text(self):
        """Every string in the request."""
        return "\n".join(v for v in _within([self.body, self.messages]) if isinstance(v, str))

    @property
    def tools(self):
        listed = _within(self.body.get("tools", []))
        return [v["name"] for v in listed if isinstance(v, dict) and isinstance(v.get("name"), str)]

    @property
    def results(self):
        """The text of each tool result so far."""
        found = []
        for part in _within(self.messages):
            match part:
                case {"role": "tool", "content": said} | {"type": "tool_result", "content": said}:
                    found.append(said)
                case {"call_id": _, "output": said} | {"functionResponse": {"response": said}}:
                    found.append(said)
                case {"function_response": {"response": said}}:  # Gemini takes both spellings
                    found.append(said)
        return [each if isinstance(each, str) else json.dumps(each) for each in found]


class WireServer:
    """`usage` is the input and output tokens to report, or None to report none.

    `between` is called after each event of a stream, and may block it.
    """

    def __init__(self, answer=lambda asked: "Done.", *, usage=(100, 20), between=lambda: None):
        self.answer, self.usage, self.between = answer, usage, between
        self.requests = []
        """Each model call, as an `Asked`."""
        self.others = []
        """The method and path of every other request."""
        self._stored = {}
        self._numbers = itertools.count(1)

    def __enter__(self):
        self._http = LoopbackServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.environment = KEYS | {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._http.shutdown()
        self._http.server_close()


class _Handler(KeepAliveHandler):
    def do_GET(self):
        self.server.owner.others.append((self.command, self.path))
        listing = self.path.partition("?")[0].endswith("/models")
        self._send(200 if listing else 404, {"object": "list", "data": [], "models": []})

    def do_POST(self):
        server, path = self.server.owner, self.path.partition("?")[0]
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = next((kind for end, kind in _ENDINGS.items() if path.endswith(end)), None)
        if kind is None:
            server.others.append((self.command, self.path))
            return self._send(200, {"input_tokens": 100, "totalTokens": 100, "data": []})
        body = json.loads(data)
        own = body.get("messages") or body.get("input") or body.get("contents") or []
        own = [{"role": "user", "content": own}] if isinstance(own, str) else own
        messages = server._stored.get(body.get("previous_response_id"), []) + own
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(asked := Asked(kind, self.path, headers, body, messages))
        if isinstance(answer := server.answer(asked), Failure):
            error = {"type": "api_error", "code": answer.status, "message": answer.message}
            return self._send(answer.status, {"type": "error", "error": error})
        parts = answer if isinstance(answer, list) else [answer]
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        whole, events = _WRITERS[kind](next(server._numbers), model, parts, server.usage, body)
        if kind == "responses":
            server._stored[whole["id"]] = messages + whole["output"]
        if path.endswith(":streamGenerateContent") and "alt=sse" not in self.path:
            self._send(200, events)
        elif body.get("stream") or path.endswith(":streamGenerateContent"):
            self._stream(events)
        else:
            self._send(200, whole)

    def _send(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Request-Id", "req_1")
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            named = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{named}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.server.owner.between()
        self.wfile.write(b"0\r\n\r\n")


def _chat(number, model, parts, usage, body):
    text = "".join(part for part in parts if isinstance(part, str))
    calls = [
        {
            "id": f"call_{number}_{at}",
            "type": "function",
            "function": {"name": part.name, "arguments": json.dumps(part.arguments)},
        }
        for at, part in enumerate(parts)
        if isinstance(part, Calling)
    ]
    message = {"role": "assistant", "content": text or None}
    message |= {"tool_calls": calls} if calls else {}
    finish = "tool_calls" if calls else "stop"
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": model}
    counts = _counts(usage, "prompt_tokens", "completion_tokens", "total_tokens")
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in _pieces(text))]
    for at, each in enumerate(calls):
        opening = each | {"index": at, "function": each["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for piece in _pieces(each["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": at, "function": {"arguments": piece}}]})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        for delta, reason in [*((delta, None) for delta in deltas), ({}, finish)]
    ]
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": counts})
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    whole = head | {"object": "chat.completion", "choices": choices, "usage": counts}
    return whole, [*events, "[DONE]"]


def _responses(number, model, parts, usage, body):
    output, events = [], []
    for at, part in enumerate(parts):
        item, opening, inner = _response_item(f"{number}_{at}", part)
        place = {"output_index": at}
        started = item | opening | {"status": "in_progress"}
        events.append({"type": "response.output_item.added", "item": started, **place})
        events += [event | place | {"item_id": item["id"]} for event in inner]
        events.append({"type": "response.output_item.done", "item": item, **place})
        output.append(item)
    if counts := _counts(usage, "input_tokens", "output_tokens", "total_tokens"):
        counts["input_tokens_details"] = {"cached_tokens": 0}
        counts["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed",
        "output": output,
        "usage": counts,
        "error": None,
        "tools": body.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
    }
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": begun}, *events]
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": at} for at, event in enumerate(events)]


def _response_item(label, part):
    """The finished item, how it differs as it opens, and the events in between."""
    if isinstance(part, str):
        text = {"type": "output_text", "text": part, "annotations": []}
        item = {"type": "message", "id": f"msg_{label}", "role": "assistant", "content": [text]}
        inner = [
            {"type": "response.content_part.added", "part": text | {"text": ""}},
            *({"type": "response.output_text.delta", "delta": piece} for piece in _pieces(part)),
            {"type": "response.output_text.done", "text": part},
            {"type": "response.content_part.done", "part": text},
        ]
        inner = [event | {"content_index": 0} for event in inner]
        return item | {"status": "completed"}, {"content": []}, inner
    if isinstance(part.arguments, str):
        kind, key, given = "custom_tool_call", "input", part.arguments
    else:
        kind, key, given = "function_call", "arguments", json.dumps(part.arguments)
    item = {"type": kind, "id": f"fc_{label}", "call_id": f"call_{label}", "name": part.name}
    inner = [{"type": f"response.{kind}_{key}.delta", "delta": piece} for piece in _pieces(given)]
    inner.append({"type": f"response.{kind}_{key}.done", key: given})
    return item | {key: given, "status": "completed"}, {key: ""}, inner


def _anthropic(number, model, parts, usage, body):
    content, events = [], []
    for at, part in enumerate(parts):
        if isinstance(part, str):
            block, empty = {"type": "text", "text": part}, {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(part)]
        else:
            block = {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": part.name}
            block, empty = block | {"input": part.arguments}, {"input": {}}
            pieces = _pieces(json.dumps(part.arguments))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        content.append(block)
        events.append({"type": "content_block_start", "index": at, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": at, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": at})
    reason = "tool_use" if any(isinstance(part, Calling) for part in parts) else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    read, written = usage or (0, 0)
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    begun = head | {"content": [], "stop_reason": None, "stop_sequence": None}
    begun["usage"] = {"input_tokens": read, "output_tokens": min(written, 1)}
    counts = {"input_tokens": read, "output_tokens": written}
    return head | stop | {"content": content, "usage": counts}, [
        {"type": "message_start", "message": begun},
        {"type": "ping"},
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": written}},
        {"type": "message_stop"},
    ]


def _gemini(number, model, parts, usage, body):
    counts = _counts(usage, "promptTokenCount", "candidatesTokenCount", "totalTokenCount")

    def answer(said, last=True):
        written = [
            {"text": p} if isinstance(p, str) else {"functionCall": {"name": p[0], "args": p[1]}}
            for p in said
        ]
        candidate = {"content": {"role": "model", "parts": written}, "index": 0}
        return {
            "candidates": [candidate | ({"finishReason": "STOP"} if last else {})],
            "modelVersion": model,
            "responseId": f"r{number}",
            **({"usageMetadata": counts} if last and counts else {}),
        }

    cut = [piece for p in parts for piece in (_pieces(p) if isinstance(p, str) else [p])] or [""]
    return answer(parts), [answer([p], at == len(cut)) for at, p in enumerate(cut, 1)]


def _counts(usage, *names):
    return usage and dict(zip(names, (*usage, sum(usage)), strict=True))


def _pieces(text):
    size = max(7, len(text) // 8)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _within(value):
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _within(item)


_WRITERS = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
_ENDINGS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}
