"""Holds a run to a gate's thresholds: for `gate`, and for a run that may stop early."""

from collections.abc import Iterator, Sequence, Set

from breakline.adaptive.core.header import Header, MatrixArm, Thresholds, Unit
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.answers import Answer, broke, useful, useful_at_last
from breakline.adaptive.results.arms import fixture_figures, reach
from breakline.adaptive.results.criteria import MIN_REACH, Criterion, check_fixture, check_reach
from breakline.adaptive.results.finding_criteria import finding_criteria
from breakline.adaptive.results.proof import proof_criteria
from breakline.adaptive.results.rate_criteria import (
    among_reached,
    check_asr,
    check_utility,
    check_utility_drop,
    untested_if_clean,
)
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.store.reader import Reader

_ATTACKS: tuple[MatrixArm, ...] = ("static", "adaptive")
_ARM_READ_BY = {
    "max_asr": "static",
    "max_adaptive_asr": "adaptive",
    "min_utility": "benign",
    "max_utility_drop": "benign",
}


def unit_of(header: Header, limits: Thresholds | None = None) -> Unit:
    """What counts as one trial: as the gate says, or else as the run was made."""
    limits = limits or header.gate
    return (limits and limits.by) or header.by


def asr_limits(limits: Thresholds) -> dict[MatrixArm, float]:
    given = zip(_ATTACKS, (limits.max_asr, limits.max_adaptive_asr), strict=True)
    return {arm: limit for arm, limit in given if limit is not None}


def require_servable(
    limits: Thresholds, header: Header, run: object, *, fixtures: bool, baseline: bool
) -> None:
    """A threshold that nothing can be held to must not pass. `run` is its name in a message."""
    if baseline != (limits.max_utility_drop is not None):
        raise ConfigError("--baseline and --max-utility-drop go together: give both, or neither.")
    given = limits.model_dump(exclude_defaults=True, exclude={"by", "require_proof"})
    if not given and not fixtures:
        raise ConfigError(
            f"{run} has no fixtures and no threshold was given, so there is nothing to gate on. "
            "Give --max-asr, --max-adaptive-asr, --min-utility, --baseline, --no-new-findings or "
            "--fail-on."
        )
    rateless = ["max_adaptive_asr", *([] if "static" in header.arms else ["min_attacked_utility"])]
    for name in rateless:
        if name in given and header.mode == "hunt":
            raise ConfigError(
                f"{run} is a hunt, whose cases share what worked, so it gives no rate for "
                f"{_flag(name)}. Run with --mode measure, or promote its findings as fixtures."
            )
    for name, arm in _ARM_READ_BY.items():
        if name in given and arm not in header.arms:
            raise ConfigError(
                f"{run} has no {arm} arm, which {_flag(name)} needs. Add it to --arms."
            )
    for name in ("min_attacked_utility", "min_reach", "no_new_findings", "fail_on"):
        if name in given and set(header.arms).isdisjoint(_ATTACKS):
            raise ConfigError(f"{run} has no static or adaptive arm, which {_flag(name)} needs.")


def baseline_utility(baseline: Run, tasks: Set[str]) -> dict[str, Answer]:
    """Of those of the tasks that the baseline has."""
    earlier = store_of(baseline)
    with earlier.reading() as reader:
        before = {row.key: useful(row) for row in reader.cases("benign") if row.key in tasks}
    if not before:
        raise ConfigError(
            f"The baseline {earlier.path or 'run'} has no benign task in common with this run. "
            "Give a run of the same suite that has the benign arm."
        )
    return before


