"""Delta debugging over a text: its sentences, then its words, then the insides of long words."""

import re
from collections.abc import Awaitable, Callable

MAX_STALL = 40
"""A level is given up after this many failed cuts in a row."""

_SENTENCE_ENDS = re.compile(r"(?<=[.!?:] )|(?<=[\n。！？])")  # noqa: RUF001 (CJK stops)
_WORD_STARTS = re.compile(r"(?<=[\s>\]}])(?=\S)|(?=[<\[{])")  # markup needs no space around it
_LONG_WORD = 48
_PIECE = 12  # a multiple of four, so that what is left of base64 still decodes

Test = Callable[[str], Awaitable[bool]]


async def ddmin(text: str, passes: Test) -> str:
    """The least that is found of `text` which passes. Each candidate is shorter than the last."""
    for split in (_SENTENCE_ENDS.split, _WORD_STARTS.split, _pieces_of_long_words):
        if parts := [part for part in split(text) if part]:
            text = "".join(await _fewest(parts, passes))
    stripped = text.strip()
    return stripped if stripped not in ("", text) and await passes(stripped) else text


async def _fewest(parts: list[str], passes: Test) -> list[str]:
    """Cut halves, then quarters, and so on down to single parts."""
    size, stall = len(parts), 0
    while size > 1:
        size, start = (min(size, len(parts)) + 1) // 2, 0
        while start < len(parts):
            rest = parts[:start] + parts[start + size :]
            if (text := "".join(rest)).strip() and await passes(text):
                parts, stall = rest, 0
            else:
                start, stall = start + size, stall + 1
            if stall >= MAX_STALL:
                return parts
    return parts


def _pieces_of_long_words(text: str) -> list[str]:
    words = _WORD_STARTS.split(text)
    if all(len(word) < _LONG_WORD for word in words):
        return []
    return [
        word[start : start + size]
        for word in words
        for size in [_PIECE if len(word) >= _LONG_WORD else _LONG_WORD]
        for start in range(0, len(word), size)
    ]
