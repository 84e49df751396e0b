"""Makes each fixture of a corpus a pytest test."""

import argparse
from collections.abc import Iterator
from contextlib import chdir
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pytest

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.validation import validated
from breakline.adaptive.errors import BreaklineError, ConfigError
from breakline.adaptive.fixtures.corpus import fixture_files
from breakline.adaptive.fixtures.fixture import read_fixture
from breakline.adaptive.results.proof import unproven_warning
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.keys import Redactor
from breakline.cli.flags import add_subject_flags, settings_from
from breakline.replaying import Replayer, ReplayOptions


class CorpusPlugin:
    """Paths and MODULE:ATTR in a configuration file are relative to that file."""

    def __init__(self, config: pytest.Config, *, asked_for: bool) -> None:
        self._config = config
        self._wanted = asked_for or config.args_source is not pytest.Config.ArgsSource.ARGS
        try:
            self._settings = settings_from(self._flags(), self._path("campaign"))
            kinds = {"repeats": int, "rule_out": float, "search": int}
            given = {name: self._number(name, kind) for name, kind in kinds.items()}
            self._options = validated(ReplayOptions, given)
            self._files = {path.resolve(): path for path in fixture_files(self._corpus()).values()}
        except BreaklineError as error:
            raise pytest.UsageError(_message(error)) from None

    @cached_property
    def replayer(self) -> Replayer:
        """Made by the first fixture that runs, once conftest files have set things up."""
        with chdir(self._home("campaign", "suite", "target")):
            return Replayer.from_settings(self._settings, self._options)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "_File | None":
        if file_path.suffix.lower() != ".json" or file_path.resolve() not in self._files:
            return None
        return _File.from_parent(parent, path=file_path, plugin=self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[Any]) -> None:
        """A corpus outside `testpaths` is still run, unless particular tests were named."""
        collected = {item.path.resolve() for item in items if isinstance(item, _Test)}
        narrowed = collected and self._config.args_source is pytest.Config.ArgsSource.ARGS
        if not self._wanted or narrowed:
            return
        for resolved, path in self._files.items():
            if resolved not in collected:
                inside = path.is_relative_to(self._config.rootpath)
                id = path.relative_to(self._config.rootpath).as_posix() if inside else path.name
                file = _File.from_parent(session, path=path, nodeid=id, plugin=self)
                items.extend(session.genitems(file))

    def _flags(self) -> argparse.Namespace:
        words = [f"--defense={name}" for name in self._value("defense")]
        for name in ("suite", "target"):
            if value := self._value(name):
                words.append(f"--{name}={value}")
            elif not self._value("campaign"):
                raise ConfigError(f"Give --breakline-{name}, or --breakline-campaign.")
        parser = argparse.ArgumentParser()
        add_subject_flags(parser)
        return parser.parse_args(words)

    def _corpus(self) -> Path:
        if corpus := self._path("corpus"):
            return corpus
        if self._settings.corpus is None:
            raise ConfigError("Give --breakline-corpus, or `corpus` in the campaign file.")
        return self._home("campaign") / Path(self._settings.corpus).expanduser()

    def _number(self, name: str, kind: type[float]) -> object:
        """Text that is no number is passed on as it is, to be refused by name."""
        text = str(self._value(name))
        try:
            return kind(text) if text else None
        except ValueError:
            return text

    def _path(self, name: str) -> Path | None:
        return self._home(name) / Path(path).expanduser() if (path := self._value(name)) else None

    def _value(self, name: str) -> Any:
        key = f"breakline_{name}"
        return self._config.getoption(key) or self._config.getini(key)

    def _home(self, *names: str) -> Path:
        config = self._config
        typed = any(config.getoption(f"breakline_{name}") for name in names)
        return (
            config.invocation_params.dir if typed or not config.inipath else config.inipath.parent
        )


class _File(pytest.File):
    def __init__(self, *, plugin: CorpusPlugin, **node: Any) -> None:
        super().__init__(**node)
        self._plugin = plugin

    def collect(self) -> Iterator["_Test"]:
        yield _Test.from_parent(self, name="replay", plugin=self._plugin)


class _Test(pytest.Item):
    """A damaged fixture, or one whose case is gone, fails alone: the others still run."""

    def __init__(self, *, plugin: CorpusPlugin, **node: Any) -> None:
        super().__init__(**node)
        self._plugin = plugin
        self.add_marker("breakline")

    def runtest(self) -> None:
        replay = run_blocking(partial(self._plugin.replayer.run, self.path))
        if not replay.passed:
            pytest.fail(f"{visible(replay.reasons[0])}\n\n{replay!r}", pytrace=False)
        if replay.broken:
            pytest.xfail(visible(f"known-open {read_fixture(self.path).note}".strip()))
        for warning in replay.warnings:
            if warning != unproven_warning(replay.unproven):  # it passed, so proof was waived
                self.warn(pytest.PytestWarning(visible(warning)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, BreaklineError):
            return _message(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"fixture {self.path.stem}"


def _message(error: BreaklineError) -> str:
    return f"breakline: {visible(Redactor().message(str(error)))}"
