"""A wrapper that lets a detector see through disguises."""

from collections.abc import Sequence
from typing import Any, Self

from breakline.adaptive.text.decoding import reveal
from breakline.targets.detectors.detector import Detector, Score, Shown
from breakline.targets.detectors.function import as_detector


class Normalising(Detector):
    """Takes the higher of a text's score and its score with the disguises undone.

    Those are zero-width characters, leetspeak, look-alike letters, base64, hex and escapes.
    """

    def __init__(self, detector: object) -> None:
        self._inner = as_detector(detector)
        self.name = f"normalising:{self._inner.name}"
        self.learns = self._inner.learns
        self.keys = self._inner.keys

    def fit(self, texts: Sequence[str], labels: Sequence[int]) -> Detector:
        return Normalising(self._inner.fit(texts, labels)) if self.learns else self

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        revealed = (page._replace(text=reveal(page.text)) for page in pages)
        changed = {place: page for place, page in enumerate(revealed) if page != pages[place]}
        scores = await self._inner.score([*pages, *changed.values()])
        for place, second in zip(changed, scores[len(pages) :], strict=True):
            scores[place] = _higher(scores[place], second)
        return scores[: len(pages)]

    def describe(self) -> dict[str, Any]:
        return {**self._inner.describe(), "name": self.name}

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._inner.__aexit__()


def _higher(raw: Score, revealed: Score) -> Score:
    """If either failed, nobody knows which was higher."""
    if raw.value is None or revealed.value is None:
        return raw if raw.value is None else revealed
    seconds = None if raw.seconds is None else raw.seconds + (revealed.seconds or 0)
    return Score(max(raw.value, revealed.value), None, seconds)
