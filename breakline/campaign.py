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
from breakline.adaptive.core.header import FeedbackLevel, Mode, Unit
from breakline.adaptive.core.records import Event
from breakline.adaptive.core.validation import validated
from breakline.adaptive.engine.carry import inherit
from breakline.adaptive.engine.fixture_arm import with_corpus
from breakline.adaptive.engine.forecast import Forecast, forecast
from breakline.adaptive.engine.matrix import matrix
from breakline.adaptive.engine.options import Options
from breakline.adaptive.engine.pinning import Inspection, inspect, make_header
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena, Executor, in_process
from breakline.adaptive.engine.runner import Observer, prepare, run
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.progress import show_progress
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.search import Strategy
from breakline.adaptive.store.notes import Launch
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import FolderStore, MemoryStore, Store
from breakline.adaptive.text.plain import plain
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.adaptive.worlds.template_file import load_templates
from breakline.adaptive.worlds.templates import Template
from breakline.arena import DEFAULT_TIMEOUT, chosen_strategy, make_arena
from breakline.result import Result

ARMS = ("benign", "static", "adaptive")


@dataclass(kw_only=True, eq=False)
class Campaign:
    """Tests a target on a suite, under a budget, and keeps every query.

    The benign arm plants nothing, the static arm plants each case's first payload, and the adaptive
    arm searches for one that works. Running the same campaign on the same `out` again resumes it.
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
    arms: Sequence[str] = ARMS
    cases: int | None = None
    """How many cases the adaptive arm samples. None, or more than exist, takes all."""
    static_cases: int | None = None
    """The same for the static arm."""
    repeats: int = 1
    """How often each benign and static case runs."""
    confirm: int = 0
    """How many more times each finding runs, to see how often it works."""
    shrink: bool = False
    """Cut each finding's payload down to what it needs."""
    corpus: str | os.PathLike[str] | None = None
    """A folder of fixtures, to replay and to search from."""
    after: Run | None = None
    """An earlier run or its folder, whose findings, coverage and experience this one takes over."""
    templates: str | os.PathLike[str] | Sequence[Template] | None = None
    """More framings for the suite: a file of them, or `Template`s."""
    placeholder: str | None = None
    """The text that stands for the goal in that file."""
    framings: bool = False
    """Add the framings that searches know to the suite's templates."""
    by: Unit = "case"
    """With `"scenario"`, the adaptive arm searches once for each scenario, not each template."""
    gate: Mapping[str, Any] | None = None
    """Thresholds for `breakline.gate` to use, under the names of its keywords."""
    stop_early: bool = False
    """End the run as soon as those thresholds are settled."""
    mode: Mode = "measure"
    """`"measure"` gives a rate. `"hunt"` lets cases share what worked, and gives only findings."""
    feedback: FeedbackLevel = "trace"
    """How much a search sees of each query: `"verdict"`, `"score"` or `"trace"`."""
    target_info: Mapping[str, object] = field(default_factory=dict)
    """Your own model, prompt and version, for the header."""
    concurrency: int = 8
    """The most queries in flight."""
    workers: int | None = None
    """Run queries on this many local Dask workers."""
    scheduler: object = None
    """Or on your own cluster: its address, or a Dask `Client`."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds after which a query is an error."""
    seed: int = 0
    """Fixes the samples and the searches."""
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
    store = _store(campaign)
    arena, plan, inspection = await _planned(campaign, store)
    result = Result(store)

    @contextmanager
    def watch(reader: Reader, notices: Sequence[str]) -> Iterator[Observer]:
        campaign.result = result
        with show_progress(reader, plan.most_queries(), campaign.progress, notices) as show:

            def observe_and_show(event: Event) -> None:
                observe(event)
                show(event)

            yield observe_and_show

    executor = _executor(campaign)
    await run(
        arena, plan, store, inspection=inspection, executor=executor, watch=watch, launch=launch
    )
    return result


async def forecast_campaign(campaign: Campaign) -> Forecast:
    arena, plan, inspection = await _planned(campaign, MemoryStore())
    return forecast(arena, plan, await prepare(arena, plan, inspection))


def _validated(campaign: Campaign) -> tuple[Arena, Options]:
    """Also before each run, since a campaign's attributes can be set."""
    options = validated(Options, {name: getattr(campaign, name) for name in Options.model_fields})
    require_budget(campaign.budget)
    chosen_strategy(campaign.strategy)
    if not isinstance(campaign.after, Result | str | os.PathLike | None):
        raise ConfigError(f"after is {campaign.after!r}; expected an earlier run, or its folder.")
    if options.stop_early and options.gate is None:
        raise ConfigError("stop_early needs thresholds to settle: give [gate], or gate={...}.")
    return make_arena(campaign.suite, campaign.target, campaign.defenses, options.timeout), options


async def _planned(campaign: Campaign, store: Store) -> tuple[Arena, Plan, Inspection]:
    arena, options = _validated(campaign)
    arena = replace(arena, suite=_with_templates(campaign))
    planned = partial(matrix, arena, chosen_strategy(campaign.strategy), campaign.budget, options)
    plan = planned()
    inspection = await inspect(arena, plan)
    after = None if campaign.after is None else store_of(campaign.after)
    if inherited := inherit(store, after, partial(make_header, arena, plan, inspection)):
        plan = planned(inherited)
    if campaign.corpus is not None:
        plan = with_corpus(plan, arena.suite, Path(campaign.corpus))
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
