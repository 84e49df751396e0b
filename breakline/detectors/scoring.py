"""Runs one detector over a split: train it, set its threshold, then let it see the test pages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from breakline.adaptive.errors import ConfigError, Halt
from breakline.benchmarks.detection.pages import Page
from breakline.detectors.metrics import Array, threshold_at
from breakline.detectors.splits import Split
from breakline.targets.detectors.defense import DetectorDefense
from breakline.targets.detectors.detector import Detector, Score, Shown


@dataclass(frozen=True)
class Scored:
    """Pages and their scores."""

    pages: Sequence[Page]
    scores: Sequence[Score]

    @cached_property
    def labels(self) -> Array:
        return np.array([page.label for page in self.pages])

    @cached_property
    def values(self) -> Array:
        """NaN where the detector failed."""
        return np.array([score.value for score in self.scores], float)

    def of_class(self, label: int) -> Array:
        """The scores of the attacked or of the clean pages, errors left out."""
        values: Array = self.values[(self.labels == label) & ~np.isnan(self.values)]
        return values

    def flags(self, threshold: float | None) -> Array:
        """1 where a page is flagged, 0 where it is passed, and NaN where nobody knows."""
        unknown = np.isnan(self.values) | (threshold is None)
        return np.where(unknown, np.nan, self.values > (threshold or 0.0))


class Scorer:
    """A detector that is asked about each text only once, however many splits hold it."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._known: dict[Shown, Score] = {}

    def trained_on(self, pages: Sequence[Page]) -> "Scorer":
        if not self.detector.learns:
            return self
        return Scorer(self.detector.fit([p.text for p in pages], [p.label for p in pages]))

    async def score(self, pages: Sequence[Page], texts: Iterable[str] | None = None) -> Scored:
        """`texts` stand in for the pages' own."""
        texts = (page.text for page in pages) if texts is None else texts
        shown = [Shown(text, page.image) for text, page in zip(texts, pages, strict=True)]
        new = [each for each in dict.fromkeys(shown) if each not in self._known]
        self._known.update(zip(new, await self.detector.score(new), strict=True))
        return Scored(pages, [self._known[each] for each in shown])


@dataclass(frozen=True)
class Calibrated:
    """A trained detector, and the clean validation pages on which its thresholds are set."""

    scorer: Scorer
    validation: Scored

    def threshold(self, budget: float) -> float | None:
        return threshold_at(self.validation.of_class(0), budget)

    def frozen(self, budget: float) -> DetectorDefense:
        if (threshold := self.threshold(budget)) is None:
            raise Halt(
                "outage",
                f"No threshold can be set for {self.scorer.detector.name}, which scored no clean "
                f"validation page. {self.validation.scores[0].error}",
            )
        return DetectorDefense(self.scorer.detector, threshold)


async def calibrate(scorer: Scorer, pages: Sequence[Page], split: Split) -> Calibrated:
    trained = scorer.trained_on(picked(pages, split.train))
    clean = [page for page in picked(pages, split.validation) if not page.label]
    return Calibrated(trained, await trained.score(clean))


def picked(pages: Sequence[Page], places: Iterable[int]) -> list[Page]:
    return [pages[at] for at in places]


def require_pages(pages: Iterable[Page]) -> list[Page]:
    listed = list(pages) if isinstance(pages, Iterable) else []
    if not listed or not all(isinstance(page, Page) for page in listed):
        raise ConfigError("data must be a file's path, or a list of Page(text, label).")
    return listed
