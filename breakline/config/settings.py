"""A campaign as plain data: what a campaign file holds, and what flags override."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, ValidationError

from breakline.adaptive.core.budget import Budget, Limits
from breakline.adaptive.core.validation import Table, validated
from breakline.adaptive.engine.options import Options
from breakline.adaptive.errors import ConfigError, require_version
from breakline.adaptive.text.plain import plain
from breakline.campaign import Campaign
from breakline.config.registry import Kind, build
from breakline.importing import construct

VERSION = 1


class _Part(Table):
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


def _name_or_table(part: object) -> object:
    if not isinstance(part, str | dict):
        raise ValueError("expected a name or a table")
    return as_table(part)


Part = Annotated[_Part, BeforeValidator(_name_or_table)]


class Settings(Options):
    """The keys are `Campaign`'s own. One that is left out takes `Campaign`'s default."""

    version: Literal[1] = 1
    suite: Part
    target: Part
    strategy: Part = _Part(use="auto")
    attacker: Part | None = None
    defenses: list[Part] = []
    budget: Limits = Limits()

    _file: str | None = None

    def as_written(self) -> dict[str, Any]:
        """What `parse_settings` would make these of again, but for the folders of runs."""
        kept = self.model_fields_set - {"out", "after"}
        return {key: plain(value) for key, value in self if key in kept}

    def campaign(self) -> Campaign:
        try:
            return self._campaign()
        except ConfigError as error:
            if self._file is None:
                raise
            raise ConfigError(f"{self._file}: {error}") from error

    def _campaign(self) -> Campaign:
        given = {key: getattr(self, key) for key in Options.model_fields}
        given["gate"] = self.gate and self.gate.model_dump(exclude_defaults=True)
        return Campaign(
            suite=self.suite.build("suite"),
            target=self.target.build("target"),
            strategy=self._strategy() if "adaptive" in self.arms else None,
            defenses=[defense.build("defense") for defense in self.defenses],
            budget=Budget(**dict(self.budget)),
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
    for key in ("suite", "target"):
        if key not in data:
            where = "the file" if file else "a campaign.toml here, such as `breakline init` writes"
            raise ConfigError(f"{source}: {key!r} is missing. Give it with --{key}, or in {where}.")
    settings = validated(Settings, data, source)
    settings._file = file
    return settings
