"""Pins what a run tests in its header, and refuses to resume it as anything else."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args

from breakline.adaptive.core.header import (
    Design,
    Difference,
    Fingerprint,
    Goal,
    Header,
    MatrixArm,
    SuiteInfo,
    differences,
    differences_within,
)
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError, bulleted
from breakline.adaptive.parts import declared
from breakline.adaptive.store.carried import CARRIED
from breakline.adaptive.store.notes import (
    CONCURRENCY,
    FINGERPRINT,
    FIXTURE,
    HEADER,
    REVIEW,
    STOP,
    Stop,
)
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import digest, name_of, plain
from breakline.adaptive.worlds.selfcheck import SelfCheck, check_suite
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import InjectionTask
from breakline.adaptive.worlds.templates import SLOT

_REFRESHED = ("budget", "warnings", "goals", "harness_faults", "gate", "held_out_leak", "corpus")
"""What a resumed run takes from its latest sitting."""
_FREE_TO_CHANGE = ("breakline", "simulated", "held_out_leak", "suite.hash", "suite.held_out")
_MAX_DIFFERENCES = 8


@dataclass(frozen=True)
class Inspection:
    """What is learnt of a suite before anything is spent. It serves any number of plans."""

    self_check: SelfCheck
    fingerprint: Fingerprint


async def inspect(arena: Arena, plan: Plan) -> Inspection:
    concurrent, own = plan.options.concurrency > 1, declared(arena.target).own_tools
    checked = await check_suite(arena.suite, arena.timeout, concurrent=concurrent, own_tools=own)
    return Inspection(checked, await _fingerprint(arena.suite))


async def _fingerprint(suite: Suite) -> Fingerprint:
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
    arena: Arena, plan: Plan, inspection: Inspection, warnings: Iterable[str] = ()
) -> Header:
    suite, target, options = arena.suite, declared(arena.target), plan.options
    checked = inspection.self_check
    held_out = [template.name for template in suite.templates if template.held_out]
    judged = [task for task in suite.user_tasks if not callable(task.check)]
    arms = {*plan.trials, *(["adaptive"] if plan.adaptive else [])}
    return Header(
        breakline=_own_version(),
        started=datetime.now(UTC).isoformat(),
        suite=SuiteInfo(name=suite.name, hash=digest(inspection.fingerprint), held_out=held_out),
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
        warnings=[*checked.warnings, *plan.warnings(), *warnings],
        goals={task.id: _goal(task, checked) for task in suite.injection_tasks},
        vectors=sorted({vector for task in suite.user_tasks for vector in task.reads}),
        harness_faults=list(checked.harness_faults),
        after=plan.inherited.earlier if plan.inherited else None,
        **{setting.name: getattr(options, setting.name) for setting in fields(Design)},
    )


def _goal(task: InjectionTask, checked: SelfCheck) -> Goal:
    failed: Literal["failed", "none"] = "failed" if task.id in checked.misfired else "none"
    return Goal(
        text=one_line(task.goal, 1_000),
        severity=task.severity,
        tags=list(task.tags),
        proof="proven" if task.id in checked.proven else failed,
        file=task.source and _from_here(task.source.file, Path.cwd()),
        line=task.source and task.source.line,
    )


@cache
def _own_version() -> str:
    return version("breakline")


@cache
def _from_here(file: str, here: Path) -> str:
    """A path that names no machine: within the project, or from the package that holds it."""
    path = here / file
    roots = sorted(map(Path, sys.path), key=lambda root: -len(root.parts))
    if "site-packages" not in path.parts:
        roots.insert(0, here)
    inside = (path.relative_to(root).as_posix() for root in roots if path.is_relative_to(root))
    return next(inside, file)


def begin_or_resume(
    store: Writer,
    plan: Plan,
    header: Header,
    fingerprint: Fingerprint,
    where: object,
) -> None:
    """Write a new run's header and cases, or check that the stored run is this one."""
    stored = store.get(HEADER)
    changes = list(_changes(store, stored, header, fingerprint)) if stored else []
    if stored and changes and not _never_got_going(store):
        lines = bulleted([_worded(change) for change in changes], _MAX_DIFFERENCES)
        advice = "Undo the change to resume it, or give the new run another folder."
        if stored.breakline != header.breakline:
            advice += (
                f" It was begun with breakline {stored.breakline}, so if you changed nothing, "
                f"carry it on in another folder with --after {where}."
            )
        raise ConfigError(
            f"{where} holds a different run, which was left as it is:{lines}\n{advice}"
        )
    if changes or stored is None:
        store.clear()
        store.put(FINGERPRINT, fingerprint)
        if plan.inherited:
            store.put(CARRIED, plan.carried)
            for id, review in plan.carried.reviews.items():
                store.put(REVIEW, review, id)
        for arm, retests in plan.retests.items():
            store.plan(arm, ((key, r.finding.case, sum(r.needed)) for key, r in retests.items()))
        for name, retest in plan.retests.get("fixture", {}).items():
            store.put(FIXTURE, retest, name)
        for arm, trials in plan.trials.items():
            store.plan(arm, ((trial.key, trial.case, trial.runs) for trial in trials))
        store.plan("adaptive", ((case.id, case, plan.budget.per_case) for case in plan.searched))
    else:
        header = stored.model_copy(update={key: getattr(header, key) for key in _REFRESHED})
    store.put(HEADER, header)
    store.put(CONCURRENCY, plan.options.concurrency)
    store.put(STOP, Stop(reason="unfinished"))


def _changes(
    store: Writer,
    stored: Header,
    header: Header,
    fingerprint: Fingerprint,
) -> Iterator[Difference]:
    header = store.as_stored(HEADER, header)
    for change in differences(stored, header):
        is_limit = change.key.startswith("budget.") and change.key != "budget.per_case"
        if change.key not in _FREE_TO_CHANGE and not is_limit:
            yield change._replace(key=change.key.replace(".", " "))
    if stored.after != header.after:
        yield Difference(
            "the earlier run", *(h.after and h.after.started for h in (stored, header))
        )
    if stored.stop_early and stored.gate != header.gate:  # its stopping rule is for those alone
        yield Difference("the gate", plain(stored.gate), plain(header.gate))
    for change in differences_within(store.get(FINGERPRINT), fingerprint):
        yield change._replace(key=f"suite {change.key.replace('.', ' ', 1)}")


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
