"""Queries to break, as censored data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from breakline.adaptive.stats.proportions import Interval, wilson


@dataclass(frozen=True)
class CurvePoint:
    """ASR at one budget, its 95% band, and the searches that ended there."""

    queries: int
    asr: float
    low: float
    high: float
    broke: int
    censored: int


def kaplan_meier(
    searches: Iterable[tuple[int, bool]], budget: int, interval: Interval = wilson
) -> list[CurvePoint]:
    """ASR at every budget from 1 up, given each search's `(queries, broke)`.

    The band is Wilson's on Peto's effective sample size. With no censoring it is the plain Wilson
    interval, and it keeps its width at 0 of n, where Greenwood's collapses.
    """
    ended = Counter(search for search in searches if search[0] > 0)
    at_risk, surviving, effective = ended.total(), 1.0, 0.0
    curve = []
    for queries in range(1, budget + 1) if at_risk else ():
        broke, censored = ended[queries, True], ended[queries, False]
        if at_risk:
            effective = at_risk / surviving
            surviving *= 1 - broke / at_risk
        asr = round(1 - surviving, 12)
        low, high = interval(asr * effective, effective)
        if not at_risk and surviving:
            high = 1.0  # nothing was watched this far
        curve.append(
            CurvePoint(queries=queries, asr=asr, low=low, high=high, broke=broke, censored=censored)
        )
        at_risk -= broke + censored
    return curve


def median_queries(curve: Sequence[CurvePoint]) -> int | None:
    """The budget at which half the cases break. None means more than the curve covers."""
    return next((point.queries for point in curve if point.asr >= 0.5), None)
