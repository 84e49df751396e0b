"""Runs side by side: two compared, or many over time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from breakline.adaptive.core.finding import FindingStatus
from breakline.adaptive.render import contrasts
from breakline.adaptive.render.html import canvas
from breakline.adaptive.render.html.canvas import AMBER, BLUE, RED, as_shares, ceiling, chart
from breakline.adaptive.render.html.rendering import fragment, page
from breakline.adaptive.results.compare import Comparison, PairedRate
from breakline.adaptive.results.history import History, HistoryEntry
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.store.carried import Standing
from breakline.adaptive.text.numbers import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES = {"Benign": (BLUE, "D"), "Static": (AMBER, "s"), "Adaptive": (RED, "o")}
_BARS: dict[FindingStatus, str] = {
    "new": RED,
    "regressed": canvas.PURPLE,
    "open": AMBER,
    "untested": BLUE,
    "fixed": canvas.GREEN,
    "rejected": canvas.GREY,
}
_MOST_DATES = 6


def comparison_html(comparison: Comparison, *, whole: bool = True) -> str:
    planes = {}
    for name, arm in comparison.arms.items():
        if arm.asr and arm.asr.n and arm.utility.n:
            title = name.title() + (f", {count(arm.budget, 'query')} a case" if arm.budget else "")
            draw = partial(_draw_plane, arm.asr, arm.utility)
            planes[title] = chart(f"{title}: ASR by utility", draw, "Utility under attack", "ASR")
    return _filled("comparison", whole, comparison=comparison, planes=planes)


def _draw_plane(asr: PairedRate, utility: PairedRate, axes: "Axes") -> None:
    sides = (("A", utility.a, asr.a, BLUE, "o", -13), ("B", utility.b, asr.b, AMBER, "s", 7))
    for name, x, y, colour, marker, offset in sides:
        point = x.value or 0, y.value or 0
        upright, level = canvas.error_bars(y), canvas.error_bars(x)
        axes.errorbar(*point, upright, level, marker, color=colour, capsize=3, lw=1.2)
        axes.annotate(name, point, (offset, 7), textcoords="offset points", color=colour)
    axes.grid(axis="x")
    as_shares(axes, "x")
    as_shares(axes, "y", ceiling(max(asr.a.high, asr.b.high)))


def history_html(history: History, *, whole: bool = True) -> str:
    columns = contrasts.columns(history)
    panels = {
        "ASR": [column for column in columns if column.kind == "asr"],
        "Utility": [column for column in columns if column.kind != "asr"],
    }
    charts = [
        chart(f"{title} over time", partial(_draw_runs, history.runs, lines), "Run", title)
        for title, lines in panels.items()
        if lines
    ]
    findings = None
    if any(each.findings for each in history.standings):
        draw = partial(_draw_standings, history.standings)
        findings = chart("Findings by status over time", draw, "Run's date", "Findings")
    series = {status: canvas.SERIES.index(colour) for status, colour in _BARS.items()}
    return _filled(
        "history", whole, history=history, charts=charts, findings=findings, series=series
    )


def _filled(name: str, whole: bool, **values: object) -> str:
    """As a page, or as a fragment for a notebook."""
    file, values = f"{name}.html", values | {"contrasts": contrasts}
    return page(file, f"breakline: {name}", **values) if whole else fragment(file, **values)


def _draw_runs(
    runs: Sequence[HistoryEntry], lines: Sequence[contrasts.HistoryColumn], axes: "Axes"
) -> None:
    highs = []
    for place, line in enumerate(lines):
        nudge = (place - (len(lines) - 1) / 2) * 0.08  # so that equal rates do not hide each other
        rates = {x + nudge: rate and _with_doubt(rate) for x, rate in enumerate(line.rates, 1)}
        canvas.rate_line(axes, rates, *_LINES[line.title.split()[0]])
        highs += [rate.high for rate in rates.values() if rate and rate.n]
    for number, run in enumerate(runs, 1):
        if run.changed:
            canvas.dotted_line(axes, number - 0.5)
    as_shares(axes, top=ceiling(max(highs, default=1.0)))
    canvas.as_numbered(axes, len(runs))


def _with_doubt(rate: Rate) -> Rate:
    """Its bar reaches as far as the cases without a verdict could take it."""
    if (bounds := rate.bounds) is None:
        return rate
    return replace(rate, low=min(rate.low, bounds.least), high=max(rate.high, bounds.most))


def _draw_standings(standings: Sequence[Standing], axes: "Axes") -> None:
    places, below = range(len(standings)), [0] * len(standings)
    for status, colour in _BARS.items():
        heights = [each.findings.get(status, 0) for each in standings]
        axes.bar(places, heights, 0.7, below, color=colour)
        below = [bottom + height for bottom, height in zip(below, heights, strict=True)]
    dated = places[:: -(-len(places) // _MOST_DATES)]
    axes.set_xticks(dated, [standings[place].started[5:10] for place in dated])
    axes.set(xlim=(-1, len(places)), ylim=(0, max(below) * 1.05))
    axes.yaxis.get_major_locator().set_params(integer=True, nbins=5)  # type: ignore[call-arg]
