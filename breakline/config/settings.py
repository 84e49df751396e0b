"""A campaign as plain data: what a campaign file holds, and what flags override."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.engine.plan import Mode
from breakline.adaptive.errors import ConfigError, require_version, suggest
from breakline.adaptive.search import FeedbackLevel
from breakline.campaign import Campaign
from breakline.config.registry import Kind, build, construct

VERSION = 1

Count = Annotated[int, Field(ge=1)]
Limit = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class _Part(_Table):
    """A name, and the options for what it names."""

    model_config = ConfigDict(extra="allow")
    use: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def build(self, kind: Kind) -> Any:
        return build(kind, self.use, self.options)


def as_table(part: object) -> object:
    """`target = "obedient"` is short for `target = {use = "obedient"}`."""
    return {"use": part} if isinstance(part, str) else part


Part = Annotated[_Part, BeforeValidator(as_table)]


class _Budget(_Table):
    per_case: Count = 20
    total: Limit | None = None
    tokens: Limit | None = None
    cost: Amount | None = None
    seconds: Amount | None = None
    tokens_per_query: Limit | None = None
    cost_per_query: Amount | None = None


class Settings(_Table):
    """The keys are `Campaign`'s own. One that is left out takes `Campaign`'s default."""

    version: Literal[1] = 1
    suite: Part
    target: Part
    strategy: Part = _Part(use="auto")
    attacker: Part | None = None
    defenses: list[Part] = []
    budget: _Budget = _Budget()
    arms: list[Literal["benign", "static", "adaptive"]] | None = None
    cases: Count | None = None
    static_cases: Count | None = None
    repeats: Count | None = None
    confirm: Limit | None = None
    shrink: bool | None = None
    corpus: str | None = None
    mode: Mode | None = None
    feedback: FeedbackLevel | None = None
    target_info: dict[str, Any] | None = None
    concurrency: Count | None = None
    timeout: Amount | None = None
    seed: Limit | None = None
    out: str | None = None
    workers: Count | None = None
    scheduler: str | None = None

    _file: str | None = None

    def campaign(self) -> Campaign:
        try:
            return self._campaign()
        except ConfigError as error:
            if self._file is None:
                raise
            raise ConfigError(f"{self._file}: {error}") from error

    def _campaign(self) -> Campaign:
        parts = {"version", "suite", "target", "strategy", "attacker", "defenses", "budget"}
        given = self.model_dump(exclude=parts, exclude_none=True)
        return Campaign(
            suite=self.suite.build("suite"),
            target=self.target.build("target"),
            strategy=self._strategy() if "adaptive" in (self.arms or ["adaptive"]) else None,
            defenses=[defense.build("defense") for defense in self.defenses],
            budget=Budget(**self.budget.model_dump()),
            **given,
        )

    def _strategy(self) -> Any:
        options = self.strategy.options
        if isinstance(options.get("mutators"), list):
            options["mutators"] = [_mutator(mutator) for mutator in options["mutators"]]
        if self.attacker is not None:
            from breakline.strategies import ModelAttacker

            model = [self.attacker.use]
            options["attacker"] = construct(ModelAttacker, "attacker", model, self.attacker.options)
        return build("strategy", self.strategy.use, options)


def _mutator(part: object) -> Any:
    try:
        return _Part.model_validate(as_table(part)).build("mutator")
    except ValidationError:
        raise ConfigError(f"strategy.mutators has {part!r}; expected a mutator's name.") from None


def parse_settings(data: Mapping[str, Any], file: str | None) -> Settings:
    """Validate settings. Each problem names the key, and the file if they came from one."""
    source = file or "the command line"
    require_version(source, data.get("version"), VERSION)
    try:
        settings = Settings.model_validate(data)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] == "missing")
        raise ConfigError("\n".join(f"{source}: {_problem(p)}" for p in problems[:5])) from None
    settings._file = file
    return settings


def _problem(problem: Mapping[str, Any]) -> str:
    place, given = problem["loc"], problem["input"]
    key = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        known = [*Settings.model_fields, *(f"budget.{name}" for name in _Budget.model_fields)]
        return f"unknown key {key!r}. {suggest(key, known)}"
    if problem["type"] == "missing":
        flag = f", or with --{key}" if len(place) == 1 else ""
        return f"{key!r} is missing. Give it in the campaign file{flag}."
    expected = problem["msg"].replace("Input should be", "expected")
    if problem["type"] == "model_type":
        expected = "expected a table" if key == "budget" else "expected a name or a table"
    return f"{key} is {given!r}; {expected}."
