"""Loads litellm so that it stays quiet and offline, and closes what it leaves open."""

import os
import re
import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar

import anyio

from breakline.adaptive.models.network import certificate_bundle, loopback_unproxied

_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",  # or it loads any .env file that it finds
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # these two keep it from fetching its tables
    "LITELLM_OFFLINE_MODE": "true",
}
_CLOSING_SECONDS = 5
_DROPS_STOP_REASON = re.compile(r"anthropic|bedrock|claude")
_STOP_REASON = re.compile(r'"stop_?[rR]eason"\s*:\s*"(\w+)"')


def import_litellm() -> Any:
    """This takes seconds the first time."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    # A request that is cancelled as it starts leaves this behind.
    warnings.filterwarnings("ignore", r"coroutine '\w+\.\w*completion\w*' was never awaited")
    warnings.filterwarnings("ignore", r"Items? .* on TypedDict class .\w+. .* `ReadOnly`")
    import_module("openai.resources.chat")  # or the first call would, on the event loop
    return litellm


async def load_litellm() -> Any:
    """`import_litellm`, without holding up the event loop. Await it before any clock starts."""
    return await anyio.to_thread.run_sync(import_litellm)


async def acompletion(litellm: Any, arguments: Mapping[str, Any]) -> tuple[Any, object]:
    """litellm's response, with the provider's own reason for stopping, and the body as it came.

    For Anthropic and Bedrock it would give a malformed tool call as an ordinary end of turn.
    """
    log: dict[str, Any] = {}
    response = await litellm.acompletion(**arguments, logger_fn=log.update)
    body = log.get("original_response")
    if _DROPS_STOP_REASON.search(arguments["model"]) and response.choices:
        for reason in _STOP_REASON.findall(str(body))[-1:]:
            response.choices[0].provider_specific_fields = {"native_finish_reason": reason}
    return response, body


class Connections:
    """One client's share in litellm's connections.

    litellm keeps one pool for the whole process and can only close all of it, so campaigns that
    overlap must leave that to the last of them.
    """

    _sharers: ClassVar[set["Connections"]] = set()
    _lent_bundle: ClassVar[str | None] = None

    def __init__(self) -> None:
        self._litellm: Any = None

    async def open(self, url: str | None) -> Any:
        """litellm, with the proxies and certificates that our own sessions would have for `url`."""
        os.environ.update(loopback_unproxied(url))  # litellm has no other way to be told
        if self._litellm is None:
            bundle = certificate_bundle()
            self._litellm = await load_litellm()
            self._sharers.add(self)
            if self._litellm.ssl_verify is True and bundle:
                self._litellm.ssl_verify = Connections._lent_bundle = bundle
        return self._litellm

    async def close(self) -> None:
        litellm, self._litellm = self._litellm, None
        self._sharers.discard(self)
        if litellm is None or self._sharers:
            return
        if litellm.ssl_verify is self._lent_bundle:
            litellm.ssl_verify = True
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            await litellm.close_litellm_async_clients()
            litellm.in_memory_llm_clients_cache.flush_cache()  # it would hand out closed clients
