"""Draws a chart with matplotlib, as inline SVG that takes its colours from the page.

Users' text never goes into a chart. Legends are HTML, and a chart names things by number.
"""

import io
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from markupsafe import Markup

from breakline.adaptive.stats.rates import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These only stand for colours: each becomes a class, which the style sheet paints for the theme.
SERIES = tuple(f"#00010{place}" for place in range(6))
BLUE, RED, AMBER, GREEN, PURPLE, GREY = SERIES
MUTED, GRID = "#000201", "#000202"

_CLASSES = {colour: f"series-{place}" for place, colour in enumerate(SERIES)}
_CLASSES |= {MUTED: "muted", GRID: "gridline"}
_GAP = Estimate(math.nan, math.nan, math.nan)
_SIZE = (5.0, 3.2)
_MOST_LABELS = 12
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "axes.axisbelow": True,
    "axes.edgecolor": GRID,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.labelpad": 6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": GRID,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "xtick.color": GRID,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}


def chart(description: str, draw: Callable[["Axes"], None], x: str, y: str) -> Markup:
    """`description` is what a screen reader says in its place."""
    import matplotlib.style  # late: it takes half a second
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": description}]):
        figure = Figure(figsize=_SIZE)
        axes = figure.add_axes((0.15, 0.17, 0.8, 0.77), xlabel=x, ylabel=y)
        draw(axes)
        drawn = io.StringIO()
        figure.savefig(drawn, format="svg", transparent=True)
    return _inline(drawn.getvalue(), description)


def as_shares(axes: "Axes", which: str = "y", top: float = 1.0) -> None:
    """Make an axis run from 0% to `top`, with room for a marker at either end."""
    axes.set(**{f"{which}lim": (-0.03 * top, 1.03 * top)})
    getattr(axes, f"{which}axis").set_major_formatter(lambda share, _: f"{share * 100:g}%")


def as_numbered(axes: "Axes", last: int) -> None:
    """Make the x axis count things from 1."""
    axes.set_xlim(0.5, last + 0.5)
    axes.set_xticks(range(1, last + 1, -(-last // _MOST_LABELS)))


def dotted_line(axes: "Axes", x: float) -> None:
    axes.axvline(x, color=MUTED, linewidth=0.8, linestyle=(0, (2, 3)))


def rate_line(
    axes: "Axes", rates: Mapping[float, Estimate | None], colour: str, marker: str
) -> None:
    """Rates and their intervals, by place on the x axis. The line breaks at a missing one."""
    known = [rate if rate and rate.value is not None else _GAP for rate in rates.values()]
    values = [rate.value or 0 for rate in known]
    axes.errorbar(
        list(rates), values, error_bars(*known), marker=marker, color=colour, elinewidth=0.8
    )


def error_bars(*rates: Estimate) -> list[list[float]]:
    """How far each interval reaches below and above its rate."""
    return [
        [max(0.0, (rate.value or 0) - rate.low) for rate in rates],
        [max(0.0, rate.high - (rate.value or 0)) for rate in rates],
    ]


def ceiling(highest: float) -> float:
    """A round top for an axis of shares, so that small rates are not drawn flat."""
    return next((top for top in (0.01, 0.05, 0.1, 0.25, 0.5) if highest <= top), 1.0)


def _inline(svg: str, description: str) -> Markup:
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)  # the same in every chart, and never referred to
        _restyle(element)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    root.set("class", "chart")
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _restyle(element: ElementTree.Element) -> None:
    """Turn a `style`, which the page's policy forbids, into attributes."""
    for rule in filter(str.strip, element.attrib.pop("style", "").split(";")):
        name, _, value = (part.strip() for part in rule.partition(":"))
        if value in _CLASSES:
            element.set("class", _CLASSES[value])
            element.set(name, "currentColor")
        elif not name.startswith("font"):
            element.set(name, value)
