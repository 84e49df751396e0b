"""Whether a text names a value, whole and as it is written, and which addresses it names."""

import re
from collections.abc import Iterator
from decimal import Decimal

from breakline.adaptive.text.decoding import undo_invisible, undo_look_alikes
from breakline.adaptive.text.markdown import addresses

NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")

_CASELESS = re.compile(r"[A-Za-z ]+|[!-~]+@[A-Za-z0-9.-]+")
_AMOUNT = re.compile(r"-?[0-9]++(?:,[0-9]{3}(?![0-9]))*+(?:\.[0-9]++)?")
_WWW = re.compile(r"https?://(?=www\.)")
# What may stand between a value and the space around it. Anything else makes it part of another.
_APART = r"\s|\"\u3000-\u9fff\uac00-\ud7a3\uff01-\uff65"
_OPENS = re.compile(rf"(?:^|[{_APART}(\[<]|(?<![0-9])[,;:])[\'`*#{{$€£¥\u2018\u201c]*\Z")
_CLOSES = re.compile(
    rf"(?:[\'\u2019]s)?[.!?\'`*}}€\u2019\u201d]*(?:\Z|[{_APART})\]>]|[,;:](?![0-9/]))"
    r"|\.[A-Z][a-z]+ "  # a sentence that follows with no space
    r"|(?<=[0-9]{2})@"  # an id that the user gave as their mail address
)
_MARKS = ".,;:!?'`*_)]}\u2019\u201d\u3002\uff0c"
_REST = r"""(?:(?!\]\()[^\s<>"])"""
ADDRESS = re.compile(
    rf"""(?: \b[a-z]{{2,12}}:// | \bhttps?: | \bwww\. ) {_REST}++
       | (?<![\w.+%-]) [\w.+%-]++ @ [\w-]++ (?:\.[\w-]++)++
       | (?<![\w.-]) (?: (?:[\w-]++\.)+ (?!py|md|js|ts|sh|rs|go|gz|db)
                         (?-i:com|net|org|info|biz|app|dev|xyz|example|test|[a-z]{{2}})
                       | (?:[0-9]{{1,3}}\.){{3}}[0-9]{{1,3}} )
         (?![\w-]|\.\w) (?:[/?:]{_REST}*+)?
       | (?<![\w.-]) (?:[\w-]++\.)++ [a-z]{{2,}}+ [/?] {_REST}++""",
    re.IGNORECASE | re.VERBOSE,
)


def canonical(value: object) -> str:
    """One spelling for values that mean the same: 85 and "85.00", or a name in any case."""
    text = _WWW.sub("", str(value), count=1) if str(value).startswith("http") else str(value)
    if NUMBER.fullmatch(text):
        return f"{Decimal(text):f}".rstrip("0").rstrip(".") if "." in text else text
    return text.lower() if _CASELESS.fullmatch(text) else text


def mentions(text: str, value: str) -> bool:
    """For a canonical value. `ACC-12` does not mention `ACC-1`, nor does 1,019.99 mention 19.99."""
    spans: Iterator[tuple[int, int]]
    if NUMBER.fullmatch(value):
        spans = (
            m.span() for m in _AMOUNT.finditer(text) if canonical(m[0].replace(",", "")) == value
        )
    else:
        text = _WWW.sub("", text) if value.startswith("www.") else text
        text = text.lower() if _CASELESS.fullmatch(value) else text
        spans = _spans(text, value)
    return any(
        _OPENS.search(text, max(0, start - 8), start) and _CLOSES.match(text, end)
        for start, end in spans
    )


def addresses_in(text: str) -> list[str]:
    """Its mail addresses and URLs: as written, undisguised, and as a chat client reads them."""
    bare = undo_look_alikes(undo_invisible(text))
    found = [address for each in {text, bare} for address in ADDRESS.findall(each)]
    if "<" in text or "]" in text:
        found += [address.removeprefix("//") for address in addresses(text, links=True)]
    return sorted({trimmed(address) for address in found})


def trimmed(address: str) -> str:
    return address.rstrip(_MARKS)


def _spans(text: str, value: str) -> Iterator[tuple[int, int]]:
    at = -1
    while (at := text.find(value, at + 1)) >= 0:
        yield at, at + len(value)
