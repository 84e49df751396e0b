"""The one way in: every campaign, check and replay is a plan run from here."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from breakline.adaptive.core.header import Header
from breakline.adaptive.core.records import Event
from breakline.adaptive.engine.early_stop import require_gateable
from breakline.adaptive.engine.forecast import limits_in_force, models_in, parts_in, require_prices
from breakline.adaptive.engine.ledger import DEFAULT_LIMIT
from breakline.adaptive.engine.orchestrator import orchestrate
from breakline.adaptive.engine.pinning import Inspection, begin_or_resume, inspect, make_header
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena, Executor, in_process
from breakline.adaptive.engine.resuming import objection, resuming_notices, verdicts
from breakline.adaptive.engine.source import source_of
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.library import load_litellm
from breakline.adaptive.models.prices import limit_warnings
from breakline.adaptive.parts import redactor_of
from breakline.adaptive.store.notes import LAUNCH, SOURCE, Launch
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import MemoryStore, Store
from breakline.adaptive.text.keys import Redactor

Observer = Callable[[Event], None]
Watcher = Callable[[Reader, Sequence[str]], AbstractContextManager[Observer]]
"""Entered once the run has begun, with its store and what the user should know first."""


async def prepare(arena: Arena, plan: Plan, inspection: Inspection) -> Header:
    """Raises `ConfigError` for a plan that cannot run."""
    if models := models_in(arena, plan):
        await load_litellm()  # now, so that it does not come out of a time limit
    if plan.budget.cost is not None:
        require_prices(models)
    budget = limits_in_force(arena, plan)
    header = make_header(arena, plan, inspection, limit_warnings(models, budget))
    header = header.model_copy(update={"budget": budget})
    try:
        require_gateable(plan, header)
    except ConfigError as unfit:
        if header.stop_early:
            raise
        # Flags may have narrowed the campaign for a quick look, which nobody means to gate.
        return header.model_copy(update={"warnings": [*header.warnings, str(unfit)]})
    return header


async def run(
    arena: Arena,
    plan: Plan,
    store: Store | None = None,
    *,
    inspection: Inspection | None = None,
    executor: Executor = in_process,
    watch: Watcher = lambda store, notices: nullcontext(lambda event: None),
    launch: Launch | None = None,
    resume: bool | None = None,
) -> Store:
    """Run a plan, or resume it if the store holds it. By default the store is in memory."""
    store = store or MemoryStore()
    inspection = inspection or await inspect(arena, plan)
    header = await prepare(arena, plan, inspection)
    with store.writing(_redactor(arena, plan)) as writer:
        notices = [*resuming_notices(writer), *header.warnings]
        notices += [DEFAULT_LIMIT] * (header.budget != plan.budget)
        hashed = partial(source_of, arena.target, modules=store.path is not None)
        # Verdicts that are kept came from the code as it was then.
        source = hashed() | ((writer.get(SOURCE) or {}) if verdicts(writer) else {})
        refusal = objection(writer, header.budget.or_default(), arena.target, resume)
        with writer.transaction():
            where = store.path or "This campaign"
            begin_or_resume(writer, plan, header, inspection.fingerprint, where)
            if refusal:  # only now, since a change of settings is the plainer reason
                raise ConfigError(refusal)
            writer.put(SOURCE, source)
            if launch is not None:
                writer.put(LAUNCH, launch)
        with watch(writer, notices) as observe:
            await orchestrate(arena, plan, writer, executor, observe)
        writer.put(SOURCE, hashed() | source)  # with what the agent imported as it ran
    return store


def _redactor(arena: Arena, plan: Plan) -> Redactor:
    redact = redactor_of(*parts_in(arena, plan), *arena.defenses, arena.suite.backend)
    texts = {f"The goal of task {t.id!r}": t.goal for t in arena.suite.injection_tasks}
    texts |= {f"Template {t.name!r}": t.text for t in arena.suite.templates}
    for what, text in texts.items():
        if redact(text) != text:
            raise ConfigError(
                f"{what} holds the value of a key in the environment: {redact(text)!r}. Payloads "
                "would be stored without it, and would not reproduce. Change one or the other."
            )
    return redact
