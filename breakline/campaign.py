"""A campaign: a suite, a target, a strategy and a budget."""

import os
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from breakline.adaptive.core.budget import Budget, require_budget
from breakline.adaptive.core.concurrency import run_blocking, stream
from breakline.adaptive.core.header import FeedbackLevel, Mode
from breakline.adaptive.core.records import Event
from breakline.adaptive.core.validation import validated
from breakline.adaptive.engine.fixture_arm import with_corpus
from breakline.adaptive.engine.forecast import Forecast, forecast
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.plan import Plan, matrix
from breakline.adaptive.engine.query import Arena, Executor, in_process
from breakline.adaptive.engine.runner import Observer, inspect, prepare, run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.progress import show_progress
from breakline.adaptive.results.runs import store_of
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.notes import Launch
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import FolderStore, MemoryStore, Store
from breakline.adaptive.text.plain import plain
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena
from breakline.result import Result

ARMS = ("benign", "static", "adaptive")


@dataclass(kw_only=True, eq=False)
class Campaign:
    """Runs the benign, static and adaptive arms, and keeps every query.

    Running the same campaign on the same `out` again resumes it.
    """

    suite: Suite
    target: Target
    strategy: Strategy | None = None
    """`Auto()` by default."""
    budget: Budget = field(default_factory=Budget)
    defenses: Sequence[Defense] = ()
    arms: Sequence[str] = ARMS
    cases: int | None = None
    static_cases: int | None = None
    """Sample sizes for the adaptive and static arms. None, or more than exist, takes all."""
    repeats: int = 1
    """How often each benign and static case runs."""
    confirm: int = 0
    shrink: bool = False
    corpus: str | os.PathLike[str] | None = None
    mode: Mode = "measure"
    feedback: FeedbackLevel = "trace"
    target_info: Mapping[str, object] = field(default_factory=dict)
    """Your own model, prompt and version, for the header."""
    concurrency: int = 8
    workers: int | None = None
    """Run queries on this many local Dask workers."""
    scheduler: object = None
    """Or on your own cluster: its address, or a Dask `Client`."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds after which a query is an error."""
    seed: int = 0
    out: str | os.PathLike[str] | None = None
    """The run's folder. None keeps it in memory."""
    progress: bool | None = None
    """Show live progress. By default, only on a terminal or in a notebook."""
    result: Result | None = field(default=None, init=False, repr=False)
    """The latest run, from the moment it starts: what an interrupted one leaves behind."""

    def __post_init__(self) -> None:
        _validated(self)

    async def run(self) -> Result:
        """Run until the work or a limit ends.

        Raises `ConfigError` before anything is spent, and `Halt` for a stop that needs you, such
        as a bad key or a full disk.
        """
        return await run_campaign(self)

    def run_sync(self) -> Result:
        """`run`, in a script or a notebook."""
        return run_blocking(self.run)

    def events(self) -> AsyncGenerator[Event, None]:
        """`run`, yielding an event as each query ends. The result is then in `self.result`."""
        return stream(partial(run_campaign, self))

    async def dry_run(self) -> dict[str, Any]:
        """The cases, the most they could cost, and the tightest ASR bound they could show."""
        return dict(plain(await forecast_campaign(self)))


async def run_campaign(
    campaign: Campaign, observe: Observer = lambda event: None, launch: Launch | None = None
) -> Result:
    """`launch` is how the command line started it."""
    arena, plan = _planned(campaign)
    store = _store(campaign)
    result = Result(store)

    @contextmanager
    def watch(reader: Reader, notices: Sequence[str]) -> Iterator[Observer]:
        campaign.result = result
        with show_progress(reader, plan.most_queries(), campaign.progress, notices) as show:

            def observe_and_show(event: Event) -> None:
                observe(event)
                show(event)

            yield observe_and_show

    await run(arena, plan, store, executor=_executor(campaign), watch=watch, launch=launch)
    return result


async def forecast_campaign(campaign: Campaign) -> Forecast:
    arena, plan = _planned(campaign)
    return forecast(arena, plan, await prepare(arena, plan, await inspect(arena.suite)))


def _validated(campaign: Campaign) -> tuple[Arena, Options]:
    """Also before each run, since a campaign's attributes can be set."""
    options = validated(Options, {name: getattr(campaign, name) for name in Options.model_fields})
    require_budget(campaign.budget)
    if isinstance(campaign.strategy, type) or not isinstance(campaign.strategy, Strategy | None):
        raise ConfigError(f"strategy is {campaign.strategy!r}; expected one like TAP() or Auto().")
    return make_arena(campaign.suite, campaign.target, campaign.defenses, options.timeout), options


def _planned(campaign: Campaign) -> tuple[Arena, Plan]:
    from breakline.strategies import Auto

    arena, options = _validated(campaign)
    plan = matrix(arena.suite, campaign.strategy or Auto(), campaign.budget, options)
    if campaign.corpus is not None:
        plan = with_corpus(plan, arena.suite, Path(campaign.corpus))
    return arena, plan


def _store(campaign: Campaign) -> Store:
    if campaign.out is not None:
        return FolderStore(campaign.out)
    if campaign.result is not None and campaign.result.path is None:
        with store_of(campaign.result).reading() as earlier:
            if earlier.stop.reason not in ("finished", "decided"):
                return store_of(campaign.result)
    return MemoryStore()


def _executor(campaign: Campaign) -> Executor:
    if campaign.workers is None and campaign.scheduler is None:
        return in_process
    from breakline.adaptive.cluster import on_cluster

    return on_cluster(campaign.workers, campaign.scheduler)
