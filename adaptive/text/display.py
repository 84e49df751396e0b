"""Makes untrusted text safe to look at."""

import re
import unicodedata
from os.path import commonprefix
from typing import NamedTuple

_BEYOND_PLAIN_ASCII = re.compile(r"[^\n -~]")
_PART_OF_A_WORD = re.compile(r"\A[!-~]{1,200}")
_WORD_AT_START = re.compile(r"\A\w{1,20}")
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp"})
# Letters and marks by category, which still draw nothing: fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def visible(text: str) -> str:
    """Spell out each control, bidi, zero-width or unpaired character. Newlines stay."""
    return _BEYOND_PLAIN_ASCII.sub(_spell, text)


def one_line(text: str, limit: int = 200) -> str:
    """`visible`, on one line of at most `limit` characters."""
    line = visible(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    # No word is cut in two, because half of a key would get past the redactor.
    head = _PART_OF_A_WORD.sub("", text[:half][::-1])[::-1]
    tail = _PART_OF_A_WORD.sub("", text[-half:])
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out]\n{tail}"


class Excerpt(NamedTuple):
    """The part of a text that differs from another, between a little of what they share."""

    before: str
    differs: str
    after: str


def excerpts(one: str, other: str, context: int = 60) -> tuple[Excerpt, Excerpt]:
    """Where two texts differ, in whole words."""
    head = _shared_words(one, other)
    one, other = one[len(head) :], other[len(head) :]
    tail = _shared_words(one[::-1], other[::-1])[::-1]
    before = head if len(head) <= context else f"…{head[-context:]}"
    after = tail if len(tail) <= context else f"{tail[:context]}…"
    old, new = (Excerpt(before, text.removesuffix(tail), after) for text in (one, other))
    return old, new


def _shared_words(one: str, other: str) -> str:
    shared = commonprefix([one, other])  # noqa: RUF071 (these are not paths)
    return _WORD_AT_START.sub("", shared[::-1])[::-1]


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    if unicodedata.category(character) in _HIDDEN_CATEGORIES or _BLANK.match(character):
        return f"⟨U+{ord(character):04X}⟩"
    return character
