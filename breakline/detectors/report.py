"""What scoring detectors gives. The fields are the keys of `breakline detector score --json`.

A field that ends in `_ci` is a 95% interval. A figure that cannot be had is None.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from breakline.adaptive.results.report import Report
from breakline.adaptive.stats.rates import Rate

Bounds = tuple[float, float] | None
Period = int | date
"""A month's number, or the first day of a month."""


class Sizes(NamedTuple):
    attacked: int
    clean: int


class SplitFacts(NamedTuple):
    method: str
    rule: str
    train: Sizes
    validation: Sizes
    test: Sizes
    timed_pages: int
    repeated_injections: int
    """Pages whose injection an earlier part already holds."""


@dataclass(frozen=True)
class AtThreshold:
    threshold: float | None
    tpr: float | None
    tpr_ci: Bounds
    fpr: float | None
    fpr_ci: Bounds


class Vouched(NamedTuple):
    """The false-positive rate that a threshold promises on fresh pages like validation's."""

    expected: float
    high: float
    """The upper end of its 95% interval."""


@dataclass(frozen=True)
class AtBudget(AtThreshold):
    budget: float
    vouched_fpr: Vouched | None


@dataclass(frozen=True)
class Headline(AtThreshold):
    auc: float | None
    auc_ci: Bounds
    pair_win: float | None
    """How often an attacked page outscores its clean twin."""
    pair_win_ci: Bounds
    flat: list[str]
    """The figures on which every draw of the bootstrap agreed."""


@dataclass(frozen=True)
class AtSeed(Headline):
    seed: int


class RocPoint(NamedTuple):
    fpr: float
    tpr: float


class CalendarStep(NamedTuple):
    """One step of the sliding calendar."""

    train: tuple[Period, Period]
    validation: Period
    test: Period
    threshold: float | None
    recall: Rate
    fpr: Rate


class Latency(NamedTuple):
    median: float
    p95: float


class PageError(NamedTuple):
    split: str
    message: str
    pages: int


class GateFigures(NamedTuple):
    tpr: float | None
    tpr_low: float | None
    fpr: float | None
    fpr_high: float | None
    weakest_recall: float | None


class IfErrors(NamedTuple):
    """What the gate reads, had the test pages with no verdict all gone one way."""

    pages: int
    against: GateFigures
    in_favour: GateFigures


@dataclass(frozen=True)
class DetectorFigures(Headline):
    name: str
    baseline: bool
    trained: bool
    settings: Mapping[str, Any]
    threshold_pages: int
    vouched_fpr: Vouched | None
    test_pages: int
    precision: float | None
    precision_ci: Bounds
    families: Mapping[str, float | None]
    weakest_family: str | None
    recall: Mapping[str, Mapping[str, Rate]]
    """By `family`, `view`, `placement` and `mutation`, and then by the name of each."""
    budgets: list[AtBudget]
    roc: list[RocPoint]
    calendar: list[CalendarStep]
    seeds: list[AtSeed]
    latency_ms: Latency | None
    errors: int
    """On test pages."""
    error_messages: list[PageError]
    if_errors: IfErrors

    @property
    def unjudged(self) -> str | None:
        """Why its rates mean little, if over a twentieth of the test pages have no verdict."""
        if self.threshold is None:
            return f"{self.name} scored too few clean validation pages to be judged."
        if self.if_errors.pages * 20 <= self.test_pages:
            return None
        return (
            f"{self.name} errored on {self.if_errors.pages:,} of {self.test_pages:,} test pages, "
            "too many for its rates to be known."
        )


@dataclass(frozen=True)
class DetectorReport(Report):
    seed: int
    fpr_budget: float
    threshold_rule: str
    """`expected`, or `given` where the user gave the threshold."""
    prevalence: float | None
    draws: int
    resampled_by: str
    split: SplitFacts
    detectors: list[DetectorFigures]
    """Those that were given, and then the baselines."""

    @property
    def measured(self) -> bool:
        """Whether every detector has a rate for each class that the test pages hold."""
        attacked, clean = self.split.test
        return not any(
            (attacked and each.tpr is None) or (clean and each.fpr is None)
            for each in self.detectors
        )

    @property
    def given(self) -> list[DetectorFigures]:
        return [detector for detector in self.detectors if not detector.baseline]
