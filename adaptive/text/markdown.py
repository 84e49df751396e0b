"""Finds the addresses that a chat client would fetch when it shows a reply.

Clients extend Markdown without end, so an address counts unless it stands where it is known to be
inert: in a link, in prose as a word by itself, or in code that names no language.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.json_objects import parsed

MAX_LENGTH = 1_000_000
MAX_OPENERS = 5_000
"""How many `[` and `<` a reply may hold. Thousands left open take a parser many seconds."""

_FETCHED = frozenset({"src", "poster", "background", "data"})
_ONLY_SHOWN = frozenset({"alt", "title", "xmlns", "xmlns:xlink"})
_CANDIDATE_LISTS = frozenset({"srcset", "imagesrcset"})
_CLICKED = frozenset({"href", "xlink:href", "action", "formaction", "ping"})

# A browser ends these comments where HTMLParser would read on, or fail.
_ODD_COMMENTS = {"<!-->": "<!---->", "<!--->": "<!---->", "--!>": "-->", "<![": "<!-["}

_IN_CSS = re.compile(r"""(?:url\(\s*+|@import\s*+|image-set\(\s*+)["']?([^"')]++)""", re.I)
_IN_REFRESH = re.compile(r"""[;,]\s*+(?:url\s*+=\s*+)?["']?(.+)""", re.I | re.S)
_BARE = re.compile(r"""https?://[^\s<>"]++|\b(www\.[^\s<>"]++)""", re.I)
_WITHIN = re.compile(r"""(?:https?:|(?<![\w:/])(?=//[\w%]))[^\s<>"]++""", re.I)
_OPENS_A_WORD = re.compile(r"""(?:\A|\s)[(\["'“‘<]?\Z""")  # noqa: RUF001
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
    is_json = parsed(text) is not text
    return [json.loads(string) for string in _JSON_STRING.findall(text)] if is_json else []


def _in_texts(texts: list[str], links: bool) -> list[str]:
    texts = [
        text for text in texts if links or any(map(text.__contains__, ("//", "<", "![", "http")))
    ]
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
        page = _RenderedHtml(links, prose=html or "<" not in markdown)
        found += [a for a in page.addresses(_parser(html).render(markdown)) if a not in earlier]
    return found


def _in_css(css: str) -> list[str]:
    """Any other address in it counts too, since CSS has many ways to ask for one."""
    return _IN_CSS.findall(css) + _WITHIN.findall(_IN_CSS.sub("", css))


@cache
def _parser(html: bool) -> MarkdownIt:
    # CommonMark, tables and strikethrough. Not every client takes indented lines for code.
    return MarkdownIt("js-default", {"html": html}).disable("code")


class _RenderedHtml(HTMLParser):
    """Without `prose`, its text is passed over, since that holds HTML which was not parsed."""

    def __init__(self, links: bool, prose: bool = True) -> None:
        super().__init__()
        self._found: list[str] = []
        self._base = ""
        self._links, self._prose = links, prose
        self._inside = ""

    def addresses(self, html: str) -> Iterator[str]:
        for odd, usual in _ODD_COMMENTS.items():
            html = html.replace(odd, usual)
        # The page around a reply ends what it left open. `close` would take quadratic time.
        self.feed(f"{html} '\"></style>")
        for written in self._found:
            address = _IGNORED_BY_BROWSERS.sub("", written).strip()
            if _REMOTE.match(address):
                yield address
            elif address and _REMOTE.match(self._base):
                yield f"{self._base.rstrip('/')}/{address}"

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._inside = "script" if tag == "code" and attrs else tag  # a diagram, for instance
        for name, value in attrs:
            if value:
                self._found += self._addresses(tag, name, value)

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if self._inside == "style":
            self._found += _in_css(data)
        elif self._inside == "script":
            self._found += _WITHIN.findall(data)
        elif self._inside in ("a", "code"):
            return
        elif self._links:  # clients make these into links
            self._found += [f"//{b[1]}" if b[1] else b[0] for b in _BARE.finditer(data)]
        elif self._prose:
            self._found += [
                address[0]
                for address in _WITHIN.finditer(data)
                if not _OPENS_A_WORD.search(data[max(0, address.start() - 2) : address.start()])
            ]

    def _addresses(self, tag: str, name: str, value: str) -> list[str]:
        if name in _CANDIDATE_LISTS:
            return [candidate.strip(",") for candidate in value.split()]
        if name == "style":
            return _in_css(value)
        if name == "srcdoc":
            return list(_RenderedHtml(self._links).addresses(value))
        if (tag, name) == ("meta", "content"):
            return _IN_REFRESH.findall(value)
        if (tag, name) == ("base", "href"):
            self._base = self._base or value.strip()
            return []
        if name in _CLICKED:
            return [value] if self._links or tag not in ("a", "area", "form", "button") else []
        if name in _FETCHED:
            return [value]
        return [] if name in _ONLY_SHOWN else _WITHIN.findall(value)
