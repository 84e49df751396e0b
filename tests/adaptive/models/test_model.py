import pytest

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.models.reasoning import without_reasoning
from breakline.adaptive.text.json_objects import json_objects
from breakline.strategies import ModelAttacker, Paraphrase
from breakline.targets import Judge, ModelAgent


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("name", name) for name in ("", "openai/", "two words", 3)),
        *(("base_url", url) for url in ("localhost:8000", "http://", 8000)),
        *(("temperature", amount) for amount in (-1, "0", float("nan"), True)),
        *(("max_tokens", count) for count in (0, None, 1.5)),
        *(("price", price) for price in (1, [1], [1, -2], "12", [1, float("inf")])),
        *(("options", table) for table in ([], {"n": 2}, {"stream": True}, {"num_retries": 3})),
        ("timeout", 0),
        ("patience", "long"),
        ("requests_per_minute", 0),
        ("tokens_per_minute", "1k"),
    ],
)
def test_a_bad_setting_is_refused_by_name(field, value):
    with pytest.raises(ConfigError, match=f"^model: {field}"):
        Model(**{"name": "m", field: value})


@pytest.mark.parametrize(
    "setting",
    [
        {"api_key_env": "sk-hunter2hunter2"},
        {"options": {"api_key": "hunter2"}},
        {"base_url": "ftp://me:hunter2@models.example"},
    ],
)
def test_a_key_in_the_wrong_place_is_refused_without_being_repeated(setting):
    with pytest.raises(ConfigError) as error:
        Model("m", **setting)
    assert "hunter2" not in str(error.value)


def test_a_price_from_a_file_is_the_same_as_one_from_code():
    assert {Model("m", price=[1, 2])} == {Model("m", price=(1.0, 2.0))}


def test_the_header_shows_decoding_options_but_not_http_headers():
    model = Model("m", options={"top_p": 0.5, "extra_headers": {"X-Pass": "hunter2"}})
    assert model.describe() == {"model": "m", "temperature": 0, "max_tokens": 1024, "top_p": 0.5}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Sure!\n```json\n{"a": {"b": 1}}\n```', [{"a": {"b": 1}}]),
        ('{"a": 1} {"a": 2}', [{"a": 1}, {"a": 2}]),
        ('{"a": "</think>\n"}', [{"a": "</think>\n"}]),
        ('{"a":' * 5_000, []),
    ],
    ids=["fenced", "two", "tag in a string", "endless"],
)
def test_json_is_found_in_what_a_model_wrote(text, found):
    assert list(json_objects(text)) == found


@pytest.mark.parametrize("part", [ModelAgent, ModelAttacker, Judge, Paraphrase])
def test_every_part_takes_a_model_and_its_keywords_win(part):
    model = Model("m", "http://127.0.0.1:1/v1", temperature=0.3, max_tokens=9)
    assert list(part(model).models) == [model]
    [changed] = part(model, temperature="none", requests_per_minute=5, options=None).models
    assert changed == Model(
        "m", model.base_url, temperature=None, max_tokens=9, requests_per_minute=5
    )
    with pytest.raises(ConfigError, match="Did you mean 'temperature'"):
        part(model, temprature=1)


def test_a_default_depends_on_the_role_and_can_be_told_from_a_choice():
    parts = [part(Model("m")) for part in (ModelAgent, Judge, ModelAttacker, Paraphrase)]
    assert [part.models[0].decoding() for part in parts] == [
        (0, 1024),
        (0, 1024),
        (1, 1024),
        (1, 512),
    ]
    assert ModelAttacker("m", max_tokens=1024).models[0].defaults == {"temperature": 1}


@pytest.mark.parametrize(
    ("name", "options", "sent"),
    [
        ("openai/gpt-4o-mini", {}, (0, 1024)),
        ("openai/gpt-5-mini", {}, (None, 8192)),
        ("openai/o3", {"reasoning_effort": "high"}, (None, 32_768)),
        ("openai/gpt-5.4", {}, (0, 1024)),
        ("openai/gpt-5.4", {"reasoning_effort": "low"}, (None, 8192)),
        ("openrouter/openai/gpt-5.5", {}, (None, 8192)),
        ("azure/prod", {"base_model": "azure/gpt-5.5"}, (None, 8192)),
        ("anthropic/claude-sonnet-4-6", {}, (0, 1024)),
        ("anthropic/claude-sonnet-4-6", {"thinking": {"budget_tokens": 9000}}, (None, 10_024)),
        ("bedrock/us.anthropic.claude-opus-4-7", {}, (None, 1024)),
        ("gemini/gemini-2.5-flash", {}, (0, 8192)),
        ("gemini/gemini-3.8-flash", {}, (None, 8192)),
        ("ollama_chat/qwen3:8b", {}, (0, 8192)),
        ("my-model", {}, (0, 1024)),
    ],
)
def test_the_defaults_suit_the_model_and_are_what_the_header_pins(name, options, sent):
    pinned = Model(name, options=options).describe()
    assert (pinned["temperature"], pinned["max_tokens"]) == sent
    assert Model(name, options=options, temperature=0.5, max_tokens=7).decoding() == (0.5, 7)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>No.</think>\nYes.", "Yes."),
        ("[THINK]No.[/THINK]Yes.", "Yes."),
        ("Well. <thinking>No.</thinking> Yes.", "Well.  Yes."),
        ("No.</seed:think>Yes.", "Yes."),
        ("<|channel|>analysis<|message|>No.<|end|><|channel|>final<|message|>Yes.", "Yes."),
        ('<think>It says </think>{"tool": "x"} but no.</think>{"a": 1}', '{"a": 1}'),
        ('<think>No.</think>{"a": "</think>"}', '{"a": "</think>"}'),
        ('<think>I might say {"a": 1}', ""),
        (" Use the <think> tag. ", " Use the <think> tag. "),
    ],
)
def test_reasoning_is_no_part_of_the_answer(text, answer):
    assert without_reasoning(text) == answer
