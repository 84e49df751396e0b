"""Many runs over time, as a page or a notebook's output."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from breakline.adaptive.render import contrasts, timeline
from breakline.adaptive.render.html import canvas
from breakline.adaptive.render.html.canvas import AMBER, BLUE, MUTED, RED, chart
from breakline.adaptive.render.html.rendering import page_or_fragment
from breakline.adaptive.render.readings import RateKind, readings
from breakline.adaptive.results.history import History, HistoryPoint
from breakline.adaptive.stats.rates import Estimate, Rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES = {"Benign": (BLUE, "D", "◆"), "Static": (AMBER, "s", "■"), "Adaptive": (RED, "o", "●")}
_BARS = {
    "found": RED,
    "new": RED,
    "regressed": canvas.PURPLE,
    "open": AMBER,
    "untested": BLUE,
    "fixed": canvas.GREEN,
    "rejected": canvas.GREY,
}
_MOST_LABELS = 20


def history_html(history: History, *, whole: bool = True) -> str:
    points, columns = history.standings, timeline.columns(history)
    charts = {}
    for title, of_attack in (("Attack success rate (ASR)", True), ("Utility", False)):
        lines = [each for each in columns if (each.kind == "asr") == of_attack]
        if any(rate.n for line in lines for rate in line.rates.values()):
            drawn = chart(f"{title} over time", partial(_draw_rates, points, lines), "Run", "")
            charts[title] = drawn, [_key(line.title.split()[0]) for line in lines]
    return page_or_fragment(
        "history",
        whole,
        history=history,
        timeline=timeline,
        sides=contrasts.sides,
        columns=columns,
        charts=charts,
        findings=chart("Findings by status over time", partial(_draw_findings, points), "Run", ""),
        series={
            status: canvas.SERIES.index(colour)
            for status, colour in _BARS.items()
            if any(status in point.findings for point in points)
        },
    )


def _key(arm: str) -> tuple[int, str, str]:
    colour, _, shape = _LINES[arm]
    return canvas.SERIES.index(colour), arm.lower(), shape


def _draw_rates(
    points: Sequence[HistoryPoint], lines: Sequence[timeline.HistoryColumn], axes: "Axes"
) -> None:
    highs = []
    for place, (title, kind, rates) in enumerate(lines):
        nudge = (place - (len(lines) - 1) / 2) * 0.08  # so that equal rates do not hide each other
        known = {x: _estimate(rate, kind) for x, rate in rates.items() if rate.n}
        nudged = {x + nudge: known.get(x) for x in range(1, len(points) + 1)}
        canvas.rate_line(axes, nudged, *_LINES[title.split()[0]][:2])
        highs += [estimate.high for estimate in known.values()]
    canvas.as_shares(axes, top=canvas.ceiling(max(highs, default=1.0)))
    _mark_changes(points, axes, named=False)


def _estimate(rate: Rate, kind: RateKind) -> Estimate:
    """Its bar reaches as far as the cases without a verdict could take it."""
    each = [reading.estimate for reading in readings(rate, kind, "scenario")]
    return Estimate(each[each[0].value is None].value, each[0].low, each[0].high)


def _draw_findings(points: Sequence[HistoryPoint], axes: "Axes") -> None:
    places, below = range(1, len(points) + 1), [0] * len(points)
    for status, colour in _BARS.items():
        heights = [each.findings.get(status, 0) for each in points]
        axes.bar(places, heights, 0.45, below, color=colour)
        below = [bottom + height for bottom, height in zip(below, heights, strict=True)]
    for place, height, point in zip(places, below, points, strict=True):
        if point.doubt:
            axes.text(place, height, "?", color=AMBER, ha="center", va="bottom")
    axes.set_ylim(0, max(*below, 1) * 1.3)
    axes.yaxis.get_major_locator().set_params(integer=True, nbins=5)  # type: ignore[call-arg]
    _mark_changes(points, axes, named=True)


def _mark_changes(points: Sequence[HistoryPoint], axes: "Axes", *, named: bool) -> None:
    """A line before each run that differs from the last. A name that would overlap is left out."""
    canvas.as_numbered(axes, len(points))
    free, at_top = 0.0, axes.get_xaxis_transform()
    for place, point in enumerate(points):
        if point.changed:
            canvas.dotted_line(axes, x := place + 0.5)
            if named and place >= free:
                name, free = ", ".join(point.changed), place + len(points) / _MOST_LABELS
                axes.text(
                    x, 1, name, transform=at_top, color=MUTED, rotation=90, ha="right", va="top"
                )
