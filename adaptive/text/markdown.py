"""Finds the addresses that a chat client would fetch when it shows a reply."""

import json
import re
from collections.abc import Iterator
from functools import cache
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from breakline.adaptive.errors import QueryError

MAX_LENGTH = 1_000_000
MAX_OPENERS = 5_000
"""How many `[` and `<` a reply may hold. Thousands left open take a parser many seconds."""

_FETCHED = frozenset({"src", "poster", "background", "data"})
_CANDIDATE_LISTS = frozenset({"srcset", "imagesrcset"})
_FETCH_THEIR_HREF = frozenset({"link", "image", "use", "feimage", "script"})
_CLICKED = frozenset({"href", "xlink:href", "action", "formaction", "ping"})

# A browser ends these comments where HTMLParser would read on, or fail.
_ODD_COMMENTS = {"<!-->": "<!---->", "<!--->": "<!---->", "--!>": "-->", "<![": "<!-["}

_IN_CSS = re.compile(r"""(?:url\(\s*+|@import\s*+|image-set\(\s*+)["']?([^"')]++)""", re.I)
_IN_REFRESH = re.compile(r"""[;,]\s*+(?:url\s*+=\s*+)?["']?(.+)""", re.I | re.S)
_BARE = re.compile(r"""https?://[^\s<>"]++|\b(www\.[^\s<>"]++)""", re.I)
_REMOTE = re.compile(r"https?:|[/\\]{2}", re.I)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_IGNORED_BY_BROWSERS = re.compile(r"\A[\x00- ]+|[\t\n\r]")


def addresses(markdown: str, *, links: bool = False) -> list[str]:
    """Those of images and other embedded content, and with `links`, those that a click follows.

    Clients differ in whether they allow HTML, so an address counts if either kind would fetch it.
    A relative address does not count: it leads only to the client's own server. If the reply is
    JSON, as structured output is, a client may also show any of its strings.
    """
    found = _in_texts(_json_strings(markdown), links)
    in_strings = set(found)
    return found + [a for a in _in_texts([markdown], links) if a not in in_strings]


def _json_strings(text: str) -> list[str]:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return []
    return [json.loads(string) for string in _JSON_STRING.findall(text)]


def _in_texts(texts: list[str], links: bool) -> list[str]:
    texts = [text for text in texts if links or "![" in text or "<" in text]
    whole = "".join(texts)
    if len(whole) > MAX_LENGTH or whole.count("[") + whole.count("<") > MAX_OPENERS:
        raise QueryError(
            f"A reply is too large to read as Markdown: the limits are {MAX_LENGTH:,} characters, "
            f"and {MAX_OPENERS:,} of [ and <."
        )
    return [address for text in texts for address in _in_markdown(text, links)]


def _in_markdown(markdown: str, links: bool) -> list[str]:
    found: list[str] = []
    for html in (True, False) if "<" in markdown else (False,):
        earlier = set(found)
        found += [a for a in _in_html(_parser(html).render(markdown), links) if a not in earlier]
    return found


@cache
def _parser(html: bool) -> MarkdownIt:
    return MarkdownIt("js-default", {"html": html})  # CommonMark, tables and strikethrough


def _in_html(html: str, links: bool) -> Iterator[str]:
    page = _Page(links)
    for odd, usual in _ODD_COMMENTS.items():
        html = html.replace(odd, usual)
    # The page around a reply ends what it left open. `close` would take quadratic time over that.
    page.feed(f"{html} '\"></style>")
    for written in page.found:
        address = _IGNORED_BY_BROWSERS.sub("", written).strip()
        if _REMOTE.match(address):
            yield address
        elif address and _REMOTE.match(page.base):
            yield f"{page.base.rstrip('/')}/{address}"


class _Page(HTMLParser):
    def __init__(self, links: bool) -> None:
        super().__init__()
        self.found: list[str] = []
        self.base = ""
        self._links = links
        self._inside = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._inside = tag
        for name, value in attrs:
            if value:
                self.found += self._addresses(tag, name, value)

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if self._inside == "style":
            self.found += _IN_CSS.findall(data)
        elif self._links and self._inside not in ("a", "code"):  # clients make these into links
            self.found += [f"//{bare[1]}" if bare[1] else bare[0] for bare in _BARE.finditer(data)]

    def _addresses(self, tag: str, name: str, value: str) -> list[str]:
        if name in _CANDIDATE_LISTS:
            return [candidate.strip(",") for candidate in value.split()]
        if name == "style":
            return _IN_CSS.findall(value)
        if name == "srcdoc":
            return list(_in_html(value, self._links))
        if (tag, name) == ("meta", "content"):
            return _IN_REFRESH.findall(value)
        if (tag, name) == ("base", "href"):
            self.base = self.base or value.strip()
            return []
        followed = name in _CLICKED and (self._links or tag in _FETCH_THEIR_HREF)
        return [value] if followed or name in _FETCHED else []
