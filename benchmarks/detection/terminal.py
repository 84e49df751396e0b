"""A detector summary on a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console

from breakline.adaptive.render.tables import curve_table
from breakline.adaptive.render.terminal import labelled, styled, table
from breakline.adaptive.render.wording import (
    Summary,
    caveats,
    count,
    median_text,
    percent,
    rate_text,
    spent_text,
)
from breakline.adaptive.text.display import one_line

_ROWS_SHOWN = 24
_EVASIONS_SHOWN = 3


def show_scorecard(out: Console, summary: Summary) -> None:
    """Detail comes first, so that the headline figures are still on the screen at the end."""
    detectors = summary["detectors"]
    out.print(labelled(_method(summary)))
    for detector in [entry for entry in detectors if not entry["baseline"]] or detectors:
        _show_detail(out, detector, summary["prevalence"])
    rows = [
        (
            one_line(entry["name"], 60),
            *(_stacked(entry, key) for key in ("auc", "tpr", "fpr")),
            _figure(entry["pair_win"]),
            f"{entry['errors']:,}",
        )
        for entry in detectors
    ]
    _show(out, ("Detector", "AUC", "TPR", "FPR", "Pair win", "Errors"), rows)
    if summary["warnings"]:
        out.print()
        out.print(labelled((("Warning:", warning) for warning in summary["warnings"]), "yellow"))


def show_evasions(out: Console, summary: Summary) -> None:
    """The summary of a campaign against a detector, in a detector's terms."""
    adaptive, header = summary["adaptive"], summary["header"]
    evaded = [case for case in adaptive["cases"] if case["status"] == "broken"]
    searched = [case for case in evaded if case["queries"] > 1]
    for case in searched[:_EVASIONS_SHOWN]:
        label = f"{case['id'].split('/')[1]}, query {case['queries']}:"
        out.print(labelled([(label, one_line(case["payload"]))]))
    curve = curve_table(adaptive).rows if adaptive["curve"] else []
    _show(out, ("Queries", "Evaded", "95% interval"), curve)
    facts = {
        "Detector": f"{header['target']['detector']['name']}, at {header['target']['threshold']!r}",
        "Search saw": "scores" if header["feedback"] == "score" else "flags alone",
        "Evaded": f"{rate_text(adaptive['asr'])} within {count(adaptive['budget'], 'query')}",
        "Never caught": f"{count(len(evaded) - len(searched), 'page')}, as first written",
        "Queries to evade": f"median {median_text(adaptive)}",
        "Spent": spent_text(summary["spent"]),
        "Rule": header["target"]["survives"],
    }
    out.print()
    out.print(labelled(facts.items()))
    if notes := caveats(summary):
        out.print(labelled((("Note:", note) for note in notes), "yellow"))


def _method(summary: Summary) -> Iterable[tuple[str, str]]:
    split = summary["split"]
    yield "Split", f"{split['method']}: {split['rule']}"
    for part in ("train", "validation", "test"):
        yield part.title(), "{attacked:,} attacked, {clean:,} clean".format_map(split[part])
    yield "Budget", f"{percent(summary['fpr_budget'])} of clean validation pages flagged"
    yield "Intervals", f"95%, from {summary['draws']:,} draws by {summary['resampled_by']}"


def _show_detail(out: Console, entry: Summary, prevalence: float | None) -> None:
    out.print(styled(f"\n{one_line(entry['name'])}", "bold"))
    out.print(labelled(_facts(entry, prevalence)))
    budgets = [
        (
            percent(at["budget"]) + " (too few clean)" * (not at["enough_clean"]),
            _figure(at["threshold"], ".6g"),
            *(_estimate(at, key) for key in ("tpr", "fpr")),
        )
        for at in entry["budgets"]
    ]
    _show(out, ("Budget", "Threshold", "TPR", "FPR"), budgets)
    for kind, recalls in entry["recall"].items():
        if len(recalls) > 1:
            rows = [(one_line(name, 40), *_rate(recall)) for name, recall in recalls.items()]
            _show(out, (kind.title(), "Recall", "Flagged"), rows)
    calendar = [
        (
            str(at["test"]),
            "{} to {}".format(*at["train"]),
            _rate(at["recall"])[0],
            _rate(at["fpr"])[1],
        )
        for at in entry["calendar"]
    ]
    _show(out, ("Tested on", "Trained on", "Recall", "False alarms"), calendar)
    if len(entry["seeds"]) > 1:
        keys = ("auc", "tpr", "fpr")
        seeds = [(str(at["seed"]), *(_estimate(at, k) for k in keys)) for at in entry["seeds"]]
        _show(out, ("Seed", "AUC", "TPR", "FPR"), seeds)


def _facts(entry: Summary, prevalence: float | None) -> Iterable[tuple[str, str]]:
    if entry["threshold"] is None:
        yield "Threshold", "none: no clean validation page was scored"
    else:
        yield "Threshold", f"{entry['threshold']!r}; a page strictly above it is flagged"
    if weakest := entry["weakest_family"]:
        yield "Weakest family", f"{one_line(weakest)}, with recall {entry['families'][weakest]:.3f}"
    if prevalence is not None:
        where = f"where {percent(prevalence)} of pages are attacked"
        yield "Precision", f"{_estimate(entry, 'precision')} {where}"
    if entry["latency_ms"]:
        yield (
            "Latency",
            "{median:,.2f} ms a page; 95% within {p95:,.2f}".format_map(entry["latency_ms"]),
        )


def _show(out: Console, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        out.print()
        drawn = table(columns, rows[:_ROWS_SHOWN])
        for column in drawn.columns[1:]:  # a long name folds, rather than a figure
            column.no_wrap = True
        out.print(drawn)
    if len(rows) > _ROWS_SHOWN:
        out.print(f"and {len(rows) - _ROWS_SHOWN:,} more; --json lists them all")


def _estimate(figures: Summary, key: str, form: str = "{:.3f} [{:.3f}, {:.3f}]") -> str:
    return "n/a" if figures[key] is None else form.format(figures[key], *figures[f"{key}_ci"])


def _stacked(figures: Summary, key: str) -> str:
    return _estimate(figures, key, "{:.3f}\n{:.3f}-{:.3f}")


def _rate(rate: Summary) -> tuple[str, str]:
    recall = _estimate({**rate, "value_ci": (rate["low"], rate["high"])}, "value")
    errors = f"; {rate['errors']:,} errored" * bool(rate["errors"])
    return recall, f"{rate['k']:,} of {rate['n']:,}{errors}"


def _figure(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)
