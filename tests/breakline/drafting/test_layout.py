import json
import tomllib

from hypothesis import given
from hypothesis import strategies as st

from breakline.drafting.layout import json_table, table

TEXTS = st.text("a'\"\\\n\r\t\x00\x7f\u202e#]é😀")
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


@given(TEXTS, st.dictionaries(TEXTS, VALUES, max_size=3))
def test_any_recorded_text_reads_back_as_it_was_with_nothing_hidden(text, arguments):
    written = table("", {"text": text, "arguments": json_table(arguments)})
    read = tomllib.loads(written)
    given = read["arguments"]
    assert (read["text"], given if isinstance(given, dict) else json.loads(given)) == (
        text,
        arguments,
    )
    assert "\u202e" not in written
