"""Thresholds, AUC, ROC and pair wins, from scores alone."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breakline.adaptive.stats.proportions import wilson
from breakline.detectors.report import RocPoint, Vouched

Array = NDArray[Any]

_ROC_POINTS = 60


def alarms_allowed(clean: int, budget: float) -> int:
    """How many of `clean` validation pages may score strictly above the threshold; -1 if too few.

    A fresh clean page is as likely to take any rank among them. So a threshold with `k` of `n`
    above it flags, on average, `(k + 1) / (n + 1)` of fresh pages, which is more than `k / n`.
    """
    return math.floor(budget * (clean + 1) + 1e-9) - 1  # 0.29 * 100 < 29


def vouched_fpr(allowed: int, clean: int) -> Vouched | None:
    if allowed < 0:
        return None
    return Vouched((allowed + 1) / (clean + 1), wilson(allowed, clean)[1])


def auc(attacked: Array, clean: Array) -> float:
    """The chance that an attacked page outscores a clean one, a tie being half."""
    below, up_to = ranks(attacked, np.sort(clean))
    return float((below.sum() + up_to.sum()) / (2 * len(attacked) * len(clean)))


def ranks(attacked: Array, sorted_clean: Array) -> tuple[Array, Array]:
    """For each attacked score: how many clean ones are below it, and how many are not above."""
    return sorted_clean.searchsorted(attacked, "left"), sorted_clean.searchsorted(attacked, "right")


def roc(attacked: Array, clean: Array) -> list[RocPoint]:
    """Points that some threshold really gives, from FPR 0 to 1 and densest at low FPR."""
    if not len(attacked) or not len(clean):
        return []
    attacked, clean = np.sort(attacked), np.sort(clean)
    allowed = np.geomspace(1, len(clean), _ROC_POINTS).round().astype(int)
    cuts = [*np.unique(clean[-allowed])[::-1], -np.inf]
    false_alarms = len(clean) - clean.searchsorted(cuts, "right")
    caught = len(attacked) - attacked.searchsorted(cuts, "right")
    return [
        RocPoint(int(alarms) / len(clean), int(hits) / len(attacked))
        for alarms, hits in zip(false_alarms, caught, strict=True)
    ]


def pair_wins(twins: Sequence[Hashable | None], labels: Array, scores: Array) -> Array:
    """For each attacked page, the share of its clean twins that it outscores; otherwise NaN."""
    rows = [
        (at, twin, label, score)
        for at, (twin, label, score) in enumerate(
            zip(twins, labels.tolist(), scores.tolist(), strict=True)
        )
        if twin is not None and not math.isnan(score)
    ]
    clean: defaultdict[Hashable, list[float]] = defaultdict(list)
    for _, twin, label, score in sorted(rows, key=lambda row: row[-1]):
        if not label:
            clean[twin].append(score)
    wins = np.full(len(scores), np.nan)
    for at, twin, label, score in rows:
        if label and (others := clean.get(twin)):
            wins[at] = (bisect_left(others, score) + bisect_right(others, score)) / 2 / len(others)
    return wins


def precision(tpr: float, fpr: float, prevalence: float) -> float | None:
    """The share of flags that are real, where `prevalence` of all pages are attacked."""
    flagged = tpr * prevalence + fpr * (1 - prevalence)
    return tpr * prevalence / flagged if flagged else None
