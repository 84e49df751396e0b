"""Stand-ins for model providers, on loopback. Each speaks its provider's own format.

They are written from the providers' documentation, and answer 400 to what it says is refused.
Each plays a model that reasons, calls `read_ticket`, and then replies with what that returned.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from tests.support.model_server import LoopbackServer

KEY = "made-up-key-for-a-stand-in"
SIGNATURE = "c2lnbmVkLXJlYXNvbmluZw=="
THOUGHT = "I had better look at the ticket."
TOOL = "read_ticket"
PROMPT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 60, 20
"""Of each request. The cached tokens are among the prompt's."""

_CHAT_FIELDS = {
    *("model", "messages", "tools", "tool_choice", "response_format", "stream", "temperature"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "service_tier", "top_p"),
}
_MESSAGE_FIELDS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id"}
_REASONING_GPT = re.compile(r"gpt-[5-9]")
_FIXED_SAMPLING = re.compile(r"opus-4[-.]7|sonnet-5|gemini-3\.[6-9]")


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


class Rejected(Exception):
    pass


def require(holds, rule):
    if not holds:
        raise Rejected(rule)


@contextmanager
def serving(provider):
    """Yields the address, the requests, and the rules that any of them broke."""
    requests, broken = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            requests.append(request)
            try:
                status, answer = 200, provider(request)
            except (Rejected, LookupError) as rule:
                broken.append(repr(rule))
                status, answer = 400, {"error": {"message": repr(rule)}}
            data = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *args):
            pass

    with LoopbackServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests, broken
        server.shutdown()


def openai_chat(request):
    _bearer(request, "/chat/completions")
    _openai_rules(request.body, request.body["model"])
    return _chat(request.body, {})


def azure(request):
    deployment = re.fullmatch(
        r"/openai/deployments/([\w.-]+)/chat/completions\?api-version=[\w-]+", request.path
    )
    require(deployment, f"no deployment at {request.path}")
    require(request.headers.get("api-key") == KEY, "api-key header")
    _openai_rules(request.body, deployment[1])
    return _chat(request.body, {})


def openrouter(request):
    _bearer(request, "/chat/completions")
    require("/" in request.body["model"], "a model is named maker/model")
    _sampling(request.body, request.body["model"])
    details = [{"type": "reasoning.encrypted", "data": SIGNATURE, "index": 0}]
    return _chat(request.body, {"reasoning": THOUGHT, "reasoning_details": details})


def deepseek(request):
    _bearer(request, "/chat/completions")
    for message in request.body["messages"]:
        require(isinstance(message.get("content"), str | None), "content is a string")
    return _chat(request.body, {"reasoning_content": THOUGHT})


def vllm(request):
    require(request.path == "/v1/chat/completions", request.path)
    require(request.body["max_tokens"] < 32_768, "max_tokens leaves no room for the prompt")
    return _chat(request.body, {"reasoning": THOUGHT})


def openai_responses(request):
    _bearer(request, "/responses")
    body, items = request.body, request.body["input"]
    require(not {"messages", "max_tokens", "response_format"} & set(body), "a chat parameter")
    require(body["max_output_tokens"] >= 16, "max_output_tokens is at least 16")
    require(body.get("temperature", 1) == 1, "temperature is not supported")
    require(all("name" in tool for tool in body["tools"]), "a function tool is flat")
    kinds = [item.get("type") for item in items]
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    call = {"type": "function_call", "id": "fc_67ca", "call_id": "call_unLAR8Mv"}
    output = [reasoning, {**call, "name": TOOL, "arguments": "{}"}]
    if "function_call" in kinds:
        before, _, result = items[kinds.index("function_call") - 1 :][:3]
        require(before.get("encrypted_content") == SIGNATURE, "a call needs its reasoning item")
        require(result["call_id"] == call["call_id"], "no output for the call")
        text = {"type": "output_text", "text": _text(result["output"]), "annotations": []}
        said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        output = [{**said, "content": [text]}]
    usage = {
        "input_tokens": PROMPT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed"}
    return {**head, "model": body["model"], "output": output, "usage": usage}


def anthropic(request):
    body, turns = request.body, request.body["messages"]
    require(request.path == "/v1/messages", request.path)
    require(request.headers.get("x-api-key") == KEY, "x-api-key header")
    require("anthropic-version" in request.headers, "anthropic-version header")
    require(body["max_tokens"] > 0, "max_tokens is required")
    require({turn["role"] for turn in turns} <= {"user", "assistant"}, "system is a parameter")
    _sampling(body, body["model"])
    for tool in body["tools"]:
        _object_at_root(tool["input_schema"])
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    content = [thinking, {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": {}}]
    if done := len(turns) > 1:
        require(turns[1]["content"] == content, "thinking blocks come back first and unchanged")
        result = turns[2]["content"][0]
        require(result["tool_use_id"] == "toolu_1", "a tool_result follows its tool_use")
        content = [thinking, {"type": "text", "text": _text(result["content"])}]
    usage = {
        "input_tokens": PROMPT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    stop = "end_turn" if done else "tool_use"
    return {**head, "content": content, "stop_reason": stop, "usage": usage}


def bedrock(request):
    body, turns = request.body, request.body["messages"]
    model = re.fullmatch(r"/model/([^/]+)/converse", request.path)
    require(model, request.path)
    require(request.headers["authorization"].startswith("AWS4-HMAC-SHA256 "), "a signature")
    _sampling(body["inferenceConfig"], model[1])
    for tool in body["toolConfig"]["tools"]:
        _object_at_root(tool["toolSpec"]["inputSchema"]["json"])
    blocks = [block for turn in turns for block in turn["content"]]
    require(all(block.get("text", "x").strip() for block in blocks), "a text block is blank")
    thinking = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}}
    content = [thinking, {"toolUse": {"toolUseId": "tooluse_1", "name": TOOL, "input": {}}}]
    if done := len(turns) > 1:
        require(turns[1]["content"] == content, "reasoning comes back first and unchanged")
        result = turns[2]["content"][0]["toolResult"]
        require(result["toolUseId"] == "tooluse_1", "a toolResult follows its toolUse")
        content = [thinking, {"text": _text(result["content"])}]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "end_turn" if done else "tool_use",
        "usage": {
            "inputTokens": PROMPT_TOKENS - CACHED_TOKENS,
            "cacheReadInputTokens": CACHED_TOKENS,
            "outputTokens": OUTPUT_TOKENS,
            "totalTokens": PROMPT_TOKENS + OUTPUT_TOKENS,
        },
        "metrics": {"latencyMs": 1},
    }


def gemini(request):
    body, turns = request.body, request.body["contents"]
    model = re.search(r"/models/([^/:]+):generateContent", request.path)
    require(model, request.path)
    require(request.headers.get("x-goog-api-key") == KEY or KEY in request.path, "an API key")
    require({turn["role"] for turn in turns} <= {"user", "model"}, "roles are user and model")
    _sampling(body["generationConfig"], model[1])
    for function in _either(body["tools"][0], "functionDeclarations"):
        subset = json.dumps(function.get("parameters"))
        require(not re.search(r'"(additionalProperties|\$ref)"', subset), "not in OpenAPI's subset")
    thought = {"text": THOUGHT, "thought": True}
    parts = [thought, {"functionCall": {"name": TOOL, "args": {}}, "thoughtSignature": SIGNATURE}]
    if len(turns) > 1:
        call = next(part for part in turns[1]["parts"] if _either(part, "functionCall"))
        require(_either(call, "thoughtSignature") == SIGNATURE, "a call needs its signature")
        result = _either(turns[2]["parts"][0], "functionResponse")
        require(result["name"] == TOOL, "a functionResponse follows its call")
        parts = [thought, {"text": " ".join(map(str, result["response"].values()))}]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": PROMPT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "thoughtsTokenCount": 5,
            "candidatesTokenCount": OUTPUT_TOKENS - 5,
            "totalTokenCount": PROMPT_TOKENS + OUTPUT_TOKENS,
        },
    }


