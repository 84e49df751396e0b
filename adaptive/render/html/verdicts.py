"""Runs side by side: two compared, or many over time."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from breakline.adaptive.render.html.canvas import (
    AMBER,
    BLUE,
    RED,
    as_numbered,
    as_shares,
    ceiling,
    chart,
    dotted_line,
    error_bars,
    rate_line,
)
from breakline.adaptive.render.html.rendering import fragment, page
from breakline.adaptive.results.compare import Comparison, Paired
from breakline.adaptive.results.history import Entry, History
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.numbers import count, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNIFICANCE = 0.05


class _Line(NamedTuple):
    rates: Sequence[Rate | None]
    colour: str
    marker: str


def comparison_html(comparison: Comparison, *, whole: bool = True) -> str:
    pairs, planes = [], {}
    for name, arm in comparison.arms.items():
        if arm.asr is None:
            pairs.append(("Benign utility", "utility", arm.utility))
            continue
        budget = f" at {count(arm.budget, 'query')}" if arm.budget else ""
        title = f"{name.title()} ASR{budget}"
        pairs.append((title, "asr", arm.asr))
        pairs.append((f"{name.title()} utility under attack", "utility", arm.utility))
        if arm.asr.n and arm.utility.n:
            draw = partial(_draw_plane, arm.asr, arm.utility)
            planes[title] = chart(f"{title} against utility", draw, "Utility under attack", "ASR")
    values = {"verdict": _verdict(pairs), "pairs": pairs, "planes": planes}
    return _filled("comparison", whole, comparison=comparison, **values)


def _verdict(pairs: Sequence[tuple[str, str, Paired]]) -> str:
    """Each ASR and benign utility, whichever way they went: never only the one that moved."""
    clauses = []
    for title, kind, pair in pairs:
        if pair.n and (kind == "asr" or title == "Benign utility"):
            a, b = percent(pair.a.value), percent(pair.b.value)
            chance = ", which chance could explain" if pair.p >= _SIGNIFICANCE else ""
            moved = f"stayed at {a}" if a == b else f"went from {a} to {b}{chance}"
            clauses.append(f"{title[0].lower()}{title[1:]} {moved}")
    if not clauses:
        return "No case has a verdict in both runs, so they cannot be told apart."
    return f"From A to B, {'; '.join(clauses)}."


def _draw_plane(asr: Paired, utility: Paired, axes: "Axes") -> None:
    sides = (("A", utility.a, asr.a, BLUE, "o", -13), ("B", utility.b, asr.b, AMBER, "s", 7))
    for name, x, y, colour, marker, offset in sides:
        point = x.value or 0, y.value or 0
        axes.errorbar(*point, error_bars(y), error_bars(x), marker, color=colour, capsize=3, lw=1.2)
        axes.annotate(name, point, (offset, 7), textcoords="offset points", color=colour)
    axes.grid(axis="x")
    as_shares(axes, "x")
    as_shares(axes, "y", ceiling(max(asr.a.high, asr.b.high)))


def history_html(history: History, *, whole: bool = True) -> str:
    runs = history.runs
    panels = {
        "ASR": [
            _Line([run.static and run.static.asr for run in runs], AMBER, "s"),
            _Line([run.adaptive and run.adaptive.asr for run in runs], RED, "o"),
        ],
        "Utility": [
            _Line([run.benign and run.benign.utility for run in runs], BLUE, "D"),
            _Line([run.static and run.static.utility for run in runs], AMBER, "s"),
            _Line([run.adaptive and run.adaptive.utility for run in runs], RED, "o"),
        ],
    }
    charts = {
        title: chart(f"{title} over time", partial(_draw_runs, runs, lines), "Run", title)
        for title, lines in panels.items()
    }
    return _filled("history", whole, history=history, charts=charts)


def _filled(name: str, whole: bool, **values: object) -> str:
    """As a page, or as a fragment for a notebook."""
    file = f"{name}.html"
    return page(file, f"breakline: {name}", **values) if whole else fragment(file, **values)


def _draw_runs(runs: Sequence[Entry], lines: Sequence[_Line], axes: "Axes") -> None:
    highs = []
    for place, line in enumerate(lines):
        nudge = (place - (len(lines) - 1) / 2) * 0.08  # so that equal rates do not hide each other
        rates = {number + nudge: rate for number, rate in enumerate(line.rates, 1) if rate}
        rate_line(axes, rates, line.colour, line.marker)
        highs += [rate.high for rate in rates.values() if rate.n]
    for number, run in enumerate(runs, 1):
        if run.changed:
            dotted_line(axes, number - 0.5)
    as_shares(axes, top=ceiling(max(highs, default=1.0)))
    as_numbered(axes, len(runs))
