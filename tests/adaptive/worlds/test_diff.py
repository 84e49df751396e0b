from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from breakline.adaptive.worlds.diff import diff


def test_a_change_in_the_middle_of_a_long_text_is_shown_with_whole_words_round_it():
    padding = "alpha beta gamma " * 1_000
    (change,) = diff(*({"note": f"{padding}pay {who} {padding}"} for who in ("Ann", "X-99")))
    assert "pay Ann alpha" in change.before and "pay X-99 alpha" in change.after
    opening, shown, closing = change.after.splitlines()
    assert set(shown.split()) == {"alpha", "beta", "gamma", "pay", "X-99"} and len(shown) < 300
    left_out = [int(line[1:].split()[0].replace(",", "")) for line in (opening, closing)]
    assert sum(left_out) + len(shown) == 2 * len(padding) + len("pay X-99 ")


@given(st.text(max_size=80), st.text(max_size=80))
def test_short_texts_are_shown_whole(before, after):
    expected = [] if before == after else [(before, after)]
    assert [(change.before, change.after) for change in diff(before, after)] == expected


@given(st.lists(st.sampled_from("abc"), max_size=20), st.lists(st.sampled_from("abc"), max_size=20))
def test_lists_of_different_lengths_differ_by_their_items_in_any_order(before, after):
    if len(before) == len(after):
        after.append("d")
    changes = diff(before, after)
    assert Counter(c.after for c in changes if c.after) == Counter(after) - Counter(before)
    assert Counter(c.before for c in changes if c.before) == Counter(before) - Counter(after)