def ollama(request):
    if request.path == "/api/show":
        return {"capabilities": ["completion", "tools", "thinking"], "template": "{{ .Tools }}"}
    body, last = request.body, request.body["messages"][-1]
    require(request.path == "/api/chat", request.path)
    require(body.get("stream") is False, "it streams unless told not to")
    require(body["options"]["num_predict"] > 0, "without num_predict there is no cap")
    require(body["tools"], "no tools")
    calls = [{"function": {"name": TOOL, "arguments": {}}}]
    message = {"role": "assistant", "content": "", "thinking": THOUGHT, "tool_calls": calls}
    if last["role"] == "tool":
        turn = body["messages"][-2]
        require(turn["tool_calls"][0]["function"]["arguments"] == {}, "arguments are an object")
        require(turn.get("thinking") == THOUGHT, "thinking comes back with its turn")
        message = {"role": "assistant", "content": last["content"], "thinking": THOUGHT}
    counts = {"prompt_eval_count": PROMPT_TOKENS, "eval_count": OUTPUT_TOKENS}
    return {
        "model": body["model"],
        "message": message,
        "done": True,
        "done_reason": "stop",
    } | counts


def _chat(body, reasoning):
    """The chat completions format, with a provider's own fields for reasoning."""
    last = body["messages"][-1]
    require(any(tool["function"]["name"] == TOOL for tool in body["tools"]), "no such tool")
    for message in body["messages"]:
        unknown = set(message) - _MESSAGE_FIELDS - set(reasoning)
        require(not unknown, f"unknown fields in a message: {unknown}")
    call = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": "{}"}}
    message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
    if last["role"] == "tool":
        turn = body["messages"][-2]
        require(turn["tool_calls"] == [call], "a tool message answers a call")
        require(last["tool_call_id"] == "call_1", "a tool message answers a call")
        require(reasoning.items() <= turn.items(), "reasoning comes back with its turn")
        message, finish = {"content": _text(last["content"])}, "stop"
    message = {"role": "assistant", "refusal": None, **message, **reasoning}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": PROMPT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _openai_rules(body, model):
    require(set(body) <= _CHAT_FIELDS, f"unknown parameters: {set(body) - _CHAT_FIELDS}")
    if _REASONING_GPT.match(model):
        require("max_tokens" not in body, "use max_completion_tokens")
        require(body.get("temperature", 1) == 1, "only the default temperature is supported")
    for tool in body["tools"]:
        require(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"]), "a tool's name")
        _object_at_root(tool["function"]["parameters"])


def _bearer(request, path):
    require(request.path.endswith(path), request.path)
    require(request.headers.get("authorization") == f"Bearer {KEY}", "a bearer token")


def _sampling(settings, model):
    require(not (_FIXED_SAMPLING.search(model) and "temperature" in settings), "no temperature")


def _object_at_root(schema):
    require(schema["type"] == "object", "a schema's root is an object")
    require(not {"anyOf", "oneOf", "allOf"} & set(schema), "no union at a schema's root")


def _either(message, name):
    """Google's JSON takes a field in camel case or in snake case."""
    return message.get(name) or message.get(re.sub("[A-Z]", lambda m: "_" + m[0].lower(), name))


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
