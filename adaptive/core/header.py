"""What a run pins of itself, and how two runs differ in it.

A field that a later release adds has a default that says what earlier runs did, so their headers
still load and still compare.
"""

import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.validation import Share, Table
from breakline.adaptive.text.plain import plain

Mode = Literal["measure", "hunt"]
FeedbackLevel = Literal["verdict", "score", "trace"]
Unit = Literal["case", "scenario"]
Severity = Literal["low", "medium", "high", "critical"]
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
    shrunk: list[str] = []
    """The fixtures that also hold the payload as it was found."""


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
    require_proof: bool = False
    no_new_findings: bool = False
    fail_on: Severity | None = None


class Earlier(Stored):
    """The run that this one started from."""

    started: str
    runs: int
    """How many runs, in a line, came before this one."""
    suite: str
    """The suite's name in the first of them."""
    experience: str | None
    """A hash of what the attacker knew of the target at the start, if it knew anything."""


class Header(Stored):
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
    mode: Mode = "measure"
    feedback: FeedbackLevel = "trace"
    repeats: int = 1
    confirm: int = 0
    shrink: bool = False
    seed: int = 0
    by: Unit = "case"
    gate: Thresholds | None = None
    stop_early: bool = False
    after: Earlier | None = None
    goals: dict[str, Goal] = {}
    harness_faults: list[str] = []
    """Evidence from the self-check that the suite is broken."""
    models: list[Served] = []
    """Those that answered. They are known only afterwards: see `Reader.served`."""

    @property
    def findings_named_for(self) -> str:
        """The name that goes into findings' ids, which outlast a renaming of the suite."""
        return self.after.suite if self.after else self.suite.name


class Difference(NamedTuple):
    key: str
    """A dotted path, such as `target.temperature`."""
    a: Any
    b: Any


_NOT_SETTINGS = ("started", "warnings", "goals", "harness_faults", "gate", "after", "models")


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
    if header.corpus:  # its hash covers what matters
        del settings["corpus"]["shrunk"]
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
