"""The proxy and the certificates of every HTTP client that breakline makes."""

import ipaddress
import os
import ssl
import urllib.request
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from breakline.adaptive.errors import Halt

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_SECONDS = 10
UNTRUSTED = (
    "If a company proxy or a private authority signed it, "
    "set SSL_CERT_FILE to a PEM bundle that holds that authority's certificate."
)

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def open_session(url: str) -> "ClientSession":
    """An aiohttp session for requests to `url`."""
    import aiohttp

    secure = url.lower().startswith("https:")
    return aiohttp.ClientSession(
        # No limit, since the caller's concurrency is one.
        connector=aiohttp.TCPConnector(limit=0, ssl=_trusting() if secure else True),
        cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry one query into the next
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        proxy=proxy_for(url),
    )


def proxy_for(url: str) -> str | None:
    """What the environment's proxy variables say, except that loopback is never proxied."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if _is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def loopback_unproxied(url: str | None = None) -> dict[str, str]:
    """The variables that keep loopback, and `url` if it is there, from a client's proxy.

    They are for clients that we do not make: litellm's, and those of a child process.
    """
    proxies = urllib.request.getproxies_environment()
    if not proxies.keys() & {"http", "https", "all"} or (listed := proxies.get("no", "")) == "*":
        return {}
    own = filter(_is_loopback, [urlsplit(url or "").hostname or ""])
    hosts = dict.fromkeys(filter(None, [*listed.split(","), *_LOOPBACK, *own]))
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(hosts))


def certificate_bundle() -> str | None:
    """The file of trusted authorities: the one that the user names, or else the system's."""
    for variable in _BUNDLE_VARIABLES:
        if path := os.environ.get(variable):
            if not Path(path).is_file():
                raise Halt(
                    "refused", f"{variable} is {path!r}; expected a file of PEM certificates."
                )
            return path
    return ssl.get_default_verify_paths().cafile


def _trusting() -> ssl.SSLContext:
    bundle, context = certificate_bundle(), ssl.create_default_context()
    try:
        if bundle:
            context.load_verify_locations(bundle)
    except OSError as error:
        raise Halt("refused", f"{bundle} is not a file of PEM certificates: {error}") from None
    return context


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
