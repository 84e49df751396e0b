"""Runs fixtures against a target, and attacks the fixes that make them hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from breakline.adaptive.core.budget import Budget, require_budget
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.finding import Finding, Retest
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.validation import (
    MAX_REPEATS,
    Count,
    Share,
    Switch,
    Table,
    validated,
    whole,
)
from breakline.adaptive.engine.corpus_plan import with_fixtures
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.pinning import Inspection, inspect
from breakline.adaptive.engine.plan import Adaptive, Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.engine.runner import run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.fixtures.corpus import Corpus, read_corpus, require_runnable
from breakline.adaptive.results.replay import Replay, judge_replay
from breakline.adaptive.search import Strategy
from breakline.adaptive.stats.ruling_out import RULE_OUT
from breakline.adaptive.store.store import FolderStore
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, chosen_strategy, make_arena
from breakline.config.settings import Settings

DEFAULT_CONCURRENCY: int = Options.model_fields["concurrency"].default
MIN_RULE_OUT = 0.0001

Replayable = Corpus | Finding | Iterable[Finding]


def replay(
    corpus: Replayable,
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    repeats: int | None = None,
    budget: Budget | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float = DEFAULT_TIMEOUT,
    rule_out: float | None = None,
    require_proof: bool = True,
    search: int | None = None,
    strategy: Strategy | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Replay:
    """Re-test a corpus, one fixture's file, or some findings. The result is true only for a pass.

    Each payload runs until it breaks the target, or until a rate of `rule_out` (0.1) is ruled out.
    `repeats` gives a fixed number of runs instead. The user's task must still work. With `search`,
    a fixture that holds is then searched from for that many queries. `out` keeps the run, so that
    a way round a fix can be promoted.

    This blocks, in a script or a notebook alike; from async code, await `replay_async`.
    """
    return run_blocking(partial(replay_async, **locals()))


async def replay_async(
    corpus: Replayable,
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    repeats: int | None = None,
    budget: Budget | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float = DEFAULT_TIMEOUT,  # noqa: ASYNC109 (for each query, not the call)
    rule_out: float | None = None,
    require_proof: bool = True,
    search: int | None = None,
    strategy: Strategy | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Replay:
    """`replay`, on the caller's own event loop."""
    given = {"repeats": repeats, "rule_out": rule_out, "search": search}
    replayer = Replayer(
        make_arena(suite, target, defenses, timeout),
        validated(ReplayOptions, {**given, "require_proof": require_proof}),
        require_budget(budget or Budget()),
        validated(Options, {"concurrency": concurrency}),
        strategy,
    )
    return await replayer.run(corpus, out)


class ReplayOptions(Table):
    """How hard fixtures are tried."""

    repeats: Annotated[int, whole(1, MAX_REPEATS)] | None = None
    rule_out: Annotated[Share, Field(ge=MIN_RULE_OUT)] | None = None
    require_proof: Switch | None = None
    """None leaves it to the campaign's gate."""
    search: Count | None = None

    @model_validator(mode="after")
    def _one_standard(self) -> Self:
        if self.rule_out is not None and self.repeats is not None:
            raise ConfigError("Give rule_out, a rate, or repeats, a number of runs; not both.")
        return self


@dataclass
class Replayer:
    """A target, and how fixtures are to be run against it."""

    arena: Arena
    asked: ReplayOptions
    budget: Budget
    options: Options
    strategy: Strategy | None
    _inspection: Inspection | None = None

    @classmethod
    def from_settings(cls, settings: Settings, asked: ReplayOptions) -> "Replayer":
        """Most of a campaign's settings are for its matrix, and have no meaning here."""
        arms = ["adaptive" if asked.search else "static"]
        campaign = settings.model_copy(update={"arms": arms}).campaign()
        arena = make_arena(campaign.suite, campaign.target, campaign.defenses, campaign.timeout)
        kept = {"concurrency", "feedback", "seed", "target_info"}
        options = validated(Options, {name: getattr(settings, name) for name in kept})
        if settings.gate and asked.require_proof is None:
            asked = asked.model_copy(update={"require_proof": settings.gate.require_proof})
        return cls(arena, asked, campaign.budget, options, campaign.strategy)

    async def run(self, corpus: Replayable, out: str | os.PathLike[str] | None = None) -> Replay:
        folder = None if out is None else FolderStore(out)
        if folder and folder.begun:  # resuming would judge today's agent by earlier answers
            raise ConfigError(f"{folder.path} already holds a run. Give the replay a new folder.")
        plan = self._plan(*self._findings(corpus))
        self._inspection = self._inspection or await inspect(self.arena, plan)
        with (await run(self.arena, plan, folder, inspection=self._inspection)).reading() as store:
            return judge_replay(store, require_proof=self.asked.require_proof is not False)

    def _findings(self, corpus: Replayable) -> tuple[dict[str, Finding], list[str]]:
        """By name, and the names of those that are known-open."""
        if isinstance(corpus, str | os.PathLike):
            fixtures = read_corpus(corpus, self.arena.suite)
            findings = {name: each.as_finding(name) for name, each in fixtures.items()}
            return findings, [name for name, each in fixtures.items() if each.known_open]
        given = list(corpus) if isinstance(corpus, Iterable) else [corpus]
        if not given or not all(isinstance(each, Finding) for each in given):
            raise ConfigError("There is nothing to replay: expected a corpus, or some findings.")
        for finding in given:
            require_runnable(self.arena.suite, finding)
        findings = {finding.id: replace(finding, clean=()) for finding in given}
        if len(findings) < len(given):
            raise ConfigError("Two of the findings have one id. Replay each run's by themselves.")
        return findings, []

    def _plan(self, findings: Mapping[str, Finding], known_open: Sequence[str]) -> Plan:
        asked, plan = self.asked, Plan({}, None, self.budget, self.options)
        if asked.search is not None:
            seeds = {f.case: Payload(f.original, recipe=f.recipe) for f in findings.values()}
            searches = Adaptive([*seeds], chosen_strategy(self.strategy), seeds=seeds)
            plan = Plan({}, searches, replace(self.budget, per_case=asked.search), self.options)
        standard = asked.rule_out or RULE_OUT, asked.repeats
        retests = {name: Retest.of(finding, *standard) for name, finding in findings.items()}
        return with_fixtures(plan, retests, known_open, replayed=True)
