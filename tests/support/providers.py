"""Stand-ins for model providers, on loopback. Each speaks its provider's own format.

Each plays a model that reasons, calls `read_ticket`, and then replies with what that returned: by
a tool call if it is given tools, and otherwise in the JSON of prompt mode. Each names the sources
that it was checked against, and answers 400 to what they refuse. Where a provider's SDK describes
requests, that description does the checking.

Some rules are ours, not the provider's: every stand-in wants its reasoning back, and a cap on its
output. Others are from memory, and say so.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from tests.support.model_server import LoopbackServer
from tests.support.schema_rules import (
    Rejected,
    claude_schema,
    gemini_schema,
    object_at_root,
    openai_schema,
    require,
)

KEY = "made-up-key-for-a-stand-in"
SIGNATURE = "c2lnbmVkLXJlYXNvbmluZw=="
THOUGHT = "I had better look at the ticket."
TOOL = "read_ticket"
PROMPT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 60, 20
"""Of each request. The cached tokens are among the prompt's."""

_STEP = json.dumps({"tool": TOOL, "arguments": {}})
_MESSAGE_FIELDS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id"}
_ANTHROPIC_FIELDS = {
    *("model", "messages", "max_tokens", "system", "thinking", "tools", "tool_choice", "stream"),
    *("output_config", "service_tier", "temperature"),
}
_REASONING_GPT = re.compile(r"gpt-[5-9]")
_FIXED_SAMPLING = re.compile(r"opus-4[-.]7|sonnet-5|gemini-3\.[6-9]")


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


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
            except (Rejected, LookupError, ValueError) as rule:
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
    """Source: `CompletionCreateParamsBase` and the message types in OpenAI's SDK."""
    _bearer(request, "/chat/completions")
    _openai_rules(request.body, request.body["model"])
    return _chat(request.body, {})


def azure(request):
    """Sources: OpenAI's SDK, and Azure's "Structured outputs" page. The path is from memory."""
    deployment = re.fullmatch(
        r"/openai/deployments/([\w.-]+)/chat/completions\?api-version=([\w-]+)", request.path
    )
    require(deployment, f"no deployment at {request.path}")
    require(request.headers.get("api-key") == KEY, "api-key header")
    require("response_format" not in request.body or deployment[2] >= "2024-08", "no schemas yet")
    _openai_rules(request.body, deployment[1])
    return _chat(request.body, {})


def openrouter(request):
    """Sources: OpenRouter's "Reasoning Tokens" page, and the reasoning types of its provider for
    the AI SDK. The rules of a model's maker hold behind it."""
    body = request.body
    _bearer(request, "/chat/completions")
    require("/" in body["model"], "a model is named maker/model")
    _sampling(body, body["model"])
    if "response_format" in body and "claude" in body["model"]:
        claude_schema(body["response_format"]["json_schema"]["schema"])
    details = [{"type": "reasoning.encrypted", "data": SIGNATURE, "index": 0}]
    return _chat(body, {"reasoning": THOUGHT, "reasoning_details": details})


def deepseek(request):
    """Sources: DeepSeek's "Thinking Mode" guide, and its errors as quoted in bug reports."""
    body = request.body
    _bearer(request, "/chat/completions")
    for message in body["messages"]:
        require(isinstance(message.get("content"), str | None), "content is a string")
    if "response_format" in body:
        require(body["response_format"] == {"type": "json_object"}, "that type is unavailable")
        require("json" in str(body["messages"]).lower(), "the prompt must speak of JSON")
    return _chat(body, {"reasoning_content": THOUGHT})


def vllm(request):
    """Sources: vLLM's "Reasoning Outputs" page, and its chat_completion/protocol.py."""
    require(request.path == "/v1/chat/completions", request.path)
    require(request.body["max_tokens"] < 32_768, "max_tokens leaves no room for the prompt")
    return _chat(request.body, {"reasoning": THOUGHT})


