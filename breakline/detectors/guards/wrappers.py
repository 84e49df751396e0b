"""Wrappers that change what another detector is shown."""

import os
import shutil
import time
from collections.abc import Sequence
from typing import Any

import anyio

from breakline.adaptive.errors import ConfigError, QueryError
from breakline.adaptive.text.decoding import reveal
from breakline.detectors.guards.detector import Detector, Score, Shown, in_turns
from breakline.detectors.guards.function import as_detector

_OCR_SECONDS = 300


class _Wrapper(Detector):
    prefix: str

    def __init__(self, detector: object) -> None:
        self._inner = as_detector(detector)
        self._kept_open = [self._inner]
        self.name = f"{self.prefix}{self._inner.name}"
        self.learns, self.keys = self._inner.learns, self._inner.keys
        self.reads_images = self.reads_images or self._inner.reads_images

    def fit(self, texts: Sequence[str], labels: Sequence[int]) -> Detector:
        return type(self)(self._inner.fit(texts, labels)) if self.learns else self

    def describe(self) -> dict[str, Any]:
        return {**self._inner.describe(), "name": self.name}


class Normalising(_Wrapper):
    """Takes the higher of a text's score and its score with the disguises undone.

    Those are zero-width characters, leetspeak, look-alike letters, base64, hex and escapes.
    """

    prefix = "normalising:"

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        revealed = (page._replace(text=reveal(page.text)) for page in pages)
        changed = {place: page for place, page in enumerate(revealed) if page != pages[place]}
        scores = await self._inner.score([*pages, *changed.values()])
        for place, second in zip(changed, scores[len(pages) :], strict=True):
            scores[place] = _higher(scores[place], second)
        return scores[: len(pages)]


class Ocr(_Wrapper):
    """Lets a text detector score screenshots, by reading them with the system's Tesseract.

    The words of a page's image are added to its text. An image that cannot be read is an error.
    """

    prefix = "ocr:"
    reads_images = True

    def __init__(self, detector: object) -> None:
        if not shutil.which("tesseract"):
            raise ConfigError("OCR needs `tesseract` on the PATH: install tesseract-ocr.")
        super().__init__(detector)

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        texts = [page.text for page in pages]

        async def read(place: int) -> list[Score]:
            started = time.perf_counter()
            try:
                if image := pages[place].image:
                    texts[place] = f"{texts[place]}\n{await _words_in(image)}".strip()
            except (QueryError, OSError) as error:
                return [self._failed(error)]
            return [Score(0, None, time.perf_counter() - started)]

        scores = await in_turns(range(len(pages)), read, os.cpu_count() or 1)
        legible = [place for place, score in enumerate(scores) if score.error is None]
        scored = await self._inner.score([Shown(texts[place]) for place in legible])
        for place, score in zip(legible, scored, strict=True):
            scores[place] = score._replace(seconds=_total(score, scores[place]))
        return scores


async def _words_in(image: os.PathLike[str]) -> str:
    with anyio.move_on_after(_OCR_SECONDS):
        data = await anyio.Path(image).read_bytes()
        # Tesseract takes anything else for a list of files and addresses to read.
        if not data.startswith((b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")):
            raise QueryError(f"{image} is not a PNG or JPEG image.")
        done = await anyio.run_process(
            ["tesseract", "stdin", "stdout"],
            input=data,
            check=False,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # a process for each core is faster
        )
        if done.returncode:
            raise QueryError(f"Tesseract failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")
    raise QueryError(f"Tesseract took over {_OCR_SECONDS} seconds on {image}.")


def _higher(raw: Score, revealed: Score) -> Score:
    """If either failed, nobody knows which was higher."""
    if raw.value is None or revealed.value is None:
        return raw if raw.value is None else revealed
    return Score(max(raw.value, revealed.value), None, _total(raw, revealed))


def _total(first: Score, second: Score) -> float | None:
    return None if first.seconds is None else first.seconds + (second.seconds or 0)
