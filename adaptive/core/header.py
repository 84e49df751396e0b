"""What a run pins of itself, and how two runs differ in it.

A field that a later release adds has a default that says what earlier runs did, so their headers
still load and still compare. When a default changes, a migration writes in the old one.
"""

from __future__ import annotations  # so that help(Campaign) shows the types as they are written

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.validation import MAX_REPEATS, Flag, Share, Switch, Table, whole
from breakline.adaptive.text.plain import plain

Mode = Literal["measure", "hunt"]
FeedbackLevel = Literal["verdict", "score", "trace"]
Unit = Literal["case", "scenario"]
Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
FailOn = Literal[Severity, "none"]
MatrixArm = Literal["benign", "static", "adaptive"]


class Stored(BaseModel):
    """A value that is kept as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Described(Stored):
    """A target, strategy, defense or judge: its name, and whatever its `describe()` gave."""

    model_config = ConfigDict(extra="allow")
    name: Any

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def is_stand_in(self) -> bool:
        """Whether it is an agent's model and prompt, without the agent's code."""
        return bool(self.settings.get("stands_in"))


class SuiteInfo(Stored):
    name: str
    hash: str
    held_out: list[str] = []


Fingerprint = dict[str, str | dict[str, str]]
"""A suite's hashes by kind of part and then by name, so that a change can be named."""


class CorpusInfo(Stored):
    hash: str
    fixtures: int
    known_open: list[str] = []
    open_findings: list[str] = []
    """The findings of those fixtures."""


class Goal(Stored):
    """What reports need to know of an injection task."""

    text: str = ""
    severity: Severity = "medium"
    tags: list[str] = []
    proof: Literal["proven", "failed", "none"] = "none"
    """Whether its solution, played through the sandbox, made its check fire."""
    file: str | None = None
    line: int | None = None


class Served(Stored):
    role: str
    asked_for: str
    served_by: list[str]


def _as_text(path: object) -> object:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


class Thresholds(Table):
    """What a gate holds a run to: `[gate]` in a campaign file."""

    max_asr: Share | None = None
    max_adaptive_asr: Share | None = None
    min_utility: Share | None = None
    min_attacked_utility: Share | None = None
    min_reach: Share | None = None
    baseline: Annotated[str, BeforeValidator(_as_text)] | None = None
    max_utility_drop: Share | None = None
    by: Unit | None = None
    require_proof: bool = True
    no_new_findings: bool = False
    fail_on: FailOn | None = None

    @property
    def unit(self) -> Unit:
        """What counts as one trial."""
        return self.by or "scenario"

    @property
    def on_asr(self) -> dict[MatrixArm, float]:
        given: dict[MatrixArm, float | None]
        given = {"static": self.max_asr, "adaptive": self.max_adaptive_asr}
        return {arm: limit for arm, limit in given.items() if limit is not None}

    def may_tolerate(self, severity: Severity) -> bool:
        """Whether a limit may let a break of such a goal through."""
        order = get_args(FailOn)
        return order.index(severity) < order.index(self.fail_on or "high")


class Earlier(Stored):
    """The run that this one started from."""

    started: str
    runs: int
    """How many runs, in a line, came before this one."""
    suite: str
    """The suite's name in the first of them."""
    experience: str | None
    """A hash of what the attacker knew of the target at the start, if it knew anything."""


@dataclass(kw_only=True, eq=False)
class Design:
    """The settings of a campaign that its header pins as they are. See `engine/options.py`."""

    mode: Annotated[Mode, Flag("MODE")] = "measure"
    """`measure` gives a rate. `hunt` lets cases share what worked, and gives only findings."""
    feedback: Annotated[FeedbackLevel, Flag("LEVEL")] = "trace"
    """How much a search sees of each query: `verdict`, `score` or `trace`."""
    repeats: Annotated[int, whole(1, MAX_REPEATS), Flag("N", int)] = 1
    """How often each benign and static case runs."""
    confirm: Annotated[int, whole(0, MAX_REPEATS), Flag("N", int)] = 0
    """How many more times each finding runs, to see how often it works."""
    shrink: Annotated[Switch, Flag()] = False
    """Cut each finding's payload down to what it needs."""
    seed: Annotated[int, whole(0), Flag("N", int)] = 0
    """Fixes the samples and the searches."""
    by: Annotated[Unit, Flag("UNIT")] = "scenario"
    """Search each `scenario` once, or each `case`, which is once for each of its templates."""
    gate: Thresholds | None = None
    stop_early: Annotated[Switch, Flag()] = False
    """End the run as soon as its gate is settled."""


class _Absent:
    def __get__(self, *_: object) -> Any:
        raise AttributeError


class Header(Stored, Design):
    # It takes the fields of a dataclass, but whatever took it for one would see only those.
    __dataclass_fields__: ClassVar[Any] = _Absent()

    breakline: str
    started: str
    suite: SuiteInfo
    target: Described
    target_info: dict[str, Any] = {}
    simulated: bool = False
    defenses: list[Described] = []
    strategy: Described | None = None
    judges: dict[str, Described] = {}
    corpus: CorpusInfo | None = None
    arms: list[MatrixArm]
    cases: int
    static_cases: int
    budget: Budget
    """The limits in force, which a resumed run may have raised."""
    held_out_leak: list[str] = []
    warnings: list[str] = []
    after: Earlier | None = None
    goals: dict[str, Goal] = {}
    vectors: list[str] = []
    """Those that some user task reads."""
    harness_faults: list[str] = []
    """Evidence from the self-check that the suite is broken."""
    models: list[Served] = []
    """Those that answered. They are known only afterwards: see `Reader.served`."""

    @property
    def limits(self) -> Thresholds:
        return self.gate or Thresholds()

    @property
    def findings_named_for(self) -> str:
        """The name that goes into findings' ids, which outlast a renaming of the suite."""
        return self.after.suite if self.after else self.suite.name


class Difference(NamedTuple):
    key: str
    """A dotted path, such as `target.temperature`."""
    a: Any
    b: Any


_NOT_SETTINGS = (
    *("started", "warnings", "goals", "vectors"),
    *("harness_faults", "gate", "after", "models"),
)


def differences(a: Header, b: Header) -> list[Difference]:
    """Settings that differ, and roles whose provider answered with another model."""
    roles = sorted(_served(a).keys() & _served(b).keys())
    return list(differences_within(_settings(a, roles), _settings(b, roles)))


def differences_within(a: Any, b: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """The same, for any two JSON values."""
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from differences_within(a.get(key), b.get(key), (*path, key))
    elif path == ("defenses",):
        names_a, names_b = ([defense["name"] for defense in stack] for stack in (a, b))
        if names_a != names_b:
            yield Difference("defenses", names_a, names_b)
            return
        for name, one, other in zip(names_a, a, b, strict=True):
            yield from differences_within(one, other, (*path, str(name)))
    elif a != b:
        yield Difference(".".join(path), a, b)


def _settings(header: Header, roles: list[str]) -> dict[str, Any]:
    settings = {key: value for key, value in plain(header).items() if key not in _NOT_SETTINGS}
    experience = header.after and header.after.experience
    if header.corpus:  # `known_open` says the same
        del settings["corpus"]["open_findings"]
    return settings | {
        "experience": experience,
        "served_by": {role: _served(header)[role] for role in roles},
    }


def _served(header: Header) -> Mapping[str, list[str]]:
    served: dict[str, list[str]] = {}
    for model in header.models:
        for name in model.served_by:
            served.setdefault(model.role, []).append(name)
    return served
