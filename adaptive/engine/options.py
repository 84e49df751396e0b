"""A campaign's settings that are plain values, validated once for Python, files and flags."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from breakline.adaptive.core.header import FeedbackLevel, MatrixArm, Mode, Thresholds, Unit
from breakline.adaptive.core.validation import Table, whole

MAX_REPEATS = 100_000

Count = Annotated[int, whole(1)]
Switch = Annotated[bool, BeforeValidator(lambda value: bool(value) if value in (0, 1) else value)]


def _arms(value: object) -> object:
    if not isinstance(value, list | tuple | set | frozenset) or not value:
        raise ValueError("expected a list of some of benign, static and adaptive")
    return list(value)


class Options(Table):
    """Each is the keyword of `Campaign` that has its name."""

    arms: Annotated[Sequence[MatrixArm], BeforeValidator(_arms)] = ["benign", "static", "adaptive"]
    cases: Count | None = None
    static_cases: Count | None = None
    repeats: Annotated[int, whole(1, MAX_REPEATS)] = 1
    confirm: Annotated[int, whole(0, MAX_REPEATS)] = 0
    shrink: Switch = False
    mode: Mode = "measure"
    feedback: FeedbackLevel = "trace"
    target_info: Mapping[Any, Any] = {}
    concurrency: Count = 8
    workers: Count | None = None
    timeout: Annotated[float, Field(gt=0)] = 600.0
    framings: Switch = False
    by: Unit = "case"
    gate: Thresholds | None = None
    stop_early: Switch = False
    seed: Annotated[int, whole(0)] = 0