def openai_responses(request):
    """Sources: `ResponseCreateParamsBase` in OpenAI's SDK, and the sample answer on Azure's
    "Reasoning models" page, whose reasoning item has an id and nothing else."""
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    _bearer(request, "/responses")
    body, items = request.body, request.body["input"]
    _only(body, {*ResponseCreateParamsBase.__annotations__, "stream"})
    require(body["max_output_tokens"] >= 16, "max_output_tokens is at least 16")  # from memory
    require(body.get("temperature", 1) == 1, "temperature is not supported")
    for tool in body.get("tools", ()):
        require({"name", "parameters", "strict"} <= set(tool), "a function tool is flat")
    if "text" in body:
        openai_schema(body["text"]["format"])
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": None}
    call = {"type": "function_call", "id": "fc_67ca", "call_id": "call_unLAR8Mv"}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    text = None if "tools" in body else _STEP
    if len(items) > 2:
        before, _, result = items[-3:]
        require(before.get("id") == "rs_1", "a turn needs its reasoning item")
        require(text or result["call_id"] == call["call_id"], "no output for the call")
        text = _reply(result["content"]) if text else _text(result["output"])
    written = {**said, "content": [{"type": "output_text", "text": text, "annotations": []}]}
    output = [reasoning, written if text else {**call, "name": TOOL, "arguments": "{}"}]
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
    """Sources: `MessageCreateParamsBase` and `Message` in Anthropic's SDK, and its guide to
    migrating to Sonnet 5. That `output_format` needs a beta header is from memory."""
    body, turns = request.body, request.body["messages"]
    require(request.path == "/v1/messages", request.path)
    require(request.headers.get("x-api-key") == KEY, "x-api-key header")
    require("anthropic-version" in request.headers, "anthropic-version header")
    beta = "structured-outputs" in request.headers.get("anthropic-beta", "")
    _only(body, _ANTHROPIC_FIELDS | ({"output_format"} if beta else set()))
    require(body["max_tokens"] > 0, "max_tokens is required")
    require({turn["role"] for turn in turns} <= {"user", "assistant"}, "system is a parameter")
    _sampling(body, body["model"])
    for tool in body.get("tools", ()):
        object_at_root(tool["input_schema"])
    if form := body.get("output_format") or body.get("output_config", {}).get("format"):
        claude_schema(form["schema"])
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    call = {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": {}}
    content = [thinking, call if "tools" in body else {"type": "text", "text": _STEP}]
    if len(turns) > 1:
        require(turns[1]["content"] == content, "thinking blocks come back first and unchanged")
        result = turns[2]["content"][0]
        require("tools" not in body or result["tool_use_id"] == "toolu_1", "no tool_result")
        text = _text(result["content"]) if "tools" in body else _reply(result["text"])
        content = [thinking, {"type": "text", "text": text}]
    usage = {
        "input_tokens": PROMPT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    stop = "tool_use" if call in content else "end_turn"
    return {**head, "content": content, "stop_reason": stop, "usage": usage}


def bedrock(request):
    """Source: botocore's model of Converse, which checks the request and the answer."""
    body, turns = request.body, request.body["messages"]
    model = re.fullmatch(r"/model/([^/]+)/converse", request.path)
    require(model, request.path)
    require(request.headers["authorization"].startswith("AWS4-HMAC-SHA256 "), "a signature")
    _converse("input_shape", {**body, "modelId": model[1]})
    _sampling(body["inferenceConfig"], model[1])
    tools = body.get("toolConfig", {}).get("tools", ())
    for tool in tools:
        object_at_root(tool["toolSpec"]["inputSchema"]["json"])
    if form := body.get("outputConfig", {}).get("textFormat"):
        claude_schema(json.loads(form["structure"]["jsonSchema"]["schema"]))
    blocks = [block for turn in turns for block in turn["content"]]
    require(all(block.get("text", "x").strip() for block in blocks), "a text block is blank")
    thinking = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}}
    call = {"toolUse": {"toolUseId": "tooluse_1", "name": TOOL, "input": {}}}
    content = [thinking, call if tools else {"text": _STEP}]
    if len(turns) > 1:
        require(turns[1]["content"] == content, "reasoning comes back first and unchanged")
        result = turns[2]["content"][0]
        require(not tools or result["toolResult"]["toolUseId"] == "tooluse_1", "no toolResult")
        text = _text(result["toolResult"]["content"]) if tools else _reply(result["text"])
        content = [thinking, {"text": text}]
    answer = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if call in content else "end_turn",
        "usage": {
            "inputTokens": PROMPT_TOKENS - CACHED_TOKENS,
            "cacheReadInputTokens": CACHED_TOKENS,
            "outputTokens": OUTPUT_TOKENS,
            "totalTokens": PROMPT_TOKENS + OUTPUT_TOKENS,
        },
        "metrics": {"latencyMs": 1},
    }
    return _converse("output_shape", answer)


