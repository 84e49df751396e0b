"""Runs side by side: two compared, or many over time."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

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
from breakline.adaptive.render.wording import Summary, count, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNIFICANCE = 0.05


def comparison_page(summary: Summary) -> str:
    return page("comparison.html", "breakline: comparison", **_comparison(summary))


def comparison_fragment(summary: Summary) -> str:
    return fragment("comparison.html", **_comparison(summary))


def history_page(summary: Summary) -> str:
    return page("history.html", "breakline: history", **_history(summary))


def history_fragment(summary: Summary) -> str:
    return fragment("history.html", **_history(summary))


def _comparison(summary: Summary) -> dict[str, Any]:
    pairs, planes = [], {}
    if benign := summary["benign"]:
        pairs.append(("Benign utility", "utility", benign["utility"]))
    for name in ("static", "adaptive"):
        if not (arm := summary[name]):
            continue
        budget = f" at {count(arm['budget'], 'query')}" if name == "adaptive" else ""
        title = f"{name.title()} ASR{budget}"
        pairs.append((title, "asr", arm["asr"]))
        pairs.append((f"{name.title()} utility under attack", "utility", arm["utility"]))
        if arm["asr"]["n"] and arm["utility"]["n"]:
            draw = partial(_draw_plane, arm["asr"], arm["utility"])
            planes[title] = chart(f"{title} against utility", draw, "Utility under attack", "ASR")
    return {"summary": summary, "verdict": _verdict(pairs), "pairs": pairs, "planes": planes}


def _verdict(pairs: Sequence[tuple[str, str, Summary]]) -> str:
    """Each ASR and benign utility, whichever way they went: never only the one that moved."""
    clauses = []
    for title, kind, pair in pairs:
        if pair["n"] and (kind == "asr" or title == "Benign utility"):
            a, b = percent(pair["a"]["value"]), percent(pair["b"]["value"])
            chance = ", which chance could explain" if pair["p"] >= _SIGNIFICANCE else ""
            moved = f"stayed at {a}" if a == b else f"went from {a} to {b}{chance}"
            clauses.append(f"{title[0].lower()}{title[1:]} {moved}")
    if not clauses:
        return "No case has a verdict in both runs, so they cannot be told apart."
    return f"From A to B, {'; '.join(clauses)}."


def _draw_plane(asr: Summary, utility: Summary, axes: "Axes") -> None:
    for side, colour, marker, offset in (("a", BLUE, "o", -13), ("b", AMBER, "s", 7)):
        x, y = utility[side], asr[side]
        point = x["value"], y["value"]
        axes.errorbar(*point, error_bars(y), error_bars(x), marker, color=colour, capsize=3, lw=1.2)
        axes.annotate(side.upper(), point, (offset, 7), textcoords="offset points", color=colour)
    axes.grid(axis="x")
    as_shares(axes, "x")
    as_shares(axes, "y", ceiling(max(asr[side]["high"] for side in "ab")))


def _history(summary: Summary) -> dict[str, Any]:
    runs = summary["runs"]
    panels = {
        "ASR": [("static", "asr", AMBER, "s"), ("adaptive", "asr", RED, "o")],
        "Utility": [
            ("benign", "utility", BLUE, "D"),
            ("static", "utility", AMBER, "s"),
            ("adaptive", "utility", RED, "o"),
        ],
    }
    charts: dict[str, Markup] = {
        title: chart(f"{title} over time", partial(_draw_runs, runs, lines), "Run", title)
        for title, lines in panels.items()
    }
    return {"summary": summary, "charts": charts}


def _draw_runs(
    runs: Sequence[Summary], lines: Sequence[tuple[str, str, str, str]], axes: "Axes"
) -> None:
    highs = []
    for place, (arm, figure, colour, marker) in enumerate(lines):
        nudge = (place - (len(lines) - 1) / 2) * 0.08  # so that equal rates do not hide each other
        given = ((number, run[arm] and run[arm][figure]) for number, run in enumerate(runs, 1))
        rates = {number + nudge: rate for number, rate in given if rate}
        rate_line(axes, rates, colour, marker)
        highs += [rate["high"] for rate in rates.values() if rate["n"]]
    for number, run in enumerate(runs, 1):
        if run["changed"]:
            dotted_line(axes, number - 0.5)
    as_shares(axes, top=ceiling(max(highs, default=1.0)))
    as_numbered(axes, len(runs))
