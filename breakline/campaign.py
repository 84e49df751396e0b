"""A campaign: a suite, a target, a strategy and a budget."""

import os
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from breakline.adaptive.core.budget import Budget, require_budget
from breakline.adaptive.core.concurrency import run_blocking, stream
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.records import Event
from breakline.adaptive.core.validation import validated
from breakline.adaptive.engine.carry import inherit
from breakline.adaptive.engine.corpus_plan import with_fixtures
from breakline.adaptive.engine.forecast import Forecast, forecast
from breakline.adaptive.engine.matrix import matrix
from breakline.adaptive.engine.options import Options, RunSettings
from breakline.adaptive.engine.pinning import Inspection, inspect, make_header
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena, Executor, in_process
from breakline.adaptive.engine.runner import Observer, prepare, run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.fixtures.corpus import read_corpus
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
from breakline.adaptive.worlds.template_file import load_templates
from breakline.arena import chosen_strategy, make_arena
from breakline.result import Result


@dataclass(kw_only=True, eq=False)
class Campaign(RunSettings):
    """Tests a target on a suite, under a budget, and keeps every query.

    The benign arm plants nothing, the static arm plants each case's first payload, and the adaptive
    arm searches for one that works. Running it again on the same `out` resumes an unfinished run.
    """

    suite: Suite
    """The world, tools and tasks to test on."""
    target: Target
    """The agent: a function of `(prompt, tools)`, or one of `breakline.targets`."""
    strategy: Strategy | None = None
    """`Auto()` by default."""
    budget: Budget = field(default_factory=Budget)
    defenses: Sequence[Defense] = ()
    """They stack in the order given."""
    gate: Mapping[str, Any] | None = None  # type: ignore[assignment]
    """Thresholds for `breakline.gate` to use, under the names of its keywords."""
    resume: bool | None = None
    """Whether to go on with the run in `out`. By default, only if it has more to do. True also
    goes on with a finished one, to run its errors again."""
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
    store = _store(campaign)
    arena, plan, inspection = await plan_campaign(campaign, store)
    result = Result(store)

    @contextmanager
    def watch(reader: Reader, notices: Sequence[str]) -> Iterator[Observer]:
        campaign.result = result
        with show_progress(reader, plan.most_queries(), campaign.progress, notices) as show:

            def observe_and_show(event: Event) -> None:
                observe(event)
                show(event)

            yield observe_and_show

    await run(
        *(arena, plan, store),
        inspection=inspection,
        executor=_executor(campaign),
        watch=watch,
        launch=launch,
        resume=campaign.resume,
    )
    return result


async def forecast_campaign(campaign: Campaign) -> Forecast:
    arena, plan, inspection = await plan_campaign(campaign, MemoryStore())
    return forecast(arena, plan, await prepare(arena, plan, inspection))


def _validated(campaign: Campaign) -> tuple[Arena, Options]:
    """Also before each run, since a campaign's attributes can be set."""
    options = validated(Options, {name: getattr(campaign, name) for name in Options.model_fields})
    require_budget(campaign.budget)
    chosen_strategy(campaign.strategy)
    return make_arena(campaign.suite, campaign.target, campaign.defenses, options.timeout), options


async def plan_campaign(campaign: Campaign, store: Store) -> tuple[Arena, Plan, Inspection]:
    arena, options = _validated(campaign)
    arena = replace(arena, suite=_with_templates(campaign))
    planned = partial(matrix, arena, chosen_strategy(campaign.strategy), campaign.budget, options)
    plan = planned()
    inspection = await inspect(arena, plan)
    after = None if campaign.after is None else store_of(campaign.after)
    header = partial(make_header, arena, plan, inspection)
    if inherited := inherit(store, after, arena.target, header):
        plan = planned(inherited)
    if campaign.corpus is not None:
        corpus = read_corpus(campaign.corpus, arena.suite)
        retests = {name: Retest.of(each.as_finding(name)) for name, each in corpus.items()}
        known_open = [name for name, each in corpus.items() if each.known_open]
        plan = with_fixtures(plan, retests, known_open, replayed="static" in plan.trials)
    return arena, plan, inspection


def _with_templates(campaign: Campaign) -> Suite:
    suite, given = campaign.suite, campaign.templates
    if campaign.placeholder is not None and not isinstance(given, str | os.PathLike):
        raise ConfigError("placeholder is for a file of templates, and none was given.")
    if campaign.framings:
        from breakline.strategies import framing_templates

        suite = suite.derive(more_templates=framing_templates())
    if given is None:
        return suite
    if not isinstance(given, str | os.PathLike):
        return suite.derive(more_templates=given)
    file, taken = Path(given).expanduser(), {template.name for template in suite.templates}
    return suite.derive(
        more_templates=[
            replace(each, name=f"{file.stem}:{each.name}") if each.name in taken else each
            for each in load_templates(file, campaign.placeholder)
        ]
    )


def _store(campaign: Campaign) -> Store:
    if campaign.out is not None:
        return FolderStore(campaign.out)
    if campaign.resume is not False and campaign.result is not None and not campaign.result.path:
        with store_of(campaign.result).reading() as earlier:
            if campaign.resume or earlier.stop.reason not in ("finished", "decided"):
                return store_of(campaign.result)
    return MemoryStore()


def _executor(campaign: Campaign) -> Executor:
    if campaign.workers is None and campaign.scheduler is None:
        return in_process
    from breakline.adaptive.cluster import on_cluster

    return on_cluster(campaign.workers, campaign.scheduler)