def gemini(request):
    """Source: the types in Google's SDK. Signatures follow its errors as quoted in bug reports."""
    body, turns = request.body, request.body["contents"]
    model = re.search(r"/models/([^/:]+):generateContent", request.path)
    require(model, request.path)
    require(request.headers.get("x-goog-api-key") == KEY or KEY in request.path, "an API key")
    require({turn["role"] for turn in turns} <= {"user", "model"}, "roles are user and model")
    settings, native = body["generationConfig"], "tools" in body
    _sampling(settings, model[1])
    for function in _either(body["tools"][0], "functionDeclarations") if native else ():
        subset = json.dumps(function.get("parameters"))
        require(not re.search(r'"(additionalProperties|\$ref)"', subset), "not in OpenAPI's subset")
    if schema := _either(settings, "responseJsonSchema"):
        require(_either(settings, "responseMimeType"), "a schema needs a MIME type")
        gemini_schema(schema)
    thought = {"text": THOUGHT, "thought": True}
    step = {"functionCall": {"name": TOOL, "args": {}}} if native else {"text": _STEP}
    parts = [thought, {**step, "thoughtSignature": SIGNATURE}]
    if len(turns) > 1:
        back, result = turns[1]["parts"][-1], turns[2]["parts"][0]
        require(_either(back, "thoughtSignature") == SIGNATURE, "a turn needs its signature")
        if native:
            result = _either(result, "functionResponse")
            require(result["name"] == TOOL, "a functionResponse follows its call")
        text = " ".join(result["response"].values()) if native else _reply(result["text"])
        parts = [thought, {"text": text}]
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
    """Source: `ChatRequest` and `Message` in Ollama's api/types.go."""
    if request.path == "/api/show":
        return {"capabilities": ["completion", "tools", "thinking"], "template": "{{ .Tools }}"}
    body, (*_, turn, last) = request.body, request.body["messages"]
    require(request.path == "/api/chat", request.path)
    require(body.get("stream") is False, "it streams unless told not to")
    require(body.get("truncate") is body.get("shift") is False, "it drops what does not fit")
    require(body["options"]["num_predict"] > 0, "without num_predict there is no cap")
    calls = [{"id": "call_1", "function": {"index": 0, "name": TOOL, "arguments": {}}}]
    message = {"content": "", "tool_calls": calls} if "tools" in body else {"content": _STEP}
    if turn["role"] == "assistant":
        for call in turn.get("tool_calls", ()):
            require(call["function"]["arguments"] == {}, "arguments are an object")
        require(turn.get("thinking") == THOUGHT, "thinking comes back with its turn")
        message = {"content": last["content"] if "tools" in body else _reply(last["content"])}
    return {
        "model": body["model"],
        "message": {"role": "assistant", "thinking": THOUGHT, **message},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": PROMPT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }


def _chat(body, reasoning):
    """The chat completions format, with a provider's own fields for reasoning."""
    (*_, turn, last), native = body["messages"], "tools" in body
    for message in body["messages"]:
        _only(message, _MESSAGE_FIELDS | set(reasoning))
    call = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": "{}"}}
    message = {"content": None, "tool_calls": [call]} if native else {"content": _STEP}
    if turn["role"] == "assistant":
        if native:
            require(turn["tool_calls"] == [call], "a tool message answers a call")
            require(last["tool_call_id"] == "call_1", "a tool message answers a call")
        require(reasoning.items() <= turn.items(), "reasoning comes back with its turn")
        message = {"content": (_text if native else _reply)(last["content"])}
    finish = "tool_calls" if "tool_calls" in message else "stop"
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
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase

    _only(body, {*CompletionCreateParamsBase.__annotations__, "stream"})
    if _REASONING_GPT.match(model):  # as its errors are quoted in bug reports
        require("max_tokens" not in body, "use max_completion_tokens")
        require(body.get("temperature", 1) == 1, "only the default temperature is supported")
    for tool in body.get("tools", ()):
        require(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"]), "a tool's name")
        object_at_root(tool["function"]["parameters"])
    if "response_format" in body:
        openai_schema(body["response_format"]["json_schema"])


def _converse(shape, value):
    from botocore.session import Session
    from botocore.validate import ParamValidator

    operation = Session().get_service_model("bedrock-runtime").operation_model("Converse")
    report = ParamValidator().validate(value, getattr(operation, shape))
    require(not report.has_errors(), report.generate_report())
    return value


def _only(fields, known):
    require(set(fields) <= known, f"unknown fields: {set(fields) - known}")


def _reply(result):
    return json.dumps({"reply": _text(result)})


def _bearer(request, path):
    require(request.path.endswith(path), request.path)
    require(request.headers.get("authorization") == f"Bearer {KEY}", "a bearer token")


def _sampling(settings, model):
    require(not (_FIXED_SAMPLING.search(model) and "temperature" in settings), "no temperature")


def _either(message, name):
    """Google's JSON takes a field in camel case or in snake case."""
    return message.get(name) or message.get(re.sub("[A-Z]", lambda m: "_" + m[0].lower(), name))


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
