"""Scores detectors beside the baselines, and builds the report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.stats.rates import Rate
from breakline.detectors import metrics
from breakline.detectors.bootstrap import Bootstrap
from breakline.detectors.data.pages import Page
from breakline.detectors.data.splits import Split, groups, sliding_splits
from breakline.detectors.figures import TestedPages, errors_of, latency_of
from breakline.detectors.guards.baselines import KeywordDetector, LengthDetector, NaiveBayes
from breakline.detectors.guards.detector import Detector, Score
from breakline.detectors.mutation import mutated_injections, rewritable, rewritten
from breakline.detectors.options import ScoringOptions, Unit
from breakline.detectors.report import (
    AtBudget,
    AtSeed,
    CalendarStep,
    DetectorFigures,
    DetectorReport,
    Headline,
)
from breakline.detectors.scorecard import Scorecard
from breakline.detectors.scoring import Calibrated, Scored, Scorer, calibrate, picked, with_text
from breakline.detectors.warnings import screenshots_unseen, shortcut, warnings_of

BASELINES = (LengthDetector, KeywordDetector, NaiveBayes)


async def evaluate(
    pages: Sequence[Page], given: Sequence[Detector], options: ScoringOptions
) -> Scorecard:
    # A threshold is on one detector's scale, and would mean nothing to the baselines.
    kinds = BASELINES if options.baselines and options.threshold is None else ()
    baselines = [kind() for kind in kinds if not any(type(d) is kind for d in given)]
    if not given and not baselines:
        raise ConfigError("With a threshold, or without the baselines, give a --detector to score.")
    # Every fault in the data is found before a detector is asked.
    bench = _Bench(pages, options, learns=any(detector.learns for detector in given))
    entries: list[DetectorFigures] = []
    scored: dict[str, dict[str, Scored]] = {}
    for place, detector in enumerate([*given, *baselines]):
        name = detector.name + f" ({place + 1})" * (detector.name in scored)
        async with detector:
            entry, scored[name] = await bench.measure(detector, name, baseline=place >= len(given))
        entries.append(entry)
    report = DetectorReport(
        seed=options.seed,
        fpr_budget=options.fpr[0],
        threshold_rule="expected" if options.threshold is None else "given",
        prevalence=options.prevalence,
        draws=options.draws,
        resampled_by=bench.unit,
        split=bench.split.describe(pages),
        detectors=entries,
    )
    warnings = (
        *shortcut(bench.by_length()),
        *screenshots_unseen(given, len(bench.split.test), len(with_text(pages, bench.split.test))),
        *warnings_of(report, options, bench.test_groups),
    )
    return Scorecard(replace(report, warnings=warnings), scored)


class _Bench:
    """What every detector is measured on."""

    def __init__(self, pages: Sequence[Page], options: ScoringOptions, *, learns: bool) -> None:
        self._pages, self._options = pages, options
        self.split = options.split_of(pages, learns=learns)
        self.unit: Unit = options.resample or (
            "source" if self.split.method == "source" else "pair"
        )
        if self.unit == "source" and not any(page.source for page in pages):
            raise ConfigError("Cannot resample by source: no page has one.")
        later_seeds = range(options.seed + 1, options.seed + options.seeds)
        self._resplits = {
            seed: options.model_copy(update={"seed": seed}).split_of(pages, learns=learns)
            for seed in later_seeds
        }
        self._rewritable = rewritable(pages, self.split.test) if options.mutators else []
        self._mutations = mutated_injections(picked(pages, self._rewritable), options.mutators)
        windows = sliding_splits(pages, options.calendar) if options.calendar else []
        self._windows = [each for each in windows if not options.too_few_clean(pages, each)]
        if windows and not self._windows:
            raise ConfigError(f"For the calendar: {options.too_few_clean(pages, windows[-1])}")
        self._bootstrap = Bootstrap(np.array(groups(pages, self.unit)), options.draws, options.seed)
        self.test_groups = len(set(self._bootstrap.on(self.split.test).groups))

    def by_length(self) -> Headline:
        """What the test pages' lengths alone give away."""
        places = with_text(self._pages, self.split.test) or self.split.test
        pages = picked(self._pages, places)
        lengths = Scored(pages, [Score(len(page.text)) for page in pages])
        return TestedPages(lengths, None, self._bootstrap.on(places)).headline()

    async def measure(
        self, detector: Detector, name: str, *, baseline: bool
    ) -> tuple[DetectorFigures, dict[str, Scored]]:
        options, scorer = self._options, Scorer(detector)
        run, tested = await self._test(scorer, self.split, options.seed)
        test, headline = tested.test, tested.headline()
        recall = {field: tested.recall_by(field) for field in ("family", "view")}
        recall["placement"] = tested.recall_by("placement", "view")
        families = {name: rate.value for name, rate in recall["family"].items()}
        measured = {name: value for name, value in families.items() if value is not None}
        precision, precision_ci = tested.precision(options.prevalence)
        seeds = [AtSeed(**vars(headline), seed=options.seed)]
        for seed, split in self._resplits.items():
            _, again = await self._test(scorer, split, seed)
            seeds.append(AtSeed(**vars(again.headline()), seed=seed))
        figures = DetectorFigures(
            **vars(headline),
            name=name,
            baseline=baseline,
            trained=detector.learns,
            settings=run.scorer.detector.describe(),
            threshold_pages=len(run.clean),
            vouched_fpr=metrics.vouched_fpr(run.allowed(options.fpr[0]), len(run.clean)),
            test_pages=len(test.pages),
            precision=precision,
            precision_ci=precision_ci,
            families=families,
            weakest_family=min(measured, key=measured.__getitem__, default=None),
            recall=recall | {"mutation": await self._under_mutation(run.scorer, tested.threshold)},
            budgets=[
                _at_budget(b, run, tested) for b in options.reported_budgets if run.allowed(b) >= 0
            ],
            roc=metrics.roc(test.of_class(1), test.of_class(0)),
            calendar=[await self._window(scorer, split) for split in self._windows],
            seeds=seeds,
            latency_ms=latency_of(test),
            errors=int(np.isnan(test.values).sum()),
            error_messages=errors_of(validation=run.validation, test=test),
            if_errors=tested.if_errors(),
        )
        return figures, {"validation": run.validation, "test": test}

    async def _test(
        self, scorer: Scorer, split: Split, seed: int
    ) -> tuple[Calibrated, TestedPages]:
        run = await calibrate(scorer, self._pages, split, self._options)
        places = scorer.legible(self._pages, split.test)
        test = await run.scorer.score(picked(self._pages, places))
        return run, TestedPages(test, run.threshold, replace(self._bootstrap.on(places), seed=seed))

    async def _window(self, scorer: Scorer, split: Split) -> CalendarStep:
        _, tested = await self._test(scorer, split, self._options.seed)
        *train, validation, test = split.periods
        recall, fpr = tested.flagged(1), tested.flagged(0)
        return CalendarStep((train[0], train[-1]), validation, test, tested.threshold, recall, fpr)

    async def _under_mutation(self, scorer: Scorer, threshold: float | None) -> dict[str, Rate]:
        pages, bootstrap = (
            picked(self._pages, self._rewritable),
            self._bootstrap.on(self._rewritable),
        )
        recall = {}
        for name, injections in self._mutations.items():
            scored = await scorer.score(pages, map(rewritten, pages, injections))
            recall[name] = TestedPages(scored, threshold, bootstrap).flagged()
        return recall


def _at_budget(budget: float, run: Calibrated, tested: TestedPages) -> AtBudget:
    rates = replace(tested, threshold=run.threshold_at(budget)).rates()
    vouched = metrics.vouched_fpr(run.allowed(budget), len(run.clean))
    return AtBudget(**vars(rates), budget=budget, vouched_fpr=vouched)
