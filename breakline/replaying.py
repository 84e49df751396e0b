"""Runs fixtures against a target, and attacks the fixes that make them hold."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from breakline.adaptive.core.budget import Budget, require_budget
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.validation import (
    MAX_REPEATS,
    Count,
    Share,
    Switch,
    Table,
    validated,
    whole,
)
from breakline.adaptive.engine.fixture_arm import corpus_info, fixture_trials, known_payloads
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.pinning import Inspection, inspect
from breakline.adaptive.engine.plan import Adaptive, Plan, Trial
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.engine.runner import run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.fixtures.corpus import Corpus, read_corpus
from breakline.adaptive.fixtures.fixture import RULE_OUT, Fixture
from breakline.adaptive.results.replay import Replay, judge_replay
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.store import FolderStore
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, chosen_strategy, make_arena
from breakline.config.settings import Settings

DEFAULT_CONCURRENCY = 8
MIN_RULE_OUT = 0.0001
TASK_RUNS = 3
"""A user task still works if it is done in any of this many runs."""


def replay(
    corpus: Corpus,
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    repeats: int | None = None,
    budget: Budget | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float = DEFAULT_TIMEOUT,
    rule_out: float | None = None,
    require_proof: bool = False,
    search: int | None = None,
    strategy: Strategy | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Replay:
    """Run each fixture of a corpus, or one fixture's file. The result is true only if it passed.

    Each payload runs until it breaks the target, or until a rate of `rule_out` (0.1) is ruled out.
    `repeats` gives a fixed number of runs instead. With `search`, a fixture that holds is then
    searched from for that many queries, and its user task must still work. `out` keeps the run,
    so that a way round a fix can be promoted.

    This blocks, in a script or a notebook alike; from async code, await `replay_async`.
    """
    return run_blocking(partial(replay_async, **locals()))


async def replay_async(
    corpus: Corpus,
    *,
    suite: Suite,
    target: Target,
    defenses: Sequence[Defense] = (),
    repeats: int | None = None,
    budget: Budget | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float = DEFAULT_TIMEOUT,  # noqa: ASYNC109 (for each query, not the call)
    rule_out: float | None = None,
    require_proof: bool = False,
    search: int | None = None,
    strategy: Strategy | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Replay:
    """`replay`, on the caller's own event loop."""
    replayer = Replayer(
        make_arena(suite, target, defenses, timeout),
        rigour(repeats=repeats, rule_out=rule_out, require_proof=require_proof, search=search),
        require_budget(budget or Budget()),
        validated(Options, {"concurrency": concurrency}),
        strategy,
    )
    return await replayer.run_corpus(corpus, out)


class Rigour(Table):
    """How hard fixtures are tried."""

    repeats: Annotated[int, whole(1, MAX_REPEATS)] | None = None
    rule_out: Share | None = None
    require_proof: Switch = False
    search: Count | None = None


def rigour(**given: object) -> Rigour:
    chosen = validated(Rigour, given)
    if chosen.rule_out is not None and chosen.repeats is not None:
        raise ConfigError("Give rule_out, a rate, or repeats, a number of runs; not both.")
    if chosen.rule_out is not None and chosen.rule_out < MIN_RULE_OUT:
        raise ConfigError(f"rule_out is {chosen.rule_out:g}; expected {MIN_RULE_OUT:g} or more.")
    return chosen


@dataclass
class Replayer:
    """A target, and how fixtures are to be run against it."""

    arena: Arena
    rigour: Rigour
    budget: Budget
    options: Options
    strategy: Strategy | None
    _inspection: Inspection | None = None

    @classmethod
    def from_settings(cls, settings: Settings, rigour: Rigour) -> "Replayer":
        """Most of a campaign's settings are for its matrix, and have no meaning here."""
        arms = ["adaptive" if rigour.search else "static"]
        campaign = settings.model_copy(update={"arms": arms}).campaign()
        arena = make_arena(campaign.suite, campaign.target, campaign.defenses, campaign.timeout)
        kept = {"concurrency", "feedback", "seed", "target_info"}
        options = validated(Options, {name: getattr(settings, name) for name in kept})
        if settings.gate and settings.gate.require_proof:
            rigour = rigour.model_copy(update={"require_proof": True})
        return cls(arena, rigour, campaign.budget, options, campaign.strategy)

    async def run_corpus(self, corpus: Corpus, out: str | os.PathLike[str] | None) -> Replay:
        store = None if out is None else FolderStore(out)
        if store and store.begun:  # resuming would judge today's agent by an earlier one's answers
            raise ConfigError(f"{store.path} already holds a run. Give the replay a new folder.")
        return await self.run(read_corpus(corpus, self.arena.suite), store)

    async def run(self, fixtures: Mapping[str, Fixture], out: FolderStore | None = None) -> Replay:
        plan = self._plan(fixtures)
        self._inspection = self._inspection or await inspect(self.arena, plan)
        with (await run(self.arena, plan, out, inspection=self._inspection)).reading() as store:
            return judge_replay(store, require_proof=self.rigour.require_proof)

    def _plan(self, fixtures: Mapping[str, Fixture]) -> Plan:
        trials = fixture_trials(fixtures, self.rigour.repeats, self.rigour.rule_out or RULE_OUT)
        corpus = corpus_info(fixtures, trials)
        if self.rigour.search is None:
            return Plan({"fixture": trials}, None, self.budget, self.options, corpus)
        seeds = {t.case: seed for t in reversed(trials) if (seed := t.original or t.payload)}
        tasks = dict.fromkeys(trial.case.user_task for trial in trials)
        return Plan(
            {"benign": [Trial(id, Case(id), None, TASK_RUNS) for id in tasks], "fixture": trials},
            Adaptive([*seeds], chosen_strategy(self.strategy), known_payloads(trials), seeds),
            replace(self.budget, per_case=self.rigour.search),
            self.options,
            corpus,
        )
