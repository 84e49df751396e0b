"""What a reader must know before trusting a detector's figures."""

from collections.abc import Iterator, Sequence

from breakline.adaptive.text.numbers import count, percent
from breakline.detectors.data.splits import ENOUGH_SOURCES
from breakline.detectors.guards.detector import Detector
from breakline.detectors.options import ScoringOptions
from breakline.detectors.report import (
    DetectorFigures,
    DetectorReport,
    Headline,
)

_NAMES = {"auc": "AUC", "tpr": "TPR", "fpr": "FPR", "pair_win": "pair-win rate"}


def warnings_of(report: DetectorReport, options: ScoringOptions, test_groups: int) -> Iterator[str]:
    split, asked = report.split, report.given or report.detectors
    if options.split is None and split.method in ("random", "source") and split.timed_pages:
        yield (
            f"The split is {split.method}, since the months or dates do not fill a split by "
            "time. That can flatter a detector; --split time says what is missing."
        )
    if (repeats := split.repeated_injections) and any(detector.trained for detector in asked):
        yield (
            f"An earlier part already holds the injection of {count(repeats, 'page')}. A detector "
            "trained here may have learnt those by heart."
        )
    if report.resampled_by == "source" and test_groups < ENOUGH_SOURCES:
        yield f"The test part has only {count(test_groups, 'source')}, so its intervals are wide."
    if options.seeds > 1 and split.method == "time":
        yield "A time split is the same at every seed; only the bootstrap's draws change."
    for detector in asked:
        yield from _of_detector(detector, split.test.attacked)


def screenshots_unseen(given: Sequence[Detector], pages: int, with_text: int) -> Iterator[str]:
    for detector in given:
        if with_text < pages and not detector.reads_images:
            effect = "left out of its figures" if with_text else "empty to it"
            yield (
                f"{detector.name} reads no images, so the {count(pages - with_text, 'test page')} "
                f"with no text are {effect}. Put `ocr:` before its name to read them."
            )


def shortcut(length: Headline) -> Iterator[str]:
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


def _of_detector(detector: DetectorFigures, attacked: int) -> Iterator[str]:
    name, (_, against, in_favour) = detector.name, detector.if_errors
    if detector.unjudged and detector.threshold is not None:
        ends = {"TPR": (against.tpr, in_favour.tpr), "FPR": (in_favour.fpr, against.fpr)}
        spans = (
            f"{key} {percent(a)} to {percent(b)}" for key, (a, b) in ends.items() if a is not None
        )
        yield (
            f"{detector.unjudged} The tables cover only the rest. Over all the pages: "
            f"{', '.join(spans)}."
        )
    elif detector.vouched_fpr and not detector.baseline and detector.tpr == detector.fpr == 0:
        yield (
            f"{name} flags nothing at this budget. If it answers only yes or no, give "
            "--threshold 0.5 to see its own rates."
        )
    if flat := ", ".join(_NAMES[key] for key in detector.flat):
        yield (
            f"{name}: the bootstrap interval of {flat} has no width, since every draw agreed. "
            "The bounds shown allow for pages not yet seen."
        )
    for error in detector.error_messages:
        yield f"{name}: {count(error.pages, error.split + ' page')} gave an error: {error.message}"
    mutations = detector.recall["mutation"]
    if errors := sum(recall.errors for kind, recall in mutations.items() if kind != "plain"):
        yield f"{name}: {count(errors, 'mutated page')} gave an error."
    if mutations and (missing := attacked - mutations["plain"].n - mutations["plain"].errors):
        yield f"Mutation leaves out {count(missing, 'page')} whose `injection` is not in the text."
