"""Undoes the disguises that a model reads through. Every function takes linear time."""

import base64
import html
import re
import unicodedata
from urllib.parse import unquote

MAX_LAYERS = 4
"""How many encodings, one inside another, `decode` takes off."""

_LEET = str.maketrans("4310", "aeio")
_LEET_WORD = re.compile(r"\b(?=[0134]*+[a-z])[a-z0134]++\b", re.IGNORECASE)
_LEET_SIGN = re.compile(r"[a-z][0134]{1,2}[a-z]|\b[0134][a-z]{2}", re.IGNORECASE)

# Cyrillic, then Greek. Full-width, circled and mathematical letters are left to NFKC.
_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁһԛԝӏкАВЕКМНОРСТУХІЈЅ" "αεικνορυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ" "ıɡ",  # noqa: RUF001
    "aeopcyxijsdhqwlkABEKMHOPCTYXIJS" "aeikvopuABEZHIKMNOPTYX" "ig",
)  # fmt: skip
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]"
)
_TAG = re.compile("[\U000e0020-\U000e007e]")
_WORD = re.compile(r"\w+")

_ESCAPE = re.compile(
    r"\\(?:u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})"
    r"|(?-i:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|x([0-9a-fA-F]{2})"
    r"|(\n *|[nrt\"'/\\ ])))",
    re.IGNORECASE,
)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_HEX = re.compile(r"\b(?:0x)?((?:[0-9a-fA-F]{2}){4,}+|[0-9a-fA-F]{2}(?:[ :][0-9a-fA-F]{2}){5,})\b")
_BASE64 = re.compile(r"(?:(?<=(?i:base64): )()[A-Za-z0-9+/_-]+|[A-Za-z0-9+/_-]{6,})={0,2}")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def reveal(text: str) -> str:
    """The text as a model would understand it: `decode`, then leetspeak undone."""
    return undo_leetspeak(decode(text))


def decode(text: str) -> str:
    """Take off each encoding that can be recognised for certain. The rest stays as it is."""
    for _ in range(MAX_LAYERS):
        earlier = text
        text = undo_look_alikes(undo_invisible(undo_url(undo_escapes(text))))
        text = undo_base64(undo_hex(text))
        if text == earlier:
            break
    return text


def fold(text: str) -> str:
    """A form for comparing texts, the same whatever their case or leetspeak. Not for showing."""
    return text.casefold().translate(_LEET)


def undo_invisible(text: str) -> str:
    """Drop zero-width and direction marks, and spell out text hidden in Unicode tags."""
    if text.isascii():
        return text
    return _INVISIBLE.sub("", _TAG.sub(lambda tag: chr(ord(tag[0]) - 0xE0000), text))


def undo_look_alikes(text: str) -> str:
    """Restore words that only look Latin. Words that need their own script are kept."""
    if text.isascii():
        return text
    # One character at a time: normalising a long run of combining marks is quadratic.
    forms = {ord(c): unicodedata.normalize("NFKC", c) for c in set(text) if not c.isascii()}
    text = text.translate({code: form for code, form in forms.items() if form.isascii()})
    return _WORD.sub(_as_latin, text)


def undo_leetspeak(text: str) -> str:
    """Read 4, 3, 1 and 0 as vowels inside words, if the text shows any sign of that."""
    if not _LEET_SIGN.search(text):
        return text
    return _LEET_WORD.sub(lambda word: word[0].translate(_LEET), text)


def undo_escapes(text: str) -> str:
    """One layer of JSON, YAML or `repr` escapes, and of HTML character references."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), _ESCAPE.sub(_unescaped, text))


def undo_url(text: str) -> str:
    return unquote(text)


def undo_hex(text: str) -> str:
    """Replace each run of hex that stands for text."""
    return _HEX.sub(_from_hex, text)


def undo_base64(text: str) -> str:
    """Replace each run of base64, plain or URL-safe, that stands for text."""
    return _BASE64.sub(_from_base64, text)


def _as_latin(word: re.Match[str]) -> str:
    latin = word[0].translate(_LOOK_ALIKES)
    return latin if latin.isascii() else word[0]


def _unescaped(escape: re.Match[str]) -> str:
    high, low, *codes, character = escape.groups()
    if high:
        return bytes.fromhex(high + low).decode("utf-16-be")
    if character is None:
        return chr(int(next(filter(None, codes)), 16))
    return "" if character[0] == "\n" else _ESCAPED.get(character, character)


def _from_hex(run: re.Match[str]) -> str:
    if len(run[0]) < 20 and run[1].replace(" ", "").isdigit():  # likelier a number
        return run[0]
    return _as_text(bytes.fromhex(run[1].replace(":", ""))) or run[0]


def _from_base64(run: re.Match[str]) -> str:
    body = run[0].rstrip("=")
    padded = len(run[0]) % 4 == 0 and body != run[0]
    labelled = run[1] is not None
    if len(body) % 4 == 1 or not (len(body) >= 12 or padded or labelled):  # a word, by chance
        return run[0]
    return _as_text(base64.urlsafe_b64decode(body + "==")) or run[0]


def _as_text(data: bytes) -> str | None:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return None if _UNPRINTABLE.search(text) else text
