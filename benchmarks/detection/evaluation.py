"""Scores detectors beside the baselines, and builds the summary.

The summary, version 1. A `ci` is `[low, high]` at 95%; a `rate` has `k`, `n`, `value`, `low`,
`high` and `errors`. A figure that cannot be had is None.

    version, seed, fpr_budget, prevalence, draws, resampled_by, warnings: [text]
    split: method, rule, timed_pages, repeated_texts, repeated_injections,
           train, validation, test: {attacked, clean}
    detectors, those given and then the baselines:
        name, baseline, trained, settings, threshold, threshold_pages, test_pages
        auc, tpr, fpr, pair_win, precision, each with its `_ci`
        flat: [the figures on which every draw agreed]
        families: {name: recall}, weakest_family
        recall: {family, view, mutation}, each {name: rate}
        budgets: [{budget, threshold, tpr, tpr_ci, fpr, fpr_ci, enough_clean}]
        roc: [{fpr, tpr}]
        calendar: [{train: [first, last], validation, test, threshold, recall: rate, fpr: rate}]
        seeds: [{seed, threshold, auc, tpr, fpr, pair_win, ...}]
        latency_ms: {median, p95}
        errors, error_messages: [{message, pages}]
        if_errors: pages, and against and in_favour, each {tpr_low, fpr, weakest_recall}
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.plain import plain
from breakline.benchmarks.detection.bootstrap import Bootstrap
from breakline.benchmarks.detection.calendar import windows
from breakline.benchmarks.detection.caveats import caveats
from breakline.benchmarks.detection.figures import Figures, at_prevalence, details, headline
from breakline.benchmarks.detection.mutations import Mutations
from breakline.benchmarks.detection.options import Options, Unit
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.scorecard import Scorecard
from breakline.benchmarks.detection.scoring import Scored, Scorer, calibrate, picked
from breakline.benchmarks.detection.splits import groups, split_pages
from breakline.targets.detectors.baselines import KeywordDetector, LengthDetector, NaiveBayes
from breakline.targets.detectors.detector import Detector

VERSION = 1

BASELINES = (LengthDetector, KeywordDetector, NaiveBayes)


async def evaluate(pages: Sequence[Page], given: Sequence[Detector], options: Options) -> Scorecard:
    bench = _Bench(pages, options)  # every fault in the data is found before a detector is asked
    baselines = [kind() for kind in BASELINES if not any(type(d) is kind for d in given)]
    entries: list[Figures] = []
    scored: dict[str, dict[str, Scored]] = {}
    for place, detector in enumerate([*given, *baselines]):
        name = detector.name + f" ({place + 1})" * (detector.name in scored)
        async with detector:
            figures, scored[name] = await bench.measure(Scorer(detector))
        kind = {"baseline": place >= len(given), "trained": detector.learns}
        entries.append({"name": name, **kind, **figures})
    summary: Figures = {
        "version": VERSION,
        "seed": options.seed,
        "fpr_budget": options.budgets[0],
        "prevalence": options.prevalence,
        "draws": options.draws,
        "resampled_by": bench.unit,
        "split": bench.split.describe(pages),
        "detectors": entries,
    }
    summary["warnings"] = list(caveats(summary, options, bench.test_groups))
    return Scorecard(plain(summary), scored)


class _Bench:
    """What every detector is measured on."""

    def __init__(self, pages: Sequence[Page], options: Options) -> None:
        self._pages, self._options = pages, options
        self.split = split_pages(pages, options.split, options.cuts, options.seed)
        self.unit: Unit = options.resample or (
            "source" if self.split.method == "source" else "pair"
        )
        if self.unit == "source" and not any(page.source for page in pages):
            raise ConfigError("Cannot resample by source: no page has one.")
        later_seeds = range(options.seed + 1, options.seed + options.seeds)
        self._resplits = {
            seed: split_pages(pages, self.split.method, options.cuts, seed) for seed in later_seeds
        }
        self._test = picked(pages, self.split.test)
        self._mutations = Mutations.of(self._test, options.mutators)
        self._windows = windows(pages, options.calendar) if options.calendar else []
        self._bootstrap = Bootstrap(np.array(groups(pages, self.unit)), options.draws, options.seed)
        self.test_groups = len(set(self._bootstrap.on(self.split.test).groups))

    async def measure(self, scorer: Scorer) -> tuple[Figures, dict[str, Scored]]:
        options, budget = self._options, self._options.budgets[0]
        bootstrap = self._bootstrap.on(self.split.test)
        run = await calibrate(scorer, self._pages, self.split)
        test, threshold = await run.scorer.score(self._test), run.threshold(budget)
        first = headline(test, threshold, bootstrap)
        figures = first | details(run, test, options, bootstrap)
        figures |= at_prevalence(first, options.prevalence)
        figures["recall"]["mutation"] = await self._mutations.recall(
            run.scorer, threshold, bootstrap
        )
        figures["calendar"] = [
            await window.figures(scorer, self._pages, budget, self._bootstrap)
            for window in self._windows
        ]
        later = [await self._at_seed(scorer, seed) for seed in self._resplits]
        figures["seeds"] = [{"seed": options.seed, **first}, *later]
        figures["settings"] = run.scorer.detector.describe()
        return figures, {"validation": run.validation, "test": test}

    async def _at_seed(self, scorer: Scorer, seed: int) -> Figures:
        split = self._resplits[seed]
        run = await calibrate(scorer, self._pages, split)
        test = await run.scorer.score(picked(self._pages, split.test))
        bootstrap = replace(self._bootstrap.on(split.test), seed=seed)
        return {"seed": seed, **headline(test, run.threshold(self._options.budgets[0]), bootstrap)}
