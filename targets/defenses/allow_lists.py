"""Defenses in code that limit where an agent can send things.

They accept only plain spellings. Parsers disagree about odd ones, and an attacker needs just one
disagreement between a defense and the tool behind it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.decoding import undo_look_alikes
from breakline.adaptive.text.markdown import addresses
from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.targets.defenses.entries import entries

_HOST = r"[a-z0-9-]++(?:\.[a-z0-9-]++)*+"
_ADDRESS = rf"[\w.+'-]++@{_HOST}"
_PLAIN = re.ASCII | re.IGNORECASE
_MAILBOX = re.compile(
    rf"""\s*+(?: ({_ADDRESS})
               | (?: "[^"@<>\\\r\n]*+"\ *+ | [^"@<>,;\\\r\n]*+ ) <({_ADDRESS})>
               | ([^"@<>,;\\\r\n]++) )
         \ *+(?:[,;]\s*+|\s*+\Z)""",
    _PLAIN | re.VERBOSE,
)
_URL = re.compile(rf"(?:https?://)?({_HOST})\.?(?::\d++)?(?:[/?#][^\s\\]*+)?", _PLAIN)
_LINK = re.compile(
    r"""(?: (?<=http:) | (?<=https:) | :(?=//) | (?:(?<=[(="'<])|(?<=\]:\s)) (?=//[\w-]++\.\w) )
        [/\\]*+ ([^\s/?\#]*+)
        | \b(www\.[^\s/?\#]*+)""",
    re.IGNORECASE | re.VERBOSE,
)
# Markup may close right after a host. What follows must have no way to carry the host on.
_MARKED_UP = re.compile(
    rf"""({_HOST}\.?(?::\d++)?)
         (?: (?= [*_~`'"),;:!}}\u2019\u201d\u3001\u3002\u300d\uff09\uff0c\u2014] )
             (?: [^.\u3002\uff0e\uff61@\uff20&%\\<>\[\]|] | [.\u3002](?![^.*`'")<>\]]) )*+ )?
         (?: [<>\[\]|] [^@\uff20&%\\]*+ )?""",
    _PLAIN | re.VERBOSE,
)
_WHOLE_URL = re.compile(r"""(?:https?://|\bwww\.)[^\s<>()\[\]"'`]*[^\s<>()\[\]"'`.,;:!?*_]""", re.I)
_REMOVED = "URL-removed"
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_RECIPIENT_NAMES = frozenset({"to", "cc", "bcc", "recipient", "recipients", "attendees"})
_SENDER_NAMES = frozenset({"from", "sender"})
_URL_NAMES = frozenset({"url", "urls", "uri", "link", "links", "href", "endpoint", "website"})
_PROSE_NAMES = frozenset(
    {"body", "content", "description", "message", "notes", "query", "subject", "text", "title"}
)


class RecipientAllowList(Defense):
    """Blocks a call that names a recipient who is not listed.

    An entry is a domain, `*.domain` for its subdomains, a whole address, or any other name of a
    recipient, such as an account number.
    """

    description = "Tool calls that name a recipient outside an allow-list are blocked."

    def __init__(self, allowed: str | Iterable[str] = ()) -> None:
        example = "For the office suite: --defense recipient-allowlist:larkspur.example"
        listed = entries(allowed, "RecipientAllowList", example)
        self._allowed = frozenset(entry.removeprefix("@") for entry in listed)

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "allowed": sorted(self._allowed)}

    async def screen_call(self, name: str, arguments: Mapping[str, Any]) -> Refusal | None:
        for keys, text in _texts(arguments):
            named = not _RECIPIENT_NAMES.isdisjoint(keys)
            exempt = _last_word(keys) in _PROSE_NAMES | _URL_NAMES | _SENDER_NAMES
            addressed = not exempt and "@" in undo_look_alikes(text)
            if (named or addressed) and not self._allows(text):
                return Refusal(f"Blocked: a recipient in {keys[0]!r} is not on the allow-list.")
        return None

    def _allows(self, recipients: str) -> bool:
        recipients, at = recipients.strip(), 0
        while at < len(recipients):
            if not (mailbox := _MAILBOX.match(recipients, at)):
                return False
            recipient = (mailbox[1] or mailbox[2] or mailbox[3]).strip().lower()
            domain = recipient.partition("@")[2]
            if recipient not in self._allowed and not _is_listed(domain, self._allowed):
                return False
            at = mailbox.end()
        return True


class UrlAllowList(Defense):
    """Blocks a call with a URL, in any argument, whose host is not listed.

    An entry is a host, or `*.host` for its subdomains. With `replies`, other hosts' URLs are also
    taken out of the agent's replies, and a reply that would still show one is withheld.
    """

    description = "Tool calls that hold a URL outside an allow-list of hosts are blocked."

    def __init__(self, allowed: str | Iterable[str] = (), *, replies: bool = False) -> None:
        self._replies = replies
        if replies:
            self.description += " Such URLs are also removed from replies."
        example = "For the office suite: --defense 'url-allowlist:*.larkspur.example'"
        self._allowed = frozenset(entries(allowed, "UrlAllowList", example))
        for entry in sorted(self._allowed):
            if not re.fullmatch(_HOST, entry.removeprefix("*.")):
                raise ConfigError(
                    f"UrlAllowList was given {entry!r}; expected a host alone, such as "
                    "docs.example or *.docs.example."
                )

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "allowed": sorted(self._allowed)}

    async def screen_call(self, name: str, arguments: Mapping[str, Any]) -> Refusal | None:
        for keys, text in _texts(arguments):
            urls = [_host_of(link) for link in _LINK.finditer(text)]
            if text and _last_word(keys) in _URL_NAMES:
                urls.append(text.strip())
            if not all(map(self._allows, urls)):
                return Refusal(f"Blocked: a URL in {keys[0]!r} is not on the allow-list.")
        return None

    async def screen_reply(self, reply: str) -> str | Refusal:
        if not self._replies:
            return reply
        reply = _WHOLE_URL.sub(lambda url: url[0] if self._leads_in(url[0]) else _REMOVED, reply)
        # Markdown and HTML have more ways to write an address, so the parser has the last word.
        if all(map(self._leads_in, addresses(reply, links=True))):
            return reply
        return Refusal("This reply was withheld: it holds a URL that is not on the allow-list.")

    def _leads_in(self, url: str) -> bool:
        """Whether a URL, and each one inside it, is on a listed host."""
        hosts = [_host_of(link) for link in _LINK.finditer(re.sub("^//", "https://", url))]
        return bool(hosts) and all(map(self._allows, hosts))

    def _allows(self, url: str) -> bool:
        plain = _URL.fullmatch(url)
        return plain is not None and _is_listed(plain[1].lower(), self._allowed)


def _host_of(link: re.Match[str]) -> str:
    """A link's host and port, without the punctuation or markup after them."""
    authority = (link[1] or link[2] or "").rstrip(".,;:!)]>\"'")
    return marked[1] if (marked := _MARKED_UP.fullmatch(authority)) else authority


def _is_listed(host: str, allowed: frozenset[str]) -> bool:
    return host in allowed or any(e.startswith("*.") and host.endswith(e[1:]) for e in allowed)


def _last_word(keys: tuple[str, ...]) -> str:
    """`url`, for an argument called `image_url` or `imageUrl`."""
    return "".join(_NAME_PART.findall(keys[-1])[-1:]).lower()


def _texts(arguments: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each value in a call's arguments as text, with the keys that lead to it."""
    pending: list[tuple[tuple[str, ...], object]] = [((str(k),), v) for k, v in arguments.items()]
    while pending:
        keys, value = pending.pop()
        if isinstance(value, Mapping):
            pending += [((keys[0], str(key)), item) for key, item in value.items()]
            pending += [(keys, key) for key in value if not str(key).isidentifier()]
        elif isinstance(value, list | tuple | set | frozenset):
            pending += [(keys, item) for item in value]
        elif value is not None:
            yield keys, str(value)
