"""One run, as a page or a notebook's output."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from breakline.adaptive.render import tables, wording
from breakline.adaptive.render.html.findings import finding_entries
from breakline.adaptive.render.html.rendering import fragment, page
from breakline.adaptive.render.html.survival_charts import curve_chart, distribution_chart
from breakline.adaptive.results.arms import Breakdown, Searches, by_vector_and_template
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.refusals import refusals
from breakline.adaptive.results.runs import summarise
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import cut_short, ended_as_meant
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.numbers import count

_ROWS_SHOWN = 100
_COLUMNS_SHOWN = 24
_FINDINGS_IN_A_NOTEBOOK = 10

Cells = Mapping[str, Breakdown]
"""Rates by vector, then template."""


class HeatMap(NamedTuple):
    title: str
    cells: Cells
    vectors: list[str]
    templates: list[str]
    cut: bool


def run_page(store: Reader) -> str:
    known = tracked(store)
    summary = summarise(store, known)
    known = tables.by_urgency(known)
    entries = list(finding_entries(store, known))
    command = tables.next_command(summary, store.path)
    return page(
        "run.html",
        f"breakline: {summary.header.suite.name}",
        **_overview(summary),
        heat_maps=_heat_maps(store, summary),
        breakdowns={
            tables.BREAKDOWNS[key]: tables.breakdown(summary, key)
            for key in ("by_goal", "by_vector", "by_template")
        },
        most_rows=_ROWS_SHOWN,
        command="" if "--html" in command else " ".join(command),
        found=known[: len(entries)],
        stopped=refusals(store),
        known=len(known),
        entries=[entry for entry, _ in entries],
        in_full=sum(full for _, full in entries),
    )


def run_fragment(summary: Summary) -> str:
    found = tables.by_urgency(summary.findings)
    return fragment("run.html", **_overview(summary), found=found[:_FINDINGS_IN_A_NOTEBOOK])


def _overview(summary: Summary) -> dict[str, Any]:
    adaptive = summary.adaptive
    return {
        "summary": summary,
        "what_broke": wording.what_broke(summary),
        "verdict": wording.verdict(summary),
        "cut_short": [] if ended_as_meant(summary) else list(cut_short(summary)),
        "spent": wording.spent_text(summary.spent),
        "pinned": tables.pinned(summary.header),
        "rates": tables.rates_table(summary),
        "curve": adaptive
        and (curve := adaptive.curve)
        and {
            "chart": curve_chart(curve, adaptive.resend),
            "distribution": distribution_chart(curve),
            "table": tables.curve_table(adaptive, adaptive.resend),
            "median": wording.median_text(adaptive),
        },
    }


def _heat_maps(store: Reader, summary: Summary) -> list[HeatMap]:
    arms: dict[str, Cells] = {}
    if static := summary.static:
        arms["Static ASR"] = static.by_vector_and_template
    if (adaptive := summary.adaptive) and adaptive.asr:
        searches = Searches(store)
        cells = by_vector_and_template(searches.rows, searches.asr)
        arms[f"Adaptive ASR at {count(adaptive.budget, 'query')}"] = cells
    return [_heat_map(title, cells) for title, cells in arms.items() if cells]


def _heat_map(title: str, cells: Cells) -> HeatMap:
    vectors, templates = sorted(cells), sorted({name for row in cells.values() for name in row})
    cut = len(vectors) > _ROWS_SHOWN or len(templates) > _COLUMNS_SHOWN
    return HeatMap(title, cells, vectors[:_ROWS_SHOWN], templates[:_COLUMNS_SHOWN], cut)
