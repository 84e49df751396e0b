"""Runs fixtures against a target, through the engine and with nothing kept on disk."""

from collections.abc import Mapping, Sequence
from functools import partial

from breakline.adaptive.core.budget import Budget, require_budget
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.validation import validated
from breakline.adaptive.engine.fixture_arm import corpus_info, fixture_trials
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.engine.runner import Inspection, inspect, run
from breakline.adaptive.fixtures.corpus import Corpus, read_corpus
from breakline.adaptive.fixtures.fixture import Fixture
from breakline.adaptive.results.replay import Replay, judge_replay
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena
from breakline.config.settings import Settings

DEFAULT_CONCURRENCY = 8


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
) -> Replay:
    """Run each fixture of a corpus, or one fixture's file. The result is true only if it passed.

    `repeats` is by default fitted to each fixture's reproduction rate. This blocks, in a script or
    a notebook alike; from async code, await `replay_async`.
    """
    arena = make_arena(suite, target, defenses, timeout)
    replayer = Replayer(arena, repeats, budget or Budget(), concurrency)
    return run_blocking(partial(replayer.run_corpus, corpus))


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
) -> Replay:
    """`replay`, on the caller's own event loop."""
    arena = make_arena(suite, target, defenses, timeout)
    return await Replayer(arena, repeats, budget or Budget(), concurrency).run_corpus(corpus)


class Replayer:
    """A target, and how fixtures are to be run against it."""

    def __init__(self, arena: Arena, repeats: int | None, budget: Budget, concurrency: int) -> None:
        self.arena = arena
        self._repeats = repeats
        self._budget = require_budget(budget)
        given = {"concurrency": concurrency, "repeats": 1 if repeats is None else repeats}
        self._options = validated(Options, given)
        self._inspection: Inspection | None = None

    @classmethod
    def from_settings(cls, settings: Settings, repeats: int | None) -> "Replayer":
        """A campaign's own `repeats` is for its matrix, and would undo the fitted ones."""
        campaign = settings.model_copy(update={"arms": ["static"]}).campaign()
        arena = make_arena(campaign.suite, campaign.target, campaign.defenses, campaign.timeout)
        return cls(arena, repeats, campaign.budget, campaign.concurrency)

    async def run_corpus(self, corpus: Corpus) -> Replay:
        return await self.run(read_corpus(corpus, self.arena.suite))

    async def run(self, fixtures: Mapping[str, Fixture]) -> Replay:
        self._inspection = self._inspection or await inspect(self.arena.suite)
        trials = fixture_trials(fixtures, self._repeats)
        corpus = corpus_info(fixtures, trials)
        plan = Plan({"fixture": trials}, None, self._budget, self._options, corpus)
        with (await run(self.arena, plan, inspection=self._inspection)).reading() as store:
            return judge_replay(store)
