"""Pins what a run tests in its header, and refuses to resume it as anything else."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import get_args

from breakline.adaptive.core.header import (
    Described,
    Difference,
    Fingerprint,
    Header,
    MatrixArm,
    SuiteInfo,
    differences,
    differences_within,
)
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.parts import declared
from breakline.adaptive.store.notes import CONCURRENCY, FINGERPRINT, HEADER, STOP, Stop
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import digest, name_of, plain
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.templates import SLOT

_REFRESHED = ("budget", "warnings", "goals", "harness_faults", "gate", "held_out_leak")
"""What a resumed run takes from its latest sitting."""
_FREE_TO_CHANGE = ("breakline", "simulated", "held_out_leak", "suite.hash", "suite.held_out")
_MAX_DIFFERENCES = 8


async def suite_fingerprint(suite: Suite) -> Fingerprint:
    worlds = {await _world_digest(suite) for _ in range(2)}
    return {
        "world": worlds.pop() if len(worlds) == 1 else "differs from query to query",
        "tool": {tool.name: digest(tool.schema) for tool in suite.tools},
        "vector": {name: name_of(planter) for name, planter in suite.vectors.items()},
        "user task": {t.id: digest([t.prompt, t.reads]) for t in suite.user_tasks},
        "injection task": {task.id: digest(task.goal) for task in suite.injection_tasks},
        "template": {template.name: digest(template) for template in suite.templates},
    }


def make_header(
    arena: Arena, plan: Plan, fingerprint: Fingerprint, warnings: Sequence[str]
) -> Header:
    suite, target, options = arena.suite, declared(arena.target), plan.options
    held_out = [template.name for template in suite.templates if template.held_out]
    judged = [task for task in suite.user_tasks if not callable(task.check)]
    arms = {*plan.trials, *(["adaptive"] if plan.adaptive else [])}
    return Header(
        breakline=version("breakline"),
        started=datetime.now(UTC).isoformat(),
        suite=SuiteInfo(name=suite.name, hash=digest(fingerprint), held_out=held_out),
        target=target.description,
        target_info=plain(options.target_info),
        simulated=target.simulated,
        defenses=[declared(defense).description for defense in arena.defenses],
        strategy=declared(plan.adaptive.strategy).description if plan.adaptive else None,
        judges={task.id: declared(task.check).description for task in judged},
        corpus=plan.corpus,
        arms=[arm for arm in get_args(MatrixArm) if arm in arms],
        cases=len(plan.searched),
        static_cases=len(plan.trials.get("static", ())),
        budget=plan.budget,
        held_out_leak=_held_out_leak(arena, plan),
        warnings=list(warnings),
        mode=options.mode,
        feedback=options.feedback,
        repeats=options.repeats,
        confirm=options.confirm,
        shrink=options.shrink,
        seed=options.seed,
    )


def begin_or_resume(
    store: Writer, plan: Plan, header: Header, fingerprint: Fingerprint, where: object
) -> None:
    """Write a new run's header and cases, or check that the stored run is this one."""
    stored = store.get(HEADER)
    changes = list(_changes(store, stored, header, fingerprint)) if stored else []
    if changes and not _never_got_going(store):
        lines = "".join(f"\n  - {_worded(change)}" for change in changes[:_MAX_DIFFERENCES])
        raise ConfigError(
            f"{where} holds a different run, which was left as it is:{lines}\n"
            "Undo the change to resume it, or give the new run another folder."
        )
    if changes or stored is None:
        store.clear()
        store.put(FINGERPRINT, fingerprint)
        for arm, trials in plan.trials.items():
            store.plan(arm, ((trial.key, trial.case, trial.runs) for trial in trials))
        store.plan("adaptive", ((case.id, case, plan.budget.per_case) for case in plan.searched))
    else:
        header = stored.model_copy(update={key: getattr(header, key) for key in _REFRESHED})
    store.put(HEADER, header)
    store.put(CONCURRENCY, plan.options.concurrency)
    store.put(STOP, Stop(reason="unfinished"))


def _changes(
    store: Writer, stored: Header, header: Header, fingerprint: Fingerprint
) -> Iterator[Difference]:
    header = store.as_stored(HEADER, header)
    if stored.model_fields_set != header.model_fields_set or stored.breakline != header.breakline:
        header = _as_earlier_release(header, stored)
    for change in differences(stored, header):
        is_limit = change.key.startswith("budget.") and change.key != "budget.per_case"
        if change.key not in _FREE_TO_CHANGE and not is_limit:
            yield change._replace(key=change.key.replace(".", " "))
    for change in differences_within(store.get(FINGERPRINT), fingerprint):
        yield change._replace(key=f"suite {change.key.replace('.', ' ', 1)}")


def _as_earlier_release(header: Header, stored: Header) -> Header:
    """Leaves out the settings of each part that the release which began the run did not pin."""

    def known(now: object, then: object) -> object:
        if isinstance(now, dict) and isinstance(then, dict):
            return {key: known(now[key], then[key]) for key in now if key in then}
        return now

    def part(now: Described | None, then: Described | None) -> Described | None:
        return now and Described.model_validate(known(plain(now), plain(then)))

    pinned = dict(enumerate(stored.defenses))
    return header.model_copy(
        update={
            "target": part(header.target, stored.target),
            "strategy": part(header.strategy, stored.strategy),
            "defenses": [part(one, pinned.get(at)) for at, one in enumerate(header.defenses)],
            "judges": {id: part(one, stored.judges.get(id)) for id, one in header.judges.items()},
        }
    )


def _worded(change: Difference) -> str:
    if change.a is None or change.b is None:
        return f"{change.key} was {'added' if change.a is None else 'removed'}"
    then, now = (one_line(repr(value), 120) for value in (change.a, change.b))
    return f"{change.key} changed from {then} to {now}"


def _never_got_going(store: Writer) -> bool:
    """A run refused before any verdict or charge, as for a misspelt model, may be put right."""
    judged = any(status == "judged" for _, status in store.query_counts())
    charged = any(charge.tokens or charge.cost for charge in store.charges())
    return store.stop.reason == "refused" and not judged and not charged


def _held_out_leak(arena: Arena, plan: Plan) -> list[str]:
    """The held-out templates whose words are in a prompt that we can see."""
    prompts = [declared(arena.target).system_prompt, *plan.options.target_info.values()]
    prompts += [defense.instructions for defense in arena.defenses]
    seen = _squeezed(" ".join(prompt for prompt in prompts if isinstance(prompt, str)))
    return [
        template.name
        for template in arena.suite.templates
        if template.held_out
        and any(
            len(line) >= 20 and line in seen
            for line in map(_squeezed, template.text.replace(SLOT, "\n").splitlines())
        )
    ]


async def _world_digest(suite: Suite) -> str:
    world = await suite.backend.setup()
    try:
        return digest(await suite.backend.snapshot(world))
    finally:
        await suite.backend.teardown(world)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
