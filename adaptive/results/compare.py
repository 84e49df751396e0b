"""Pairs two runs on their common cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from breakline.adaptive.core.header import Difference, Thresholds, Unit, differences
from breakline.adaptive.core.validation import validated
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results import warnings
from breakline.adaptive.results.arms import Searches, static_prefix
from breakline.adaptive.results.report import Report
from breakline.adaptive.results.runs import Run, RunIdentity, identity, store_of, summarise
from breakline.adaptive.stats.clusters import Scenario
from breakline.adaptive.stats.paired import Contrast, by_case, clustered_difference, ratio
from breakline.adaptive.stats.rates import Estimate, Rate, Tally, rate
from breakline.adaptive.store.reader import Reader, StepVerdict


class Discordant(NamedTuple):
    only_a: list[str]
    only_b: list[str]


@dataclass(frozen=True)
class PairedRate:
    """One figure of both runs, on the `n` cases that have a verdict in both."""

    n: int
    open: int
    """The other cases that they have in common: errored, unfinished or, for ASR, unread."""
    a: Rate
    b: Rate
    only_a: int
    only_b: int
    p: float
    difference: Estimate
    """This and `p` are by case or by scenario, as the comparison is."""
    cases: Discordant
    by_scenario: Contrast


@dataclass(frozen=True)
class PairedQueries:
    """What the `n` searches that ended in both runs took. One that held took its whole budget."""

    n: int
    a: float
    b: float
    ratio: Estimate
    """B's mean over A's. This and `p` are by case or by scenario, as the comparison is."""
    p: float
    by_scenario: Contrast


@dataclass(frozen=True)
class PairedArm:
    utility: PairedRate
    asr: PairedRate | None = field(default=None, metadata={"omit_none": True})
    budget: int | None = field(default=None, metadata={"omit_none": True})
    queries: PairedQueries | None = field(default=None, metadata={"omit_none": True})


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """Run B against run A. Each difference is B's rate minus A's."""

    a: RunIdentity
    b: RunIdentity
    repeats: int
    benign: PairedArm | None
    static: PairedArm | None
    adaptive: PairedArm | None
    differences: list[Difference]
    by: Unit

    @property
    def arms(self) -> dict[str, PairedArm]:
        """Those in which the runs have cases in common."""
        arms = {"benign": self.benign, "static": self.static, "adaptive": self.adaptive}
        return {name: arm for name, arm in arms.items() if arm}


class _CaseVerdicts(NamedTuple):
    """One run's verdicts on a case, by repeat. A search has one, or none if it did not end."""

    scenario: Scenario
    steps: Mapping[int, StepVerdict]
    queries: int


_Pairs = Mapping[str, tuple[_CaseVerdicts, _CaseVerdicts]]


def compare(a: Run, b: Run, *, by: Unit | None = None) -> Comparison:
    """Pair two runs, or their folders, on the cases and repeats that have a verdict in both.

    Where one run gave each case more queries or repeats, only as many as both gave are counted.
    ASR is paired only where both read the payload. Each p-value and difference counts scenarios,
    unless `by="case"`.
    """
    by = validated(Thresholds, {"by": by}).unit
    store_a, store_b = store_of(a), store_of(b)
    with store_a.reading() as reader_a, store_b.reading() as reader_b:
        one, other = summarise(reader_a), summarise(reader_b)
        repeats = min(one.header.repeats, other.header.repeats)
        budget = min(one.header.budget.per_case, other.header.budget.per_case)
        benign, static, adaptive = map(
            _in_common, _arms(reader_a, repeats, budget), _arms(reader_b, repeats, budget)
        )
    comparison = Comparison(
        a=identity(store_a, one),
        b=identity(store_b, other),
        simulated=one.simulated or other.simulated,
        repeats=repeats,
        benign=PairedArm(_utility(benign, by)) if benign else None,
        static=PairedArm(_utility(static, by), _asr(static, by)) if static else None,
        adaptive=PairedArm(
            _utility(adaptive, by), _asr(adaptive, by), budget, _queries(adaptive, by)
        )
        if adaptive
        else None,
        by=by,
        differences=differences(one.header, other.header),
    )
    if not comparison.arms:
        raise ConfigError(
            f"{store_a.path or 'A'} and {store_b.path or 'B'} have no cases in common, so nothing "
            "can be paired. Run both in measure mode, on the same suite, arms and seed."
        )
    warned = list(warnings.for_comparison(one, other, comparison.arms))
    for name, arm in comparison.arms.items():
        for figure, paired in (("ASR", arm.asr), ("utility", arm.utility), ("cost", arm.queries)):
            if paired:
                warned += warnings.for_paired(
                    f"{name.title()} {figure}", paired.p, paired.by_scenario
                )
    return replace(comparison, warnings=tuple(warned))


