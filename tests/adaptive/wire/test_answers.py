import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from breakline.adaptive.wire.answers import answer_in, token_counts
from breakline.adaptive.wire.requests import read_transcript


def stream(*events):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events)


def chat(*deltas, finish="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    return stream(*({"choices": [{"index": 0, **choice}]} for choice in choices))


def said(wire, body):
    return [(i.tool, i.text) for i in read_transcript({}, answer_in(wire, body, True)).answer]


@given(st.lists(st.text(min_size=1), min_size=1).filter(lambda pieces: "".join(pieces).strip()))
@settings(derandomize=True, max_examples=40, deadline=None)
def test_text_is_whole_however_it_was_cut(pieces):
    whole = [("", "".join(pieces))]
    deltas = [{"role": "assistant", "content": piece, "tool_calls": None} for piece in pieces]
    assert said("openai-chat", chat(*deltas)) == whole
    candidates = [{"content": {"parts": [{"text": piece}]}} for piece in pieces]
    events = [{"candidates": [each]} for each in [*candidates, {"finishReason": "STOP"}]]
    assert said("gemini", stream(*events)) == whole


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_calls_that_share_an_index_or_have_none_stay_apart(index):
    calls = [index | {"id": n, "function": {"name": n, "arguments": "{}"}} for n in "ab"]
    body = chat(*({"tool_calls": [call]} for call in calls))
    assert said("openai-chat", body) == [("a", "{}"), ("b", "{}")]


def test_geminis_text_stays_in_one_piece_when_a_signature_comes_with_its_end():
    parts = [
        {"text": "Hm.", "thought": True},
        {"text": "A"},
        {"text": "B", "thoughtSignature": "s"},
    ]
    events = [{"candidates": [{"content": {"parts": [p]}, "finishReason": "STOP"}]} for p in parts]
    assert said("gemini", stream(*events)) == [("", "AB")]


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        ("openai-chat", chat({"content": "I will"}, finish=None)),
        ("openai-chat", chat({"content": "I will"}) + stream({"error": {"message": "Busy."}})),
        ("openai-chat", '{"choices": []}'),
        ("openai-chat", "<html>Sign in</html>"),
        ("openai-responses", stream({"type": "response.failed", "response": {}})),
        ("anthropic", stream({"type": "message_start", "message": {"content": []}})),
        ("anthropic", stream({"type": "content_block_delta", "index": 3, "delta": {}})),
        ("gemini", stream({"candidates": [{"content": {"parts": [{"text": "I will"}]}}]})),
    ],
)
def test_what_failed_or_was_cut_is_no_answer(wire, body):
    assert answer_in(wire, body, body.startswith("data:")) is None


@pytest.mark.parametrize(
    ("usage", "written"),
    [
        (
            {
                "prompt_tokens": 100,
                "total_tokens": 120,
                "prompt_tokens_details": {"cached_tokens": 60},
            },
            0,
        ),
        (
            {
                "input_tokens": 100,
                "output_tokens": 20,
                "input_tokens_details": {"cached_tokens": 60},
            },
            0,
        ),
        (
            {"input_tokens": 10, "output_tokens": 20}
            | {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
            30,
        ),
        (
            {"promptTokenCount": 100, "cachedContentTokenCount": 60}
            | {"candidatesTokenCount": 5, "thoughtsTokenCount": 15},
            0,
        ),
    ],
)
def test_input_includes_the_cache_and_output_the_reasoning(usage, written):
    assert token_counts({"usage": usage}) == (100, 20, 60, written)


def test_a_stream_that_says_it_is_done_needs_no_reason():
    body = chat({"content": "Hello."}, finish=None) + "data: [DONE]\n\n"
    assert said("openai-chat", body) == [("", "Hello.")]
