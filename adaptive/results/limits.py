"""Holds a run to the limits that its user set on rates."""

from collections.abc import Iterator, Mapping, Sequence, Set

from breakline.adaptive.core.header import Header, MatrixArm, Thresholds
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.answers import among_read, useful, useful_at_last
from breakline.adaptive.results.arms import reach
from breakline.adaptive.results.criteria import Criterion
from breakline.adaptive.results.rate_criteria import (
    RunPair,
    check_asr,
    check_reach,
    check_utility,
    check_utility_drop,
)
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.store.reader import CaseRow, Reader

ATTACK_ARMS: tuple[MatrixArm, ...] = ("static", "adaptive")
_ARM_READ_BY = {
    "max_asr": "static",
    "max_adaptive_asr": "adaptive",
    "min_utility": "benign",
    "max_utility_drop": "benign",
}

ArmRows = Mapping[MatrixArm, Sequence[CaseRow]]
"""Every planned case of the arms that attack, even one outside the covered prefix."""


def require_servable(limits: Thresholds, header: Header, run: object, *, baseline: bool) -> None:
    """A limit that nothing can be held to must not pass. `run` is its name in a message."""
    if baseline != (limits.max_utility_drop is not None):
        raise ConfigError("--baseline and --max-utility-drop go together: give both, or neither.")
    given = limits.model_dump(exclude_none=True)
    rateless = ["max_adaptive_asr", *([] if "static" in header.arms else ["min_attacked_utility"])]
    for name in rateless:
        if name in given and header.mode == "hunt":
            raise ConfigError(
                f"{run} is a hunt, whose cases share what worked, so it gives no rate for "
                f"{_flag(name)}. Run with --mode measure, or leave that limit out."
            )
    for name, arm in _ARM_READ_BY.items():
        if name in given and arm not in header.arms:
            raise ConfigError(
                f"{run} has no {arm} arm, which {_flag(name)} needs. Add it to --arms."
            )
    for name in ("min_attacked_utility", "min_reach"):
        if name in given and set(header.arms).isdisjoint(ATTACK_ARMS):
            raise ConfigError(f"{run} has no static or adaptive arm, which {_flag(name)} needs.")


def asr_criteria(header: Header, rows: ArmRows, limits: Thresholds) -> dict[MatrixArm, Criterion]:
    subjects = {
        "static": "Static ASR" + (f" in {header.repeats:,} repeats" if header.repeats > 1 else ""),
        "adaptive": f"Adaptive ASR at budget {header.budget.per_case:,}",
    }
    return {
        arm: check_asr(
            *(f"{arm}_asr", subjects[arm], among_read(rows[arm]), limit, limits.unit),
            stop_early=header.stop_early,
        )
        for arm, limit in limits.on_asr.items()
    }


def floor_criteria(
    store: Reader, rows: ArmRows, limits: Thresholds, baseline: Run | None
) -> Iterator[Criterion]:
    """The name of one that reads an attacking arm starts with that arm's."""
    header = store.header
    if (floor := limits.min_utility) is not None:
        answers = list(map(useful, store.cases("benign")))
        yield check_utility("utility", "Benign utility", answers, floor, "case", stop_early=False)
    if baseline is not None and (margin := limits.max_utility_drop) is not None:
        now = _benign_runs(store)
        before = baseline_runs(baseline, now.keys())
        pairs = [RunPair(*runs) for t in before for runs in zip(before[t], now[t], strict=False)]
        yield check_utility_drop(pairs, margin)
    for arm, cases in rows.items():
        has_rate = arm == "static" or header.mode == "measure"
        early = header.stop_early and has_rate
        if (floor := limits.min_attacked_utility) is not None and has_rate:
            answers = list(map(useful if arm == "static" else useful_at_last, cases))
            names = f"{arm}_utility", f"{arm.capitalize()} utility under attack"
            yield check_utility(*names, answers, floor, limits.unit, stop_early=early)
        if (floor := limits.min_reach) is not None:
            seen = reach(cases, header, repeated=arm == "adaptive" or header.repeats > 1)
            yield check_reach(arm, seen, floor, stop_early=early)


def baseline_runs(baseline: Run, tasks: Set[str]) -> dict[str, list[bool | None]]:
    """Of those of the tasks that the baseline has."""
    earlier = store_of(baseline)
    with earlier.reading() as reader:
        before = {task: runs for task, runs in _benign_runs(reader).items() if task in tasks}
    if not before:
        raise ConfigError(
            f"The baseline {earlier.path or 'run'} has no benign task in common with this run. "
            "Give a run of the same suite that has the benign arm."
        )
    return before


def _benign_runs(store: Reader) -> dict[str, list[bool | None]]:
    """Whether each task was done in each of its planned runs, or None for no verdict."""
    runs: dict[str, list[bool | None]] = {r.key: [None] * r.planned for r in store.cases("benign")}
    for task, steps in store.steps("benign").items():
        for number, step in steps.items():
            runs[task][number - 1] = step.useful
    return runs


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
