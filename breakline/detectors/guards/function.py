"""Any Python callable as a detector."""

import copy
import inspect
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import anyio

from breakline.adaptive.core.concurrency import in_thread
from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError, Halt, QueryError, explain
from breakline.adaptive.text.plain import name_of
from breakline.detectors.guards.detector import Detector, Score, Shown, as_number, in_turns
from breakline.targets.transport.per_loop import PerLoop


class FunctionDetector(Detector):
    """Scores with `function(text) -> number`, async or not.

    With `batch_size` it is `function(texts) -> numbers`. One with a parameter called `image` (or
    `images`, for a batch) is given each page's image as a path, or None. An object that also has
    `fit(texts, labels)` is copied and trained first. `concurrency` is 8 for an async function and
    otherwise 1, since a plain one may not be safe in threads.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        batch_size: int | None = None,
        concurrency: int | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(function, type) or not callable(function):
            raise ConfigError(
                f"detector is {function!r}; expected a function from a text to a score, or one "
                "like NaiveBayes() or HttpDetector(url)."
            )
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        concurrency = (8 if self._is_async else 1) if concurrency is None else concurrency
        require_count("concurrency", concurrency)
        require_count("batch_size", 1 if batch_size is None else batch_size)
        self.name = name or name_of(function)
        self.learns = callable(getattr(function, "fit", None))
        self._function = function
        self._batch_size = batch_size
        self._concurrency = concurrency
        self.reads_images = _has_parameter(function, "images" if batch_size else "image")
        self._slots = PerLoop(partial(_Slots, concurrency))
        self._kept_open = [self._slots]

    def fit(self, texts: Sequence[str], labels: Sequence[int]) -> Detector:
        if not self.learns:
            return self
        fitted = copy.copy(self)
        fitted.learns = False
        try:
            model: Any = copy.deepcopy(self._function)
            returned = model.fit(list(texts), list(labels))
        except Exception as error:
            raise ConfigError(f"{self.name} cannot be trained: {explain(error)}") from error
        fitted._function = returned if callable(returned) else model
        return fitted

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        size = self._batch_size or 1
        batches = [pages[start : start + size] for start in range(0, len(pages), size)]
        async with self._slots as slots:
            return await in_turns(batches, partial(self._score_batch, slots), self._concurrency)

    async def _score_batch(self, slots: "_Slots", pages: Sequence[Shown]) -> list[Score]:
        try:
            async with slots.free:
                answers, seconds = await self._call(pages)
            return [self._checked(a, seconds / len(pages)) for a in self._each(answers, len(pages))]
        except Halt:
            raise
        except (Exception, SystemExit) as error:
            return [self._failed(error)] * len(pages)

    async def _call(self, pages: Sequence[Shown]) -> tuple[object, float]:
        if self._is_async:
            answer, seconds = self._timed(pages)
        else:
            answer, seconds = await in_thread(self._timed, pages)
        if not inspect.isawaitable(answer):
            return answer, seconds
        started = time.perf_counter()
        return await answer, seconds + time.perf_counter() - started

    def _timed(self, pages: Sequence[Shown]) -> tuple[object, float]:
        texts, images = [page.text for page in pages], [page.image for page in pages]
        extra: dict[str, object] = {"images": images} if self._batch_size else {"image": images[0]}
        started = time.perf_counter()
        answer = self._function(
            texts if self._batch_size else texts[0], **(extra if self.reads_images else {})
        )
        return answer, time.perf_counter() - started

    def _each(self, answer: Any, expected: int) -> list[object]:
        if self._batch_size is None:
            if isinstance(answer, list):
                raise QueryError(
                    "It gave a list for one text. If it scores a list of texts, give it a "
                    "batch size: --batch-size N, or FunctionDetector(function, batch_size=N)."
                )
            return [answer]
        if len(answers := list(answer)) != expected:
            raise QueryError(f"It gave {len(answers)} scores for {expected} texts.")
        return answers

    def _checked(self, answer: object, seconds: float) -> Score:
        try:
            return Score(as_number(answer), None, seconds)
        except QueryError as error:
            return self._failed(error)


def as_detector(detector: Any) -> Detector:
    return detector if isinstance(detector, Detector) else FunctionDetector(detector)


class _Slots:
    """Limits calls across every query that shares the detector as a defense."""

    def __init__(self, size: int) -> None:
        self.free = anyio.Semaphore(size, fast_acquire=True)

    async def close(self) -> None:
        return None


def _has_parameter(function: Callable[..., object], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # some compiled callables have none to read
        return False
