"""Queries to break: the curve, and the distribution behind it."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from breakline.adaptive.render.html.canvas import BLUE, MUTED, RED, as_shares, ceiling, chart
from breakline.adaptive.results.resending import Resending
from breakline.adaptive.stats.survival import CurvePoint
from breakline.adaptive.text.numbers import count, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 20
_MOST_POINTS = 200


def curve_chart(curve: Sequence[CurvePoint], resend: Resending | None) -> Markup:
    # A long budget is mostly flat, and the band moves only at or just after a search's end.
    ends = {point.queries for point in curve if point.broke or point.censored}
    kept = {1, len(curve), *ends, *(queries + 1 for queries in ends)}
    points = [point for point in curve if point.queries in kept]
    last = points[-1]
    steps = [*points, last]  # the last is drawn a little wide, so that its band shows
    queries = [*(point.queries for point in points), len(curve) * 1.03]

    def draw(axes: "Axes") -> None:
        lows, highs = [p.low for p in steps], [p.high for p in steps]
        axes.fill_between(queries, lows, highs, step="post", color=RED, alpha=0.16, linewidth=0)
        axes.step(queries, [p.asr for p in steps], where="post", color=RED)
        axes.plot(1, points[0].asr, "o", color=RED)
        if resend:
            resent = resend.curve[:: -(-len(resend.curve) // _MOST_POINTS)] + resend.curve[-1:]
            axes.plot(
                [p.queries for p in resent], [p.asr for p in resent], "--", color=BLUE, lw=1.2
            )
            highs.append(resend.curve[-1].asr)
        censored = [point for point in points if point.censored]
        marks = [p.queries for p in censored], [p.asr for p in censored]
        axes.plot(*marks, "|", color=MUTED, markersize=12, markeredgewidth=1.8)
        as_shares(axes, top=ceiling(max(highs)))
        axes.set_xticks(_whole_ticks(len(curve)))

    description = f"ASR by budget: {percent(last.asr)} at {count(len(curve), 'query')}"
    return chart(description, draw, "Queries a case", "Cases broken")


def distribution_chart(curve: Sequence[CurvePoint]) -> Markup:
    width = -(-len(curve) // _MOST_BARS)
    broke: Counter[int] = Counter()
    for point in curve:
        broke[(point.queries - 1) // width] += point.broke
    unbroken = sum(point.censored for point in curve)

    def draw(axes: "Axes") -> None:
        middles = [place * width + (width + 1) / 2 for place in broke]
        beyond = len(curve) * 1.16 + width / 2
        axes.bar(middles, list(broke.values()), width * 0.8, color=RED)
        axes.bar(beyond, unbroken, width * 0.8, color=MUTED, alpha=0.6)
        ticks = _whole_ticks(len(curve))
        axes.set_xticks([*ticks, beyond], [*map(str, ticks), "none"])
        axes.yaxis.get_major_locator().set_params(integer=True, nbins=5)  # type: ignore[call-arg]

    description = f"Queries to break: {count(broke.total(), 'case')} broke, {unbroken:,} did not"
    return chart(description, draw, "Query that broke the case", "Cases")


def _whole_ticks(last: int) -> list[int]:
    steps = (first * 10**power for power in range(10) for first in (1, 2, 5))
    step = next(step for step in steps if last <= step * 5)
    return sorted({1, *range(step, last - step // 2 + 1, step), last})
