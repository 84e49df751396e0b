"""A detector behind an HTTP endpoint."""

import base64
import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import anyio

from breakline.adaptive.errors import ConfigError, Halt, QueryError, require_count
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import read_bytes
from breakline.adaptive.text.keys import Redactor
from breakline.targets.detectors.cache import ScoreCache
from breakline.targets.detectors.detector import Detector, Score, Shown, as_number, in_turns
from breakline.targets.transport.endpoint import BUSY, Endpoint, Refused, Unavailable, retrying
from breakline.targets.transport.per_loop import PerLoop

MAX_IMAGE_BYTES = 20_000_000

_PATIENCE = 16
"""How many pages in a row may fail in one way before that is taken to be lasting."""


@dataclass
class _Streaks:
    """Keeps a broken endpoint from costing every page its full round of waits."""

    uncured: int = 0
    """Pages that asking again did not help, since the last one that it did."""
    unanswered: int = 0


class HttpDetector(Detector):
    """Posts `{"text": ...}` to `url`, and reads `{"score": number}`.

    A header's value may name an environment variable, as `"Bearer ${KEY}"` does. `cache` is a
    file that keeps scores between runs; change `version` when the detector behind the address
    changes. With `images`, a page's image is sent too, in base64, as `"image"`.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        concurrency: int = 8,
        retries: int = 3,
        timeout: float = 30.0,
        cache: str | os.PathLike[str] | None = None,
        version: str = "",
        images: bool = False,
    ) -> None:
        require_count("concurrency", concurrency)
        require_count("retries", retries, minimum=0)
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise ConfigError(f"timeout is {timeout!r}; expected a number of seconds above 0.")
        self._endpoint = Endpoint(url, headers, passing=(*BUSY, 408, 500))  # scoring is harmless
        self.name, self.keys = self._endpoint.address, self._endpoint.keys
        self._concurrency, self._retries, self._timeout = concurrency, retries, timeout
        self._version, self._images = version, images
        identity = json.dumps([url, self._endpoint.headers, version], sort_keys=True).encode()
        self._cache = PerLoop(partial(ScoreCache, Path(cache), identity)) if cache else None

    def describe(self) -> dict[str, Any]:
        address = Redactor(self.keys).message(self._endpoint.url)
        return {**super().describe(), "url": address, "version": self._version}

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._endpoint.session)
            cache = await stack.enter_async_context(self._cache) if self._cache else None
            work = partial(self._score_one, cache, _Streaks())
            return await in_turns(pages, work, self._concurrency)

    async def __aenter__(self) -> Self:
        if self._cache:
            await self._cache.__aenter__()
        await self._endpoint.session.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._endpoint.session.__aexit__()
        if self._cache:
            await self._cache.__aexit__()

    async def _score_one(
        self, cache: ScoreCache | None, streaks: _Streaks, page: Shown
    ) -> list[Score]:
        try:
            request = self._request(page)
            if cache and (kept := cache.get(request)) is not None:
                return [Score(kept)]
            value, seconds = await self._with_retries(request, streaks)
        except Refused as refusal:
            raise Halt("refused", Redactor(self.keys).message(str(refusal))) from None
        except (QueryError, ConfigError) as error:
            return [self._failed(error)]
        if cache:
            cache.put(request, value)
        return [Score(value, None, seconds)]

    def _request(self, page: Shown) -> bytes:
        body = {"text": page.text}
        if self._images and page.image:
            body["image"] = base64.b64encode(read_bytes(Path(page.image), MAX_IMAGE_BYTES)).decode()
        return json.dumps(body).encode()

    async def _with_retries(self, request: bytes, streaks: _Streaks) -> tuple[float, float]:
        if streaks.unanswered >= _PATIENCE:
            raise QueryError(f"Not sent: {self.name} left {_PATIENCE} pages in a row unanswered.")
        policy = retrying(self._retries if streaks.uncured < _PATIENCE else 0)
        try:
            answer: tuple[float, float] = await policy(self._ask, request, streaks)
        except Unavailable as failure:
            streaks.uncured += failure.status != 429
            streaks.unanswered += failure.status is None
            raise
        if policy.statistics["attempt_number"] > 1:
            streaks.uncured = 0
        return answer

    async def _ask(self, request: bytes, streaks: _Streaks) -> tuple[float, float]:
        started = time.perf_counter()
        with anyio.move_on_after(self._timeout):
            text, _ = await self._endpoint.post(request)
            streaks.unanswered = 0
            return _read_score(text, self.keys), time.perf_counter() - started
        raise Unavailable(f"No answer from {self.name} within {self._timeout:g} seconds.")


def _read_score(text: str, keys: Sequence[str]) -> float:
    try:
        return as_number(json.loads(text)["score"])
    except (QueryError, ValueError, LookupError, TypeError, RecursionError):
        said = one_line(Redactor(keys)(text), 80)
        raise QueryError(f'The answer is {said!r}; expected {{"score": number}}.') from None
