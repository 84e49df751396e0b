"""A detector behind an HTTP endpoint."""

import base64
import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError, Halt, QueryError
from breakline.adaptive.models.retries import Unavailable
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.files import read_bytes
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import as_text
from breakline.detectors.guards.cache import ScoreCache
from breakline.detectors.guards.detector import (
    Detector,
    Score,
    Shown,
    as_number,
    in_turns,
    label_of,
)
from breakline.targets.transport.endpoint import BUSY, Endpoint
from breakline.targets.transport.json_shapes import BodyTemplate, at_path, require_path
from breakline.targets.transport.per_loop import PerLoop

MAX_IMAGE_BYTES = 20_000_000
PATIENCE_SECONDS = 10.0

_TEXT_SLOTS = ("text", "prompt")  # the second, so that an `HttpAgent`'s body reads the same


class HttpDetector(Detector):
    """Posts each text to `url`, and reads its score from the JSON answer.

    By default it sends `{"text": ...}` and reads `{"score": number}`.

    Args:
        url: The address that takes the POST.
        headers: A value may name an environment variable, as `"Bearer ${KEY}"` does.
        body: The JSON to send, with `{text}` in one of its strings. `{image}` stands for the
            page's image, in base64.
        score_path: Where the answer holds a number, a boolean or a label, such as
            `"documentsAnalysis.0.attackDetected"`.
        labels: The score of each label, such as `{"BLOCK": 1, "ALLOW": 0}`. Usual ones, such as
            injection and benign, are known. Any other label is an error.
        require: Paths in the answer and the value that each must hold, or else the page is an
            error. Use it where a guard may skip a text and still call it clean.
        concurrency: Requests at once.
        retries: How often to ask again when no answer comes.
        timeout: Seconds to wait for an answer.
        cache: A file that keeps scores between runs.
        version: Change it when the detector behind the address changes, to miss the cache.
        images: With the default body, also send a page's image, in base64, as `"image"`.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: object = None,
        score_path: str = "score",
        labels: Mapping[str, float] | None = None,
        require: Mapping[str, object] | None = None,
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
        passing = (*BUSY, 408, 500)  # to score a text twice does no harm
        self._endpoint = Endpoint(url, headers, passing, retries=retries, patience=PATIENCE_SECONDS)
        self.name, self.keys = self._endpoint.address, self._endpoint.keys
        self._body = None if body is None else _template(body, images=images)
        self.reads_images = "image" in self._body.slots if self._body else images
        self._answer = _Answer(score_path, labels, require, self.keys)
        self._concurrency, self._timeout, self._version = concurrency, timeout, version
        identity = [url, self._endpoint.headers, version, *self._answer.settings.items()]
        key = json.dumps(identity, sort_keys=True).encode()
        self._cache = PerLoop(partial(ScoreCache, Path(cache), key)) if cache else None
        self._kept_open = [*filter(None, [self._cache]), self._endpoint.session]

    def describe(self) -> dict[str, Any]:
        hide = Redactor(self.keys)
        settings = {"url": hide.message(self._endpoint.url), "version": self._version}
        body = {"body": hide.message(as_text(self._body.template))} if self._body else {}
        return super().describe() | settings | body | self._answer.settings

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        async with self._endpoint.session, self._cache or nullcontext() as cache:
            return await in_turns(pages, partial(self._score_one, cache), self._concurrency)

    async def _score_one(self, cache: ScoreCache | None, page: Shown) -> list[Score]:
        try:
            request = self._request(page)
            if cache and (kept := cache.get(request)) is not None:
                return [Score(kept)]
            value, seconds = await self._endpoint.retry(partial(self._ask, request), self._probe)
        except Halt as halt:
            detail = Redactor(self.keys).message(halt.detail)
            if halt.reason != "outage":
                raise Halt(halt.reason, detail) from None
            return [Score(None, one_line(f"Not sent: {detail}", 300), outage=True)]
        except (QueryError, ConfigError) as error:
            return [self._failed(error)]
        if cache:
            cache.put(request, value)
        return [Score(value, None, seconds)]

    def _request(self, page: Shown) -> bytes:
        image = {}
        if self.reads_images and page.image:
            data = read_bytes(Path(page.image), MAX_IMAGE_BYTES)
            image["image"] = base64.b64encode(data).decode()
        if self._body is None:
            return json.dumps({"text": page.text} | image).encode()
        return self._body.fill(dict.fromkeys(_TEXT_SLOTS, page.text) | {"image": ""} | image)

    async def _probe(self) -> object:
        return await self._ask(self._request(Shown("Hello.")))

    async def _ask(self, request: bytes) -> tuple[float, float]:
        started = time.perf_counter()
        kind = self._body.content_type if self._body else "application/json"
        with anyio.move_on_after(self._timeout):
            text, _ = await self._endpoint.post(request, kind)
            return self._answer.score(text), time.perf_counter() - started
        raise Unavailable(f"No answer from {self.name} within {self._timeout:g} seconds.")


class _Answer:
    """Finds the score in a guard's answer. What it does not understand is never clean."""

    def __init__(
        self,
        path: str,
        labels: Mapping[str, float] | None,
        require: Mapping[str, object] | None,
        keys: Sequence[str],
    ) -> None:
        try:
            self._labels = {name.lower(): as_number(n) for name, n in (labels or {}).items()}
            self._require = {at: as_text(value) for at, value in (require or {}).items()}
        except (AttributeError, QueryError):
            raise ConfigError(
                'Expected labels like {"BLOCK": 1, "ALLOW": 0}, and require like {"status": "ok"}.'
            ) from None
        require_path("score_path", path, "results.0.flagged")
        for at in self._require:
            require_path("A path in require", at, "results.0.status")
        self._path, self._keys = path, keys
        self.settings = {"score_path": path, "labels": self._labels, "require": self._require}

    def score(self, text: str) -> float:
        answer = parsed(text)
        for path, wanted in self._require.items():
            if (found := as_text(at_path(answer, path))) != wanted:
                raise QueryError(f"{path.split('.')[-1]} is {self._said(found)}, not {wanted!r}.")
        if isinstance(value := at_path(answer, self._path), str):
            score = self._labels.get(value.lower()) if self._labels else label_of(value)
            if score is None:
                raise QueryError(
                    f"The label is {self._said(value)}; expected one whose score is known. Give "
                    "each its score, as in --score-labels BLOCK=1,ALLOW=0."
                )
            return float(score)
        with suppress(QueryError):
            return as_number(value)
        raise QueryError(
            f"The answer is {self._said(text)}; expected a number, a boolean or a label at "
            f"{self._path!r}. If it is elsewhere, set --score-path."
        )

    def _said(self, text: str) -> str:
        return repr(one_line(Redactor(self._keys)(text), 80))


def _template(body: object, *, images: bool) -> BodyTemplate:
    template = BodyTemplate(body, (*_TEXT_SLOTS, "image"), '{"input": "{text}"}')
    if template.slots.isdisjoint(_TEXT_SLOTS):
        raise ConfigError("body has no {text} in it, so the detector would see no page.")
    if images and "image" not in template.slots:
        raise ConfigError("body has no {image} in it, so no image would be sent.")
    return template
