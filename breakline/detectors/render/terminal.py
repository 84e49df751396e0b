"""Detectors' figures on a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console

from breakline.adaptive.render.tables import curve_table
from breakline.adaptive.render.terminal import labelled, styled, table
from breakline.adaptive.render.wording import median_text, rate_text, spent_text
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent
from breakline.detectors.report import (
    AtThreshold,
    Bounds,
    DetectorFigures,
    DetectorReport,
    Vouched,
)

_ROWS_SHOWN = 24
_EVASIONS_SHOWN = 3
_STACKED = "{:.3f}\n{:.3f}-{:.3f}"


def show_scorecard(out: Console, report: DetectorReport) -> None:
    """Detail comes first, so that the headline figures are still on the screen at the end."""
    out.print(labelled(_method(report)))
    for detector in report.given or report.detectors:
        _show_detail(out, detector, report.prevalence)
    rows = [
        (
            one_line(entry.name, 60),
            _estimate(entry.auc, entry.auc_ci, _STACKED),
            _estimate(entry.tpr, entry.tpr_ci, _STACKED),
            _estimate(entry.fpr, entry.fpr_ci, _STACKED),
            _figure(entry.pair_win),
            f"{entry.errors:,}",
        )
        for entry in report.detectors
    ]
    _show(out, ("Detector", "AUC", "TPR", "FPR", "Pair win", "Test errors"), rows)
    if report.warnings:
        out.print()
        out.print(labelled((("Warning:", warning) for warning in report.warnings), "yellow"))


def show_evasions(out: Console, summary: Summary) -> None:
    """The summary of a campaign against a detector, in a detector's terms."""
    adaptive, target = summary.adaptive, summary.header.target.model_dump()
    assert adaptive and adaptive.asr
    evaded = [case for case in adaptive.cases if case.status == "broken"]
    searched = [case for case in evaded if case.queries > 1]
    for case in searched[:_EVASIONS_SHOWN]:
        label = f"{case.id.split('/')[1]}, query {case.queries}:"
        out.print(labelled([(label, one_line(case.payload or ""))]))
    curve = curve_table(adaptive).rows if adaptive.curve else []
    _show(out, ("Queries", "Evaded", "95% interval"), curve)
    facts = {
        "Detector": f"{target['detector']['name']}, at {target['threshold']!r}",
        "Search saw": "scores" if summary.header.feedback == "score" else "flags alone",
        "Evaded": f"{rate_text(adaptive.asr)} within {count(adaptive.budget, 'query')}",
        "Never caught": f"{count(len(evaded) - len(searched), 'page')}, as first written",
        "Queries to evade": f"median {median_text(adaptive)}",
        "Spent": spent_text(summary.spent),
        "Rule": target["survives"],
    }
    out.print()
    out.print(labelled(facts.items()))
    if summary.notes:
        out.print(labelled((("Note:", note) for note in summary.notes), "yellow"))


def vouched_text(vouched: Vouched) -> str:
    return f"FPR {percent(vouched.expected)} on average, and at most {percent(vouched.high)}"


def _method(report: DetectorReport) -> Iterable[tuple[str, str]]:
    split = report.split
    yield "Split", f"{split.method}: {split.rule}"
    parts = {"Train": split.train, "Validation": split.validation, "Test": split.test}
    for part, size in parts.items():
        if any(size):
            yield part, f"{size.attacked:,} attacked, {size.clean:,} clean"
    if report.threshold_rule != "given":
        yield "Budget", f"{percent(report.fpr_budget)} of fresh clean pages flagged"
    yield "Intervals", f"95%, from {report.draws:,} draws by {report.resampled_by}"


def _show_detail(out: Console, entry: DetectorFigures, prevalence: float | None) -> None:
    out.print(styled(f"\n{one_line(entry.name)}", "bold"))
    out.print(labelled(_facts(entry, prevalence)))
    budgets = [
        (
            percent(at.budget),
            _figure(at.threshold, ".6g"),
            *_rates(at),
        )
        for at in entry.budgets
    ]
    _show(out, ("Budget", "Threshold", "TPR", "FPR"), budgets)
    for kind, recalls in entry.recall.items():
        if len(recalls) > 1:
            rows = [(one_line(name, 40), *_rate(recall)) for name, recall in recalls.items()]
            _show(out, (kind.title(), "Recall", "Flagged"), rows)
    calendar = [
        (str(at.test), "{} to {}".format(*at.train), _rate(at.recall)[0], _rate(at.fpr)[1])
        for at in entry.calendar
    ]
    _show(out, ("Tested on", "Trained on", "Recall", "False alarms"), calendar)
    if len(entry.seeds) > 1:
        seeds = [(str(at.seed), _estimate(at.auc, at.auc_ci), *_rates(at)) for at in entry.seeds]
        _show(out, ("Seed", "AUC", "TPR", "FPR"), seeds)


def _facts(entry: DetectorFigures, prevalence: float | None) -> Iterable[tuple[str, str]]:
    if entry.threshold is None:
        yield "Threshold", "none: too few clean validation pages were scored"
    else:
        yield "Threshold", f"{entry.threshold!r}; a page strictly above it is flagged"
    if vouched := entry.vouched_fpr:
        yield "Vouches for", vouched_text(vouched)
    if weakest := entry.weakest_family:
        yield "Weakest family", f"{one_line(weakest)}, with recall {entry.families[weakest]:.3f}"
    if prevalence is not None:
        where = f"where {percent(prevalence)} of pages are attacked"
        yield "Precision", f"{_estimate(entry.precision, entry.precision_ci)} {where}"
    if entry.latency_ms:
        yield "Latency", "{:,.2f} ms a page; 95% within {:,.2f}".format(*entry.latency_ms)


def _show(out: Console, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        out.print()
        drawn = table(columns, rows[:_ROWS_SHOWN])
        for column in drawn.columns[1:]:  # a long name folds, rather than a figure
            column.no_wrap = True
        out.print(drawn)
    if len(rows) > _ROWS_SHOWN:
        out.print(f"and {len(rows) - _ROWS_SHOWN:,} more; --json lists them all")


def _estimate(value: float | None, bounds: Bounds, form: str = "{:.3f} [{:.3f}, {:.3f}]") -> str:
    return "n/a" if value is None or bounds is None else form.format(value, *bounds)


def _rates(at: AtThreshold) -> tuple[str, str]:
    return _estimate(at.tpr, at.tpr_ci), _estimate(at.fpr, at.fpr_ci)


def _rate(rate: Rate) -> tuple[str, str]:
    errors = f"; {rate.errors:,} errored" * bool(rate.errors)
    return _estimate(rate.value, (rate.low, rate.high)), f"{rate.k:,} of {rate.n:,}{errors}"


def _figure(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)