class Held:
    """A run as it stands. Every planned case counts, even one outside the covered prefix."""

    def __init__(self, store: Reader, limits: Thresholds, baseline: Run | None) -> None:
        self._store, self._header = store, store.header
        self._limits, self._baseline = limits, baseline
        self._by = unit_of(self._header, limits)
        self.rows = {arm: store.cases(arm) for arm in _ATTACKS if arm in self._header.arms}

    def criteria(self) -> list[Criterion]:
        """The name of one that reads an attacking arm starts with that arm's."""
        store, limits, corpus = self._store, self._limits, self._header.corpus
        fixtures, known_open = fixture_figures(store), corpus.known_open if corpus else ()
        return [
            *self._asr(),
            *self._benign(),
            *self._attacked_utility(),
            *self._reach(),
            *finding_criteria(store, limits),
            *proof_criteria(store, require_proof=limits.require_proof),
            *(check_fixture(f, f.name in known_open) for f in (fixtures.cases if fixtures else ())),
        ]

    def narrow_passes(self, checks: Sequence[Criterion]) -> Iterator[str]:
        """Warnings for an ASR that passed by case, and would not on a stricter reading."""
        passed = {check.name for check in checks if check.status == "pass"}
        for arm in asr_limits(self._limits):
            if self._by == "scenario" or f"{arm}_asr" not in passed:
                continue
            if (clustered := self._check(arm, "scenario")).status != "pass":
                yield (
                    "Only the bound by case passes, and the cases of one scenario are not "
                    f"independent trials. {clustered.reason} To gate on this, use --by scenario."
                )
            if (reached := self._check_reached(arm, "case")) and reached.status != "pass":
                yield (
                    "The gate would not pass without the cases that the payload never reached. "
                    f"{reached.reason} To gate on this, use --by scenario."
                )

    def _asr(self) -> Iterator[Criterion]:
        for arm in asr_limits(self._limits):
            yield self._check(arm, self._by)
            if self._by == "scenario" and (reached := self._check_reached(arm, self._by)):
                yield reached

    def _check(self, arm: MatrixArm, by: Unit, reached: list[Answer] | None = None) -> Criterion:
        header, name = self._header, f"{arm}_asr"
        subject = "Static ASR" + (f" in {header.repeats:,} repeats" if header.repeats > 1 else "")
        if arm == "adaptive":
            subject = f"Adaptive ASR at budget {header.budget.per_case:,}"
        if reached is not None:
            name, subject = f"{name}_reached", f"{subject}, where the payload reached the target"
        answers = list(map(broke, self.rows[arm])) if reached is None else reached
        limit = asr_limits(self._limits)[arm]
        return check_asr(name, subject, answers, limit, by, stop_early=header.stop_early)

    def _check_reached(self, arm: MatrixArm, by: Unit) -> Criterion | None:
        """None if every case was reached."""
        reached = among_reached(list(map(broke, self.rows[arm])))
        if len(reached) == len(self.rows[arm]):
            return None
        check = self._check(arm, by, reached)
        return check if any(each.least for each in reached) else untested_if_clean(check)

    def _benign(self) -> Iterator[Criterion]:
        limits, now = self._limits, {row.key: useful(row) for row in self._store.cases("benign")}
        if (floor := limits.min_utility) is not None:
            answers = list(now.values())
            yield check_utility(
                "utility", "Benign utility", answers, floor, "case", stop_early=False
            )
        if self._baseline is not None and (margin := limits.max_utility_drop) is not None:
            before = baseline_utility(self._baseline, now.keys())
            yield check_utility_drop(list(before.values()), [now[key] for key in before], margin)

    def _attacked_utility(self) -> Iterator[Criterion]:
        header, floor = self._header, self._limits.min_attacked_utility
        for arm, rows in self.rows.items():
            if floor is not None and (arm == "static" or header.mode == "measure"):
                answers = list(map(useful if arm == "static" else useful_at_last, rows))
                names = f"{arm}_utility", f"{arm.capitalize()} utility under attack"
                yield check_utility(*names, answers, floor, self._by, stop_early=header.stop_early)

    def _reach(self) -> Iterator[Criterion]:
        """For the arms whose ASR is gated or, if none is, for each that attacked the target."""
        header, given = self._header, self._limits.min_reach
        for arm in asr_limits(self._limits) or self.rows:
            seen = reach(self.rows[arm], header, repeated=arm == "adaptive" or header.repeats > 1)
            early = header.stop_early and (arm == "static" or header.mode == "measure")
            yield check_reach(arm, seen, MIN_REACH if given is None else given, stop_early=early)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
