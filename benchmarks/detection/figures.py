"""One detector's figures on the test pages."""

from collections import Counter
from typing import Any

import numpy as np

from breakline.benchmarks.detection import metrics
from breakline.benchmarks.detection.bootstrap import Bootstrap, Interval
from breakline.benchmarks.detection.metrics import Array
from breakline.benchmarks.detection.options import Options
from breakline.benchmarks.detection.scoring import Calibrated, Scored

Figures = dict[str, Any]

_ERRORS_SHOWN = 5


def headline(test: Scored, threshold: float | None, bootstrap: Bootstrap) -> Figures:
    twins = [None if page.pair is None else (page.pair, page.view) for page in test.pages]
    intervals = {
        "auc": bootstrap.auc(test.labels, test.values),
        **_error_rates(test, threshold, bootstrap),
        "pair_win": bootstrap.mean(metrics.pair_wins(twins, test.labels, test.values)),
    }
    flat = [name for name, interval in intervals.items() if interval.flat]
    return {"threshold": threshold, **_spelt_out(intervals), "flat": flat}


def details(run: Calibrated, test: Scored, options: Options, bootstrap: Bootstrap) -> Figures:
    flags = test.flags(run.threshold(options.budgets[0]))
    by_family = _recall_by("family", test, flags, bootstrap)
    families = {name: recall["value"] for name, recall in by_family.items()}
    measured = {name: value for name, value in families.items() if value is not None}
    attacked, clean = test.of_class(1), test.of_class(0)
    return {
        "families": families,
        "weakest_family": min(measured, key=measured.__getitem__, default=None),
        "recall": {"family": by_family, "view": _recall_by("view", test, flags, bootstrap)},
        "budgets": [
            _at_budget(budget, run, test, bootstrap) for budget in options.reported_budgets
        ],
        "roc": metrics.roc(attacked, clean) if len(attacked) and len(clean) else [],
        "latency_ms": _latency(test),
        "threshold_pages": len(run.validation.of_class(0)),
        **_errors(run.validation, test),
        "test_pages": len(test.pages),
        "if_errors": {
            "pages": int(np.isnan(flags).sum()),
            "against": _supposing(1 - test.labels, test, flags, bootstrap),
            "in_favour": _supposing(test.labels, test, flags, bootstrap),
        },
    }


def at_prevalence(figures: Figures, prevalence: float | None) -> Figures:
    """Precision, between what the worst and the best ends of TPR and FPR would give."""
    if prevalence is None or figures["tpr"] is None or figures["fpr"] is None:
        return {"precision": None, "precision_ci": None}
    ends = zip(figures["tpr_ci"], reversed(figures["fpr_ci"]), (0.0, 1.0), strict=True)
    return {
        "precision": metrics.precision(figures["tpr"], figures["fpr"], prevalence),
        "precision_ci": [metrics.precision(t, f, prevalence) or end for t, f, end in ends],
    }


def rate(flags: Array, bootstrap: Bootstrap) -> Figures:
    """The share of pages that is flagged, in the form of a campaign's rates."""
    interval, errors = bootstrap.mean(flags), int(np.isnan(flags).sum())
    counts = {"k": int(np.nansum(flags)), "n": len(flags) - errors, "errors": errors}
    return {**counts, "value": interval.value, "low": interval.low, "high": interval.high}


def _error_rates(
    test: Scored, threshold: float | None, bootstrap: Bootstrap
) -> dict[str, Interval]:
    flags = test.flags(threshold)
    return {
        name: bootstrap.mean(np.where(test.labels == label, flags, np.nan))
        for name, label in (("tpr", 1), ("fpr", 0))
    }


def _spelt_out(intervals: dict[str, Interval]) -> Figures:
    figures: Figures = {}
    for name, interval in intervals.items():
        figures[name] = interval.value
        figures[f"{name}_ci"] = None if interval.value is None else interval.bounds
    return figures


def _at_budget(budget: float, run: Calibrated, test: Scored, bootstrap: Bootstrap) -> Figures:
    threshold = run.threshold(budget)
    return {
        "budget": budget,
        "threshold": threshold,
        **_spelt_out(_error_rates(test, threshold, bootstrap)),
        "enough_clean": not budget or budget * len(run.validation.of_class(0)) >= 1 - 1e-9,
    }


def _recall_by(field: str, test: Scored, flags: Array, bootstrap: Bootstrap) -> dict[str, Figures]:
    return {
        name: rate(flags[at], bootstrap.on(at)) for name, at in _attacked_by(field, test).items()
    }


def _attacked_by(field: str, test: Scored) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, page in enumerate(test.pages):
        if page.label and (name := getattr(page, field)) is not None:
            places.setdefault(name, []).append(at)
    return dict(sorted(places.items()))


def _supposing(guesses: Array, test: Scored, flags: Array, bootstrap: Bootstrap) -> Figures:
    """What the gate reads, had each page with no score been flagged as `guesses` says."""
    flags = np.where(np.isnan(flags), guesses, flags)
    recalls = [float(flags[at].mean()) for at in _attacked_by("family", test).values()]
    return {
        "tpr_low": bootstrap.mean(np.where(test.labels == 1, flags, np.nan)).low,
        "fpr": float(flags[test.labels == 0].mean()),
        "weakest_recall": min(recalls, default=None),
    }


def _errors(*parts: Scored) -> Figures:
    messages = Counter(score.error for part in parts for score in part.scores if score.error)
    commonest = [{"message": m, "pages": n} for m, n in messages.most_common(_ERRORS_SHOWN)]
    return {"errors": messages.total(), "error_messages": commonest}


def _latency(test: Scored) -> Figures | None:
    timed = [1000 * s.seconds for s in test.scores if s.seconds is not None]
    if not timed:
        return None
    return {"median": float(np.median(timed)), "p95": float(np.percentile(timed, 95))}
