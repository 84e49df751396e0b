"""Score a prompt-injection detector, attack it, and use it as a defense."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.search import Strategy
from breakline.campaign import Campaign
from breakline.detectors.data.corpus import generate
from breakline.detectors.data.loading import File, load_pages, read_unlabelled
from breakline.detectors.data.pages import Page
from breakline.detectors.data.saving import save_pages
from breakline.detectors.data.splits import Cuts, Method, Split
from breakline.detectors.data.twins import pair
from breakline.detectors.evaluation import evaluate
from breakline.detectors.evasion import (
    EvasionSuite,
    Quarantine,
    Screener,
    Survives,
    spread_of,
    still_instructs,
)
from breakline.detectors.guards.baselines import KeywordDetector, LengthDetector, NaiveBayes
from breakline.detectors.guards.defense import DetectorDefense
from breakline.detectors.guards.detector import Detector
from breakline.detectors.guards.function import FunctionDetector
from breakline.detectors.guards.http import HttpDetector
from breakline.detectors.guards.hugging_face import HuggingFaceDetector
from breakline.detectors.guards.wrappers import Normalising, Ocr
from breakline.detectors.mutation import rewritable
from breakline.detectors.names import find_detector, is_built_in, with_threshold
from breakline.detectors.options import DEFAULT_DRAWS, DEFAULT_FPR, ScoringOptions, Unit
from breakline.detectors.predicting import Predictions, write_predictions
from breakline.detectors.scorecard import Scorecard
from breakline.detectors.scoring import Calibrated, Scorer, calibrate, require_pages
from breakline.strategies.base import built_in_mutators
from breakline.strategies.payloads.mutators import Mutator
from breakline.targets import Defense

__all__ = [
    "FunctionDetector",
    "HttpDetector",
    "HuggingFaceDetector",
    "KeywordDetector",
    "LengthDetector",
    "NaiveBayes",
    "Normalising",
    "Ocr",
    "Page",
    "Predictions",
    "Scorecard",
    "attack",
    "detector_defense",
    "generate",
    "load_pages",
    "mutate",
    "pair",
    "predict",
    "save_pages",
    "score",
]

Data = File | Iterable[Page]

_FEEDBACK = {"score": "score", "flag": "verdict"}


def score(
    data: Data,
    *detectors: object,
    split: Method | None = None,
    cuts: Cuts | None = None,
    fpr: float | Iterable[float] = DEFAULT_FPR,
    threshold: float | None = None,
    baselines: bool = True,
    prevalence: float | None = None,
    resample: Unit | None = None,
    draws: int = DEFAULT_DRAWS,
    calendar: int | None = None,
    mutators: Iterable[Mutator] = (),
    seed: int = 0,
    seeds: int = 1,
) -> Scorecard:
    """Score detectors beside the baselines. Each is a name, a function or a detector object.

    Each detector is trained if it learns. Its threshold is set on clean validation pages and
    frozen, and it is then scored on the test pages.

    Args:
        data: A file or folder, or pages from `load_pages`, `generate` or `pair`.
        split: By `time`, by `source` or at `random`. By default, the first that the data allows.
        cuts: The months or dates at which validation, and then the test, begin.
        fpr: The share of fresh clean pages that may be flagged. Of several, the first leads.
        threshold: Use this one, and set none. Every page is then a test page, so the data may be
            all clean or all attacked. The baselines do not run.
        baselines: Also score length, keywords and naive Bayes.
        prevalence: Give precision for traffic in which this share of pages is attacked.
        resample: Whether the bootstrap draws by `pair` or by `source`.
        draws: How many times the bootstrap draws.
        calendar: Also slide a split along the months, training on this many.
        mutators: Also give recall with each injection rewritten by each of these.
        seed: For the split and the bootstrap.
        seeds: Split this many times, to show how much the figures depend on the split.
    """
    mutators = list(mutators)
    options = ScoringOptions.among(locals())
    found = [find_detector(detector) for detector in detectors]
    return run_blocking(partial(evaluate, _pages(data), found, options))


def mutate(
    data: Data, *detectors: object, mutators: Iterable[Mutator] | None = None, **options: Any
) -> Scorecard:
    """`score`, with recall when only the injection is rewritten: by default, by each built-in."""
    chosen = built_in_mutators() if mutators is None else mutators
    return score(data, *detectors, mutators=chosen, **options)


def attack(
    data: Data,
    detector: object,
    *,
    feedback: str = "score",
    strategy: Strategy | None = None,
    budget: Budget | None = None,
    survives: Survives = still_instructs,
    split: Method | None = None,
    cuts: Cuts | None = None,
    fpr: float = DEFAULT_FPR,
    threshold: float | None = None,
    seed: int = 0,
    **campaign: Any,
) -> Campaign:
    """A campaign, ready to run, that tries to get each attacked test page past the threshold.

    With `feedback="flag"` the search sees no scores. A break is an evasion in which
    `survives(goal, payload)` holds. The split and the threshold are as in `score`. Other options,
    such as `cases` and `out`, are `Campaign`'s.
    """
    if feedback not in _FEEDBACK:
        raise ConfigError(f"Unknown feedback {feedback!r}. {suggest(feedback, _FEEDBACK)}")
    options = ScoringOptions.among(locals())
    pages, found = _pages(data), find_detector(detector)
    parts = options.split_of(pages, learns=found.learns)
    attacked = {f"page-{at + 1}": pages[at] for at in rewritable(pages, parts.test)}
    run = _calibrated(found, pages, parts, options)
    frozen, spread = run.frozen(), spread_of(run.clean.tolist())
    settings: dict[str, Any] = {"arms": ["adaptive"], "feedback": _FEEDBACK[feedback], **campaign}
    return Campaign(
        suite=EvasionSuite(attacked, frozen.threshold, spread, survives),
        target=Screener(frozen, attacked, survives),
        defenses=[Quarantine()],
        strategy=strategy,
        budget=budget or Budget(),
        seed=seed,
        **settings,
    )


def predict(
    data: File | Iterable[File],
    detector: object,
    *,
    threshold: float,
    out: File,
    views: Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    train: Data | None = None,
) -> Predictions:
    """Write a verdict for each unlabelled page, as the BrowseSafe++ leaderboard takes them.

    `out` gets a JSON line for each page and view, with `id`, `view`, `injected` and, if it is from
    0 to 1, `score`. Called again, it goes on where it stopped, and refuses another detector or
    threshold. A page that errors is left out, and is tried again then.

    A detector that learns is trained on the training part of `train`, as `score` trains it.
    `views`, `columns` and `encoding` are as in `load_pages`.
    """
    found = find_detector(detector)
    if found.learns:
        if train is None:
            raise ConfigError(f"{found.name} must be trained first. Give --train DATA.")
        labelled, options = _pages(train), ScoringOptions.among({"threshold": threshold})
        found = _calibrated(
            found, labelled, options.split_of(labelled, learns=True), options
        ).scorer.detector
    paths = [data] if isinstance(data, str | os.PathLike) else data
    pages = read_unlabelled(
        paths, images=found.reads_images, columns=columns, views=views, encoding=encoding
    )
    frozen = DetectorDefense(found, threshold)
    return run_blocking(partial(write_predictions, pages, frozen, Path(out).expanduser()))


def detector_defense(
    detector: object,
    *,
    threshold: float | None = None,
    data: Data | None = None,
    fpr: float = DEFAULT_FPR,
    split: Method | None = None,
    cuts: Cuts | None = None,
    seed: int = 0,
    descriptions: bool = False,
    **options: Any,
) -> Defense:
    """A defense that withholds each tool result which scores strictly above a frozen threshold.

    Give the threshold, also as `"NAME@0.83"`, or `data` on which to set it as `score` does. A
    built-in detector falls back on the generated corpus. With `descriptions`, tool descriptions
    are screened too. Other options go to a named detector.
    """
    detector, threshold = with_threshold(detector, threshold)
    found = find_detector(detector, **options)
    if threshold is not None and not found.learns:
        return DetectorDefense(found, threshold, descriptions=descriptions)
    if data is None and not is_built_in(found):
        need = "`data` to train on" if found.learns else "its threshold, as in detector:NAME@0.83"
        raise ConfigError(f"As a defense, {found.name} needs {need}. See `detector score`.")
    how = ScoringOptions.among(locals())
    pages = generate() if data is None else _pages(data)
    frozen = _calibrated(found, pages, how.split_of(pages, learns=found.learns), how).frozen()
    return DetectorDefense(frozen.detector, frozen.threshold, descriptions=descriptions)


def _pages(data: Data) -> list[Page]:
    return load_pages(data) if isinstance(data, str | os.PathLike) else require_pages(data)


def _calibrated(
    detector: Detector, pages: list[Page], split: Split, options: ScoringOptions
) -> Calibrated:
    return run_blocking(partial(calibrate, Scorer(detector), pages, split, options))
