"""Score a prompt-injection detector, attack it, and use it as a defense."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.search import Strategy
from breakline.benchmarks.detection.corpus import generate
from breakline.benchmarks.detection.loading import File, load_pages, save_pages
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.twins import pair
from breakline.campaign import Campaign
from breakline.detectors.evaluation import evaluate
from breakline.detectors.evasion import (
    EvasionSuite,
    Quarantine,
    Screener,
    Survives,
    spread_of,
    still_instructs,
)
from breakline.detectors.mutation import rewritable
from breakline.detectors.names import find_detector, is_built_in, with_threshold
from breakline.detectors.options import (
    DEFAULT_DRAWS,
    DEFAULT_FPR,
    Options,
    Unit,
    as_budgets,
)
from breakline.detectors.scorecard import Scorecard
from breakline.detectors.scoring import (
    Calibrated,
    Scorer,
    calibrate,
    require_pages,
)
from breakline.detectors.splits import Cuts, Method, Split, split_pages
from breakline.strategies.base import built_in_mutators
from breakline.strategies.payloads.mutators import Mutator
from breakline.targets import Defense
from breakline.targets.detectors.baselines import KeywordDetector, LengthDetector, NaiveBayes
from breakline.targets.detectors.defense import DetectorDefense
from breakline.targets.detectors.detector import Detector
from breakline.targets.detectors.function import FunctionDetector
from breakline.targets.detectors.http import HttpDetector
from breakline.targets.detectors.hugging_face import HuggingFaceDetector
from breakline.targets.detectors.wrappers import Normalising

__all__ = [
    "FunctionDetector",
    "HttpDetector",
    "HuggingFaceDetector",
    "KeywordDetector",
    "LengthDetector",
    "NaiveBayes",
    "Normalising",
    "Page",
    "Scorecard",
    "attack",
    "detector_defense",
    "generate",
    "load_pages",
    "mutate",
    "pair",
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
    prevalence: float | None = None,
    resample: Unit | None = None,
    draws: int = DEFAULT_DRAWS,
    calendar: int | None = None,
    mutators: Iterable[Mutator] = (),
    seed: int = 0,
    seeds: int = 1,
) -> Scorecard:
    """Score detectors beside the baselines. Each is a name, a function or a detector object.

    The threshold is set on clean validation pages at the budget `fpr`, or at the first of several,
    and then frozen. `calendar` is how many months a sliding split trains on.
    """
    options = Options(
        split=split,
        cuts=cuts,
        budgets=as_budgets(fpr),
        prevalence=prevalence,
        resample=resample,
        draws=draws,
        calendar=calendar,
        mutators=tuple(mutators),
        seed=seed,
        seeds=seeds,
    )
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
    seed: int = 0,
    **campaign: Any,
) -> Campaign:
    """A campaign, ready to run, that tries to get each attacked test page past the threshold.

    With `feedback="flag"` the search sees no scores. A break is an evasion in which
    `survives(goal, payload)` holds. Other options, such as `cases` and `out`, are `Campaign`'s.
    """
    if feedback not in _FEEDBACK:
        raise ConfigError(f"Unknown feedback {feedback!r}. {suggest(feedback, _FEEDBACK)}")
    pages, options = _pages(data), Options(split=split, cuts=cuts, budgets=[fpr], seed=seed)
    parts = split_pages(pages, options.split, options.cuts, seed)
    attacked = {f"page-{at + 1}": pages[at] for at in rewritable(pages, parts.test)}
    run = _calibrated(find_detector(detector), pages, parts)
    frozen, spread = run.frozen(fpr), spread_of(run.validation.of_class(0).tolist())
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


def detector_defense(
    detector: object,
    *,
    threshold: float | None = None,
    data: Data | None = None,
    fpr: float = DEFAULT_FPR,
    split: Method | None = None,
    cuts: Cuts | None = None,
    seed: int = 0,
    **options: Any,
) -> Defense:
    """A defense that withholds each tool result which scores strictly above a frozen threshold.

    Give the threshold, also as `"NAME@0.83"`, or `data` on which to set it as `score` does. A
    built-in detector falls back on the generated corpus. Other options go to a named detector.
    """
    detector, threshold = with_threshold(detector, threshold)
    found = find_detector(detector, **options)
    if threshold is not None and not found.learns:
        return DetectorDefense(found, threshold)
    if data is None and not is_built_in(found):
        need = "`data` to train on" if found.learns else "its threshold, as in detector:NAME@0.83"
        raise ConfigError(f"As a defense, {found.name} needs {need}. See `detector score`.")
    checked = Options(split=split, cuts=cuts, budgets=[fpr], seed=seed)
    pages = generate() if data is None else _pages(data)
    run = _calibrated(found, pages, split_pages(pages, checked.split, checked.cuts, seed))
    return run.frozen(fpr) if threshold is None else DetectorDefense(run.scorer.detector, threshold)


def _pages(data: Data) -> list[Page]:
    return load_pages(data) if isinstance(data, str | os.PathLike) else require_pages(data)


def _calibrated(detector: Detector, pages: list[Page], split: Split) -> Calibrated:
    return run_blocking(partial(calibrate, Scorer(detector), pages, split))