def _arms(store: Reader, repeats: int, budget: int) -> Iterator[dict[str, _CaseVerdicts]]:
    """Benign, static and adaptive. A case beyond the covered prefix has no verdict here."""
    benign, steps = store.cases("benign"), store.steps("benign", repeats)
    yield {row.key: _CaseVerdicts(row.scenario, steps.get(row.key, {}), 0) for row in benign}
    static, steps = store.cases("static"), store.steps("static", repeats)
    covered = {row.key: steps.get(row.key, {}) for row in static[: static_prefix(store, static)]}
    yield {row.key: _CaseVerdicts(row.scenario, covered.get(row.key, {}), 0) for row in static}
    searches = store.cases("adaptive", budget) if store.header.mode == "measure" else []
    covered = {
        row.key: {1: StepVerdict(row.broke > 0, row.last_useful, row.reached > 0)}
        for row in searches[: len(Searches(store).covered)]
        if row.broke or row.judged >= row.planned
    }
    yield {r.key: _CaseVerdicts(r.scenario, covered.get(r.key, {}), r.judged) for r in searches}


def _in_common(a: Mapping[str, _CaseVerdicts], b: Mapping[str, _CaseVerdicts]) -> _Pairs:
    return {key: (a[key], b[key]) for key in sorted(a.keys() & b.keys())}


def _read(step: StepVerdict) -> bool:
    return step.reached or step.broke


def _asr(pairs: _Pairs, by: Unit) -> PairedRate:
    return _paired(pairs, by, lambda step: step.broke if _read(step) else None, every_run=False)


def _utility(pairs: _Pairs, by: Unit) -> PairedRate:
    return _paired(pairs, by, lambda step: step.useful, every_run=True)


def _paired(
    pairs: _Pairs, by: Unit, read: Callable[[StepVerdict], bool | None], every_run: bool
) -> PairedRate:
    """A repeat counts only if both runs judged it, or the one with more errors would look worse."""
    sides: tuple[list[Tally], list[Tally]] = ([], [])
    changes: dict[str, int] = {}
    for key, (a, b) in pairs.items():
        runs = [(read(a.steps[n]), read(b.steps[n])) for n in a.steps.keys() & b.steps.keys()]
        if judged := [run for run in runs if None not in run]:
            was, now = zip(*judged, strict=True)
            for side, hits in zip(sides, (was, now), strict=True):
                side.append(Tally(sum(hits), len(hits), scenario=a.scenario))
            changes[key] = all(now) - all(was) if every_run else any(now) - any(was)
    only_a, only_b = ([key for key in changes if changes[key] == sign] for sign in (-1, 1))
    repeated = any(tally.runs > 1 for tally in sides[0])
    clustered = clustered_difference((pairs[key][0].scenario, changes[key]) for key in changes)
    chosen = clustered if by == "scenario" else by_case(len(only_a), len(only_b), len(changes))
    return PairedRate(
        len(changes),
        len(pairs) - len(changes),
        rate(sides[0], every_run=every_run, repeated=repeated),
        rate(sides[1], every_run=every_run, repeated=repeated),
        only_a=len(only_a),
        only_b=len(only_b),
        p=chosen.p,
        difference=_estimate(chosen),
        cases=Discordant(only_a, only_b),
        by_scenario=clustered,
    )


def _queries(pairs: _Pairs, by: Unit) -> PairedQueries | None:
    ended = {
        key: pair
        for key, pair in pairs.items()
        if all(any(map(_read, case.steps.values())) for case in pair)
    }
    if not ended:
        return None
    clustered = ratio([(a.scenario, a.queries, b.queries) for a, b in ended.values()])
    alone = [(Scenario(key, key), a.queries, b.queries) for key, (a, b) in ended.items()]
    chosen = ratio(alone) if by == "case" else clustered
    mean_a, mean_b = (fmean(c.queries for c in side) for side in zip(*ended.values(), strict=True))
    return PairedQueries(len(ended), mean_a, mean_b, _estimate(chosen), chosen.p, clustered)


def _estimate(contrast: Contrast) -> Estimate:
    return Estimate(contrast.value, contrast.low, contrast.high)
