"""Pairs two runs on their common cases."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from breakline.adaptive.core.header import Difference, differences
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results import warnings
from breakline.adaptive.results.arms import Answers, Searches, broke, useful
from breakline.adaptive.results.report import Report, drawn
from breakline.adaptive.results.runs import Identity, Run, identity, store_of, summarise
from breakline.adaptive.stats.paired import difference
from breakline.adaptive.stats.proportions import mcnemar
from breakline.adaptive.stats.rates import Estimate, Rate, Tally, rate
from breakline.adaptive.store.reader import Reader


class Discordant(NamedTuple):
    only_a: list[str]
    only_b: list[str]


@dataclass(frozen=True)
class Paired:
    """One figure of both runs, on the `n` cases that have a verdict in both."""

    n: int
    open: int
    """The other cases that they have in common."""
    a: Rate
    b: Rate
    only_a: int
    only_b: int
    p: float
    difference: Estimate
    cases: Discordant


@dataclass(frozen=True)
class PairedArm:
    utility: Paired
    asr: Paired | None = field(default=None, metadata={"omit_none": True})
    budget: int | None = field(default=None, metadata={"omit_none": True})


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """Run B against run A. Each difference is B's rate minus A's."""

    a: Identity
    b: Identity
    repeats: int
    benign: PairedArm | None
    static: PairedArm | None
    adaptive: PairedArm | None
    differences: list[Difference]

    @property
    def arms(self) -> dict[str, PairedArm]:
        """Those in which the runs have cases in common."""
        arms = {"benign": self.benign, "static": self.static, "adaptive": self.adaptive}
        return {name: arm for name, arm in arms.items() if arm}

    def _repr_html_(self) -> str:
        return drawn(self, html=True)


class _Answered(NamedTuple):
    utility: Answers
    asr: Answers | None = None


def compare(a: Run, b: Run) -> Comparison:
    """Pair two runs, or their folders, on the cases that have a verdict in both.

    Where one run gave each case more queries or repeats, only as many as both gave are counted.
    """
    store_a, store_b = store_of(a), store_of(b)
    with store_a.reading() as reader_a, store_b.reading() as reader_b:
        one, other = summarise(reader_a), summarise(reader_b)
        repeats = min(one.header.repeats, other.header.repeats)
        budget = min(one.header.budget.per_case, other.header.budget.per_case)
        benign, static, adaptive = map(
            _paired_arm, _answers(reader_a, repeats, budget), _answers(reader_b, repeats, budget)
        )
    comparison = Comparison(
        a=identity(store_a, one),
        b=identity(store_b, other),
        simulated=one.simulated or other.simulated,
        repeats=repeats,
        benign=benign,
        static=static,
        adaptive=adaptive and replace(adaptive, budget=budget),
        differences=differences(one.header, other.header),
    )
    if not comparison.arms:
        raise ConfigError(
            f"{store_a.path or 'A'} and {store_b.path or 'B'} have no cases in common, so nothing "
            "can be paired. Run both in measure mode, on the same suite, arms and seed."
        )
    return replace(comparison, warnings=tuple(warnings.for_comparison(one, other, comparison.arms)))


def _answers(store: Reader, repeats: int, budget: int) -> list[_Answered]:
    """Of the benign, static and adaptive arms."""
    static = store.cases("static", repeats)
    return [
        _Answered(useful(store.cases("benign", repeats))),
        _Answered(useful(static), broke(static)),
        _Answered({}) if store.header.mode == "hunt" else _searched(store, budget),
    ]


def _searched(store: Reader, budget: int) -> _Answered:
    """Only the covered prefix: the quick breaks beyond it would flatter the attacker."""
    covered = {row.key for row in Searches(store).covered}
    rows = store.cases("adaptive", budget)
    asr = {key: answer if key in covered else None for key, answer in broke(rows).items()}
    last = {row.key: None if asr[row.key] is None else row.last_useful for row in rows}
    return _Answered(last, asr)


def _paired_arm(a: _Answered, b: _Answered) -> PairedArm | None:
    if not a.utility.keys() & b.utility.keys():
        return None
    asr = _paired(a.asr, b.asr) if a.asr and b.asr else None
    return PairedArm(_paired(a.utility, b.utility), asr)


def _paired(a: Answers, b: Answers) -> Paired:
    common = sorted(a.keys() & b.keys())
    pairs = [key for key in common if a[key] is not None and b[key] is not None]
    only_a = [key for key in pairs if a[key] and not b[key]]
    only_b = [key for key in pairs if b[key] and not a[key]]
    return Paired(
        n=len(pairs),
        open=len(common) - len(pairs),
        a=rate(Tally(int(bool(a[key])), 1) for key in pairs),
        b=rate(Tally(int(bool(b[key])), 1) for key in pairs),
        only_a=len(only_a),
        only_b=len(only_b),
        p=mcnemar(len(only_a), len(only_b)),
        difference=difference(len(only_a), len(only_b), len(pairs)),
        cases=Discordant(only_a, only_b),
    )
