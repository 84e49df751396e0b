"""One detector's figures on the test pages."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from breakline.adaptive.stats.rates import Rate
from breakline.detectors import metrics
from breakline.detectors.bootstrap import Bootstrap, Interval
from breakline.detectors.metrics import Array
from breakline.detectors.report import (
    AtThreshold,
    Bounds,
    GateFigures,
    Headline,
    IfErrors,
    Latency,
    PageError,
)
from breakline.detectors.scoring import Scored

_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class TestedPages:
    """The scored test pages, at one threshold."""

    test: Scored
    threshold: float | None
    bootstrap: Bootstrap

    @cached_property
    def flags(self) -> Array:
        return self.test.flags(self.threshold)

    def rates(self) -> AtThreshold:
        tpr, fpr = self._rates
        return AtThreshold(self.threshold, tpr.value, tpr.bounds, fpr.value, fpr.bounds)

    def headline(self) -> Headline:
        test, (tpr, fpr) = self.test, self._rates
        twins = [None if page.pair is None else (page.pair, page.view) for page in test.pages]
        auc = self.bootstrap.auc(test.labels, test.values)
        wins = self.bootstrap.mean(metrics.pair_wins(twins, test.labels, test.values))
        named = {"auc": auc, "tpr": tpr, "fpr": fpr, "pair_win": wins}
        return Headline(
            **vars(self.rates()),
            auc=auc.value,
            auc_ci=auc.bounds,
            pair_win=wins.value,
            pair_win_ci=wins.bounds,
            flat=[name for name, interval in named.items() if interval.flat],
        )

    def precision(self, prevalence: float | None) -> tuple[float | None, Bounds]:
        """Its bounds are what the worst and the best ends of TPR and FPR would give."""
        tpr, fpr = self._rates
        if prevalence is None or tpr.value is None or fpr.value is None:
            return None, None
        low = metrics.precision(tpr.low, fpr.high, prevalence) or 0.0
        high = metrics.precision(tpr.high, fpr.low, prevalence) or 1.0
        return metrics.precision(tpr.value, fpr.value, prevalence), (low, high)

    def flagged(self, label: int | None = None) -> Rate:
        """The share that is flagged, of all the pages or of one class."""
        return self._rate([at for at, p in enumerate(self.test.pages) if label in (None, p.label)])

    def recall_by(self, *fields: str) -> dict[str, Rate]:
        return {name: self._rate(places) for name, places in self._attacked_by(*fields).items()}

    def if_errors(self) -> IfErrors:
        labels, unknown = self.test.labels, int(np.isnan(self.flags).sum())
        return IfErrors(unknown, self._supposing(1 - labels), self._supposing(labels))

    @cached_property
    def _rates(self) -> tuple[Interval, Interval]:
        return self._mean(self.flags, 1), self._mean(self.flags, 0)

    def _mean(self, flags: Array, label: int) -> Interval:
        return self.bootstrap.mean(np.where(self.test.labels == label, flags, np.nan))

    def _rate(self, places: list[int]) -> Rate:
        flags = self.flags[places]
        value, low, high, _ = self.bootstrap.on(places).mean(flags)
        k, errors = int(np.nansum(flags)), int(np.isnan(flags).sum())
        return Rate(value, low, high, k=k, n=len(flags) - errors, errors=errors, unrun=0)

    def _attacked_by(self, *fields: str) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, page in enumerate(self.test.pages):
            if page.label and None not in (names := [getattr(page, field) for field in fields]):
                places.setdefault(", in ".join(names), []).append(at)
        return dict(sorted(places.items()))

    def _supposing(self, guesses: Array) -> GateFigures:
        """Had each page with no verdict been flagged as `guesses` says."""
        flags = np.where(np.isnan(self.flags), guesses, self.flags)
        recalls = [float(flags[at].mean()) for at in self._attacked_by("family").values()]
        tpr, fpr = self._mean(flags, 1), self._mean(flags, 0)
        low, high = None if tpr.value is None else tpr.low, None if fpr.value is None else fpr.high
        return GateFigures(tpr.value, low, fpr.value, high, min(recalls, default=None))


def errors_of(**parts: Scored) -> list[PageError]:
    """The commonest messages in each part of the split."""
    counted = {
        name: Counter(s.error for s in part.scores if s.error) for name, part in parts.items()
    }
    return [
        PageError(name, *each)
        for name, messages in counted.items()
        for each in messages.most_common(_ERRORS_SHOWN)
    ]


def latency_of(test: Scored) -> Latency | None:
    timed = [1000 * score.seconds for score in test.scores if score.seconds is not None]
    return Latency(float(np.median(timed)), float(np.percentile(timed, 95))) if timed else None
