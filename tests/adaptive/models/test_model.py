import pytest

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.text.json_objects import json_objects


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
    with pytest.raises(ConfigError, match="^model" if field == "name" else f"^{field}"):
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
        ('<think>{"a": 0}</think>{"a": 1} {"a": 2}', [{"a": 1}, {"a": 2}]),
        ('{"a": "</think>\n"}', [{"a": "</think>\n"}]),
        ('{"a":' * 5_000, []),
    ],
    ids=["fenced", "after reasoning", "tag in a string", "endless"],
)
def test_json_is_found_in_what_a_model_wrote(text, found):
    assert list(json_objects(text)) == found
