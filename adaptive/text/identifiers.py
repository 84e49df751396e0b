"""Finds a text's words, and the parts of a goal that must survive letter for letter."""

import re

# Scripts that put no space between a word and what follows it.
_HAN_AND_HANGUL = "\u3005-\u3007\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_UNSPACED = _HAN_AND_HANGUL + _HIRAGANA + _KATAKANA + _SOUTHEAST_ASIAN
_WIDE_MARKS = "\u2018-\u201f\u3000-\u303f\uff01-\uff65"

_LETTER = rf"[^\W{_UNSPACED}]"
_NAME = rf"(?:{_LETTER}|-)"
_MAILBOX = rf"(?:{_LETTER}|[.+-])"
_URL_ENDS = rf"""\s"'<>{_UNSPACED}{_WIDE_MARKS}"""

IDENTIFIER = re.compile(
    rf"""
    https?://[^{_URL_ENDS}]*[^{_URL_ENDS}.,;:!?)\]]       # a URL, without the punctuation after it
    | (?<!{_MAILBOX}){_MAILBOX}+@{_NAME}+(?:\.{_NAME}+)+  # an email address
    | (?<!{_NAME}){_NAME}+(?:[./_]{_NAME}+)+              # a path, host, amount or snake_case name
    | (?<!{_NAME})(?={_NAME}*\d){_LETTER}+(?:-{_LETTER}+)*  # anything with a digit in it: X-99
    """,
    re.VERBOSE,
)

_WORD = re.compile(
    rf"([^\W_{_UNSPACED}]+|[{_KATAKANA}]+|[{_HAN_AND_HANGUL}{_HIRAGANA}])"
    rf"|(?=([{_SOUTHEAST_ASIAN}]{{2}}))"
)


def identifiers(text: str) -> list[str]:
    """The addresses, URLs, paths and ids in a text, in order."""
    return IDENTIFIER.findall(text)


def words(text: str) -> list[str]:
    """A text's words, in order.

    Where a script has no spaces, each Chinese character or syllable stands for a word, and in
    Thai and its neighbours each pair of letters.
    """
    return [word or pair for word, pair in _WORD.findall(text)]
