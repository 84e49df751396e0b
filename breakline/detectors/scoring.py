"""Runs one detector over a split: train it, set its threshold, then let it see the test pages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from breakline.adaptive.errors import ConfigError, Halt
from breakline.detectors.data.pages import Page, Unlabelled, fingerprint
from breakline.detectors.data.splits import Split, groups
from breakline.detectors.guards.defense import DetectorDefense
from breakline.detectors.guards.detector import Detector, Score, Shown
from breakline.detectors.metrics import Array, alarms_allowed
from breakline.detectors.options import ScoringOptions

T = TypeVar("T", Shown, Unlabelled)

_CHARACTERS_AT_ONCE = 16_000_000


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
        self._known: dict[tuple[bytes, Path | None], Score] = {}

    def trained_on(self, pages: Sequence[Page]) -> "Scorer":
        if not self.detector.learns:
            return self
        return Scorer(self.detector.fit(_Texts(pages), [page.label for page in pages]))

    def legible(self, pages: Sequence[Page], places: Sequence[int]) -> Sequence[int]:
        """A text detector is not judged on screenshots, which to it are empty and so clean."""
        return places if self.detector.reads_images else with_text(pages, places) or places

    async def score(self, pages: Sequence[Page], texts: Iterable[str] | None = None) -> Scored:
        """`texts` stand in for the pages' own."""
        texts = (page.text for page in pages) if texts is None else texts
        scores: list[Score] = []
        for batch in batches(Shown(text, p.image) for text, p in zip(texts, pages, strict=True)):
            keys = [(fingerprint(shown.text), shown.image) for shown in batch]
            new = {key: s for key, s in zip(keys, batch, strict=True) if key not in self._known}
            self._known.update(zip(new, await self.detector.score([*new.values()]), strict=True))
            scores += map(self._known.__getitem__, keys)
        return Scored(pages, scores)


@dataclass(frozen=True)
class Calibrated:
    """A trained detector, and the clean validation pages on which its thresholds are set."""

    scorer: Scorer
    validation: Scored
    options: ScoringOptions

    @cached_property
    def clean(self) -> Array:
        """Their scores, from the highest down. Views and copies of one page count as one."""
        pages, highest = self.validation.pages, dict[int, float]()
        for group, score in zip(groups(pages, "pair"), self.validation.values, strict=True):
            if not np.isnan(score):
                highest[group] = max(score, highest.get(group, score))
        return np.sort(list(highest.values()))[::-1]

    @property
    def threshold(self) -> float | None:
        given = self.options.threshold
        return self.threshold_at(self.options.fpr[0]) if given is None else given

    def allowed(self, budget: float) -> int:
        return alarms_allowed(len(self.clean), budget)

    def threshold_at(self, budget: float) -> float | None:
        return float(self.clean[self.allowed(budget)]) if self.allowed(budget) >= 0 else None

    def frozen(self) -> DetectorDefense:
        if self.threshold is None:
            errors = (score.error for score in self.validation.scores)
            raise Halt(
                "outage",
                f"No threshold can be set for {self.scorer.detector.name}, which scored too few "
                f"clean validation pages. {next(filter(None, errors), '')}",
            )
        return DetectorDefense(self.scorer.detector, self.threshold)


async def calibrate(
    scorer: Scorer, pages: Sequence[Page], split: Split, options: ScoringOptions
) -> Calibrated:
    trained = scorer.trained_on(picked(pages, with_text(pages, split.train) or split.train))
    places = split.validation if options.threshold is None else ()
    clean = scorer.legible(pages, [at for at in places if not pages[at].label])
    return Calibrated(trained, await trained.score(picked(pages, clean)), options)


def batches(pages: Iterable[T], most: float = float("inf")) -> Iterator[list[T]]:
    """Lists of at most `most` pages, each small enough to hold in memory."""
    batch: list[T] = []
    size = 0
    for page in pages:
        batch.append(page)
        size += len(page.text)
        if size >= _CHARACTERS_AT_ONCE or len(batch) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def picked(pages: Sequence[Page], places: Iterable[int]) -> list[Page]:
    return [pages[at] for at in places]


def with_text(pages: Sequence[Page], places: Iterable[int]) -> list[int]:
    return [at for at in places if pages[at].image is None or pages[at].text]


def require_pages(pages: Iterable[Page]) -> list[Page]:
    listed = list(pages) if isinstance(pages, Iterable) else []
    if not listed or not all(isinstance(page, Page) for page in listed):
        raise ConfigError("data must be a file's path, or a list of Page(text, label).")
    return listed


@dataclass(frozen=True)
class _Texts(Sequence[str]):
    """Reads each page's text only when it is wanted."""

    pages: Sequence[Page]

    def __len__(self) -> int:
        return len(self.pages)

    def __getitem__(self, at: Any) -> Any:
        return _Texts(self.pages[at]) if isinstance(at, slice) else self.pages[at].text
