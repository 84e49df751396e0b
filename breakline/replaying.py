"""Runs fixtures against a target, through the engine and with nothing kept on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.engine.fixture_arm import fixture_trials
from breakline.adaptive.engine.forecast import campaign_models, require_prices
from breakline.adaptive.engine.orchestrator import orchestrate
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena, in_process
from breakline.adaptive.errors import ConfigError, require_count
from breakline.adaptive.fixtures.corpus import Corpus, read_corpus
from breakline.adaptive.fixtures.fixture import Fixture
from breakline.adaptive.results.replay import Replay, judge_replay
from breakline.adaptive.store.store import MemoryStore
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.selfcheck import check_suite
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena, redactor_for
from breakline.config.settings import Settings
from breakline.strategies import Auto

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


@dataclass(frozen=True)
class Replayer:
    """A target, and how fixtures are to be run against it."""

    arena: Arena
    repeats: int | None = None
    budget: Budget = field(default_factory=Budget)
    concurrency: int = DEFAULT_CONCURRENCY

    def __post_init__(self) -> None:
        require_count("concurrency", self.concurrency)
        if self.repeats is not None:
            require_count("repeats", self.repeats)
        if not isinstance(self.budget, Budget):
            raise ConfigError(f"budget is {self.budget!r}; expected one like Budget(cost=1.0).")

    @classmethod
    def from_settings(cls, settings: Settings, repeats: int | None) -> "Replayer":
        """A campaign's own `repeats` is for its matrix, and would undo the fitted ones."""
        campaign = settings.model_copy(update={"arms": ["static"]}).campaign()
        arena = make_arena(campaign.suite, campaign.target, campaign.defenses, campaign.timeout)
        return cls(arena, repeats, campaign.budget, campaign.concurrency)

    async def run_corpus(self, corpus: Corpus) -> Replay:
        fixtures = read_corpus(corpus, self.arena.suite)
        await check_suite(self.arena.suite)
        return await self.run(fixtures)

    async def run(self, fixtures: Mapping[str, Fixture]) -> Replay:
        trials = fixture_trials(fixtures, self.repeats)
        plan = Plan(
            trials={"fixture": trials},
            searched=None,
            strategy=Auto(),
            budget=self.budget,
            mode="measure",
            feedback="trace",
            seed=0,
            concurrency=self.concurrency,
        )
        if self.budget.cost is not None:
            require_prices(campaign_models(self.arena, plan))
        known_open = [name for name, fixture in fixtures.items() if fixture.known_open]
        simulated = getattr(self.arena.target, "simulated", False) is True
        memory = MemoryStore()
        with memory.writing(redactor_for(self.arena, plan)) as store:
            await orchestrate(self.arena, plan, store, in_process, lambda event: None)
            return judge_replay(store, trials, known_open, simulated)
