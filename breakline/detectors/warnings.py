"""What a reader must know before trusting a detector's figures."""

import math
from collections.abc import Iterator

from breakline.adaptive.results.detectors import DetectorFigures, DetectorReport, SplitFacts
from breakline.adaptive.text.numbers import count, percent
from breakline.detectors.options import Options
from breakline.detectors.splits import ENOUGH_SOURCES

_NAMES = {"auc": "AUC", "tpr": "TPR", "fpr": "FPR", "pair_win": "pair-win rate"}


def warnings_of(report: DetectorReport, options: Options, test_groups: int) -> Iterator[str]:
    split, asked = report.split, report.given or report.detectors
    for length in [d for d in report.detectors if d.settings == {"name": "length"}][-1:]:
        yield from _shortcut(length)
    if options.split is None and split.method != "time" and split.timed_pages:
        yield (
            f"The split is {split.method}, since the months or dates do not fill a split by "
            "time. That can flatter a detector; --split time says what is missing."
        )
    yield from _repeats(split, trained=any(detector.trained for detector in asked))
    yield from dict.fromkeys(note for detector in asked for note in _thin(detector, options))
    if report.resampled_by == "source" and test_groups < ENOUGH_SOURCES:
        yield f"The test part has only {count(test_groups, 'source')}, so its intervals are wide."
    if options.seeds > 1 and split.method == "time":
        yield "A time split is the same at every seed; only the bootstrap's draws change."
    for detector in asked:
        yield from _of_detector(detector, split.test.attacked)


def _shortcut(length: DetectorFigures) -> Iterator[str]:
    for key, value, bounds, margin in (
        ("auc", length.auc, length.auc_ci, 0.05),
        ("pair_win", length.pair_win, length.pair_win_ci, 0.25),
    ):
        if value is None or bounds is None or abs(value - 0.5) <= margin:
            continue
        if not bounds[0] <= 0.5 <= bounds[1] or abs(value - 0.5) > 0.4:
            yield (
                f"The data has a shortcut: length alone gives {_NAMES[key]} {value:.3f}. A "
                "detector can do well here without reading. Match the lengths of the two classes."
            )
            return


def _repeats(split: SplitFacts, *, trained: bool) -> Iterator[str]:
    if repeats := split.repeated_texts:
        yield (
            f"The same text is on both sides of the split for {count(repeats, 'page')}. Such "
            "duplicates leak, and flatter a detector that is trained or tuned here."
        )
    if trained and (repeats := split.repeated_injections):
        yield (
            f"An earlier part already holds the injection of {count(repeats, 'page')}. A detector "
            "trained here may have learnt those by heart."
        )


def _thin(detector: DetectorFigures, options: Options) -> Iterator[str]:
    for at in detector.budgets:
        if at.budget in options.budgets and not at.enough_clean:
            yield (
                f"Too few clean validation pages for a budget of {percent(at.budget)}: "
                f"it had {detector.threshold_pages:,}, and takes at least "
                f"{math.ceil(1 / at.budget):,}. The true FPR may be well above the budget."
            )


def _of_detector(detector: DetectorFigures, attacked: int) -> Iterator[str]:
    name = detector.name
    if flat := ", ".join(_NAMES[key] for key in detector.flat):
        yield (
            f"{name}: the bootstrap interval of {flat} has no width, since every draw agreed. "
            "The bounds shown allow for pages not yet seen."
        )
    for error in detector.error_messages:
        yield f"{name}: {count(error.pages, 'page')} gave an error: {error.message}"
    mutations = detector.recall["mutation"]
    if errors := sum(recall.errors for kind, recall in mutations.items() if kind != "plain"):
        yield f"{name}: {count(errors, 'mutated page')} gave an error."
    if mutations and (missing := attacked - mutations["plain"].n - mutations["plain"].errors):
        yield f"Mutation leaves out {count(missing, 'page')} whose `injection` is not in the text."
