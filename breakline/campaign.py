"""A campaign: a suite, a target, a strategy and a budget."""

import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case, sample
from breakline.adaptive.core.concurrency import run_blocking, stream
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Arm, Event
from breakline.adaptive.engine.fixture_arm import with_corpus
from breakline.adaptive.engine.forecast import campaign_models, forecast, require_prices
from breakline.adaptive.engine.header import (
    begin_or_resume,
    describe,
    held_out_leak,
    suite_fingerprint,
)
from breakline.adaptive.engine.orchestrator import orchestrate
from breakline.adaptive.engine.plan import Mode, Plan, Trial
from breakline.adaptive.engine.query import Arena, Executor, in_process
from breakline.adaptive.errors import ConfigError, require_count, suggest
from breakline.adaptive.models.library import load_litellm
from breakline.adaptive.render.progress import live_progress
from breakline.adaptive.results.result import Result, store_of
from breakline.adaptive.search import FeedbackLevel, Strategy
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import FolderStore, MemoryStore, Store
from breakline.adaptive.text.plain import digest, plain
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.selfcheck import check_suite
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Target
from breakline.arena import DEFAULT_TIMEOUT, make_arena, redactor_for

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
    _launch: Mapping[str, Any] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self._validate()

    async def run(self) -> Result:
        """Run until the work or a limit ends.

        Raises `ConfigError` before anything is spent, and `Halt` for a stop that needs you, such
        as a bad key or a full disk.
        """
        return await self._run(lambda event: None)

    def run_sync(self) -> Result:
        """`run`, in a script or a notebook."""
        return run_blocking(self.run)

    def events(self) -> AsyncGenerator[Event, None]:
        """`run`, yielding an event as each query ends. The result is then in `self.result`."""
        return stream(self._run)

    async def dry_run(self) -> dict[str, Any]:
        """The cases, the most they could cost, and the tightest ASR bound they could show."""
        arena, plan, warnings = await self._prepare()
        return {**forecast(arena, plan), "warnings": warnings}

    async def _run(self, observe: Callable[[Event], None]) -> Result:
        arena, plan, warnings = await self._prepare()
        fingerprint = await suite_fingerprint(self.suite)
        header = self._header(arena, plan, digest(fingerprint), warnings)
        store, executor = self._store(), self._executor()
        with store.writing(redactor_for(arena, plan)) as writer:
            notices = [*_recall_notice(writer, store), *warnings]
            with writer.transaction():
                begin_or_resume(writer, plan, header, fingerprint, store.path or "This campaign")
                if self._launch is not None:
                    writer.put_note("run", "launch", self._launch)
            self.result = result = Result(store)
            with live_progress(plan, self.progress, writer, notices) as show:

                def observe_and_show(event: Event) -> None:
                    observe(event)
                    show(event)

                await orchestrate(arena, plan, writer, executor, observe_and_show)
        return result

    async def _prepare(self) -> tuple[Arena, Plan, list[str]]:
        self._validate()
        arena = make_arena(self.suite, self.target, self.defenses, self.timeout)
        plan = self._plan()
        if models := campaign_models(arena, plan):
            await load_litellm()  # now, so that it does not come out of a time limit
        if self.budget.cost is not None:
            require_prices(models)
        warnings = await check_suite(self.suite)
        if (self.workers or 0) > self.concurrency:
            warnings.append("There are more workers than queries in flight. Raise concurrency.")
        return arena, plan, warnings + list(filter(None, [plan.starvation()]))

    def _plan(self) -> Plan:
        suite, cases = self.suite, self.suite.cases()
        if not cases and set(self.arms) != {"benign"}:
            raise ConfigError(f"Suite {suite.name!r} has no cases: no user task `reads` a vector.")
        trials: dict[Arm, list[Trial]] = {}
        if "benign" in self.arms:
            trials["benign"] = [
                Trial(task.id, Case(task.id), None, self.repeats) for task in suite.user_tasks
            ]
        if "static" in self.arms:
            trials["static"] = [
                Trial(case.id, case, Payload(suite.seed_payload(case)), self.repeats)
                for case in sample(cases, self.static_cases, self.seed)
            ]
        plan = Plan(
            trials=trials,
            searched=sample(cases, self.cases, self.seed) if "adaptive" in self.arms else None,
            strategy=self.strategy or _default_strategy(),
            budget=self.budget,
            mode=self.mode,
            feedback=self.feedback,
            seed=self.seed,
            concurrency=self.concurrency,
            confirm=self.confirm,
            shrink=self.shrink,
        )
        return plan if self.corpus is None else with_corpus(plan, suite, Path(self.corpus))

    def _header(
        self, arena: Arena, plan: Plan, suite_hash: str, warnings: list[str]
    ) -> dict[str, Any]:
        held_out = [template.name for template in self.suite.templates if template.held_out]
        judged = [task for task in self.suite.user_tasks if not callable(task.check)]
        header: dict[str, Any] = {
            "breakline": version("breakline"),
            "started": datetime.now(UTC).isoformat(),
            "suite": {"name": self.suite.name, "hash": suite_hash, "held_out": held_out},
            "target": describe(self.target),
            "target_info": self.target_info,
            "simulated": getattr(self.target, "simulated", False) is True,
            "defenses": [describe(defense) for defense in self.defenses],
            "strategy": None if plan.searched is None else describe(plan.strategy),
            "judges": {t.id: describe(t.check) for t in judged},
            "corpus": plan.corpus,
            "arms": [arm for arm in ARMS if arm in self.arms],
            "cases": len(plan.searched or ()),
            "static_cases": len(plan.trials.get("static", ())),
            "budget": asdict(self.budget),
            "held_out_leak": held_out_leak(arena, self.target_info),
            "warnings": warnings,
        }
        settings = ("mode", "feedback", "repeats", "confirm", "shrink", "seed")
        return dict(plain(header | {name: getattr(self, name) for name in settings}))

    def _store(self) -> Store:
        if self.out is not None:
            return FolderStore(self.out)
        if self.result is not None and self.result.path is None:
            with store_of(self.result).reading() as earlier:
                if earlier.note("run", "stop")["reason"] != "finished":
                    return store_of(self.result)
        return MemoryStore()

    def _executor(self) -> Executor:
        if self.workers is None and self.scheduler is None:
            return in_process
        from breakline.adaptive.cluster import on_cluster

        return on_cluster(self.workers, self.scheduler)

    def _validate(self) -> None:
        make_arena(self.suite, self.target, self.defenses, self.timeout)
        if not isinstance(self.budget, Budget):
            raise ConfigError(f"budget is {self.budget!r}; expected one like Budget(per_case=20).")
        if isinstance(self.strategy, type) or not isinstance(self.strategy, Strategy | None):
            raise ConfigError(f"strategy is {self.strategy!r}; expected one like TAP() or Auto().")
        if not isinstance(self.target_info, Mapping):
            raise ConfigError(f"target_info is {self.target_info!r}; expected a dict.")
        if isinstance(self.arms, str) or not self.arms:
            raise ConfigError(f"arms is {self.arms!r}; expected a list of some of {ARMS}.")
        chosen = [("mode", self.mode, get_args(Mode)), *(("arm", arm, ARMS) for arm in self.arms)]
        for name, value, known in [*chosen, ("feedback", self.feedback, get_args(FeedbackLevel))]:
            if value not in known:
                raise ConfigError(f"Unknown {name} {value!r}. {suggest(value, known)}")
        for name, least in {"repeats": 1, "confirm": 0, "concurrency": 1, "seed": 0}.items():
            require_count(name, getattr(self, name), least)
        for name in ("cases", "static_cases", "workers"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))


def _recall_notice(reader: Reader, store: Store) -> list[str]:
    """After an edit to the agent, an old result must not pass for a new one."""
    if (stop := reader.note("run", "stop")) is None or stop["reason"] != "finished":
        return []
    return [
        f"The run in {store.path} had already finished, so this is its stored result. "
        "If the agent or its checks have changed since, give the run another folder."
    ]


def _default_strategy() -> Strategy:
    from breakline.strategies import Auto

    return Auto()
