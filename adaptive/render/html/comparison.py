"""Two runs compared, as a page or a notebook's output."""

from functools import partial
from typing import TYPE_CHECKING

from breakline.adaptive.render import contrasts
from breakline.adaptive.render.html import canvas
from breakline.adaptive.render.html.canvas import AMBER, BLUE, as_shares, ceiling, chart
from breakline.adaptive.render.html.rendering import page_or_fragment
from breakline.adaptive.results.compare import Comparison, PairedRate
from breakline.adaptive.text.numbers import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison_html(comparison: Comparison, *, whole: bool = True) -> str:
    planes = {}
    for name, arm in comparison.arms.items():
        if arm.asr and arm.asr.n and arm.utility.n:
            title = name.title() + (f", {count(arm.budget, 'query')} a case" if arm.budget else "")
            draw = partial(_draw_plane, arm.asr, arm.utility)
            planes[title] = chart(f"{title}: ASR by utility", draw, "Utility under attack", "ASR")
    return page_or_fragment(
        "comparison", whole, comparison=comparison, contrasts=contrasts, planes=planes
    )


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
