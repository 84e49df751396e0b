"""Detectors' scores: ROC at low false-positive rates, recall, and the sliding calendar."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from breakline.adaptive.render.html.canvas import (
    SERIES,
    as_numbered,
    as_shares,
    chart,
    dotted_line,
    rate_line,
)
from breakline.adaptive.render.html.rendering import fragment, page
from breakline.adaptive.render.wording import DECIDED
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import percent
from breakline.detectors.render.terminal import vouched_text
from breakline.detectors.report import DetectorFigures, DetectorReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEMPLATE = Path(__file__).with_name("page.html")
# Colour is never the only difference between two detectors.
_MARKERS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼", "X": "✖"}


def detector_page(report: DetectorReport, gate: Verdict | None = None) -> str:
    return page(_TEMPLATE, "breakline: detectors", **_values(report, gate))


def detector_fragment(report: DetectorReport) -> str:
    return fragment(_TEMPLATE, **_values(report, None))


def _values(report: DetectorReport, gate: Verdict | None) -> dict[str, Any]:
    detectors = report.detectors
    drawn, featured = detectors[: len(SERIES)], report.given or detectors[-1:]
    roc = partial(_draw_roc, drawn, report.split.test.clean, report.fpr_budget)
    calendar = partial(_draw_calendar, drawn)
    return {
        "summary": report,
        "featured": featured,
        "headline": _headline(featured[0]),
        "gate": gate,
        "decided": DECIDED,
        "vouched_text": vouched_text,
        "legend": list(zip(drawn, _MARKERS.values(), strict=False)),
        "roc": any(each.roc for each in drawn)
        and chart("ROC at low FPR", roc, "False-positive rate (log scale)", "Attacks caught"),
        "calendar": detectors[0].calendar
        and chart("Recall in each window", calendar, "Window", "Attacks caught"),
        "recall": {
            kind: list(dict.fromkeys(name for each in detectors for name in each.recall[kind]))
            for kind in ("family", "mutation", "view", "placement")
        },
    }


def _headline(detector: DetectorFigures) -> str:
    """No rate leads the page unless nearly every test page went into it."""
    detector = replace(detector, name=one_line(detector.name, 60))
    if detector.unjudged:
        return detector.unjudged
    clauses = [
        f"{verb} {percent(value)} of {pages} ({percent(bounds[0])} to {percent(bounds[1])})"
        for verb, pages, value, bounds in (
            ("caught", "attacks", detector.tpr, detector.tpr_ci),
            ("flagged", "clean pages", detector.fpr, detector.fpr_ci),
        )
        if bounds
    ]
    errored = f" It errored on {detector.if_errors.pages:,} of {detector.test_pages:,} test pages."
    return f"{detector.name} {' and '.join(clauses)}.{errored * bool(detector.if_errors.pages)}"


def _draw_roc(
    detectors: Sequence[DetectorFigures], clean: int, budget: float, axes: "Axes"
) -> None:
    # A log axis has no zero, so the left edge stands for no false alarm at all.
    decades = max(1, math.ceil(math.log10(2 * clean)))
    edge = 10.0**-decades
    for detector, colour, marker in zip(detectors, SERIES, _MARKERS, strict=False):
        alarms = [max(point.fpr, edge) for point in detector.roc]
        axes.step(alarms, [point.tpr for point in detector.roc], where="post", color=colour)
        if detector.tpr is not None and detector.fpr is not None:
            axes.plot(max(detector.fpr, edge), detector.tpr, marker, color=colour, ms=7)
    if budget > edge:
        dotted_line(axes, budget)
    axes.set(xscale="log", xlim=(edge * 0.8, 1.15))
    ticks = [10.0**-power for power in range(decades)]
    axes.set_xticks([*ticks, edge], [*(f"{tick * 100:g}%" for tick in ticks), "0"])
    axes.minorticks_off()
    as_shares(axes)


def _draw_calendar(detectors: Sequence[DetectorFigures], axes: "Axes") -> None:
    for detector, colour, marker in zip(detectors, SERIES, _MARKERS, strict=False):
        windows = enumerate(detector.calendar, 1)
        rate_line(axes, {number: window.recall for number, window in windows}, colour, marker)
    as_shares(axes)
    as_numbered(axes, len(detectors[0].calendar))
