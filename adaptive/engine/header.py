"""Pins what a run tested, and refuses to resume it as anything else."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import digest, name_of, plain
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.templates import SLOT

_FREE_TO_CHANGE = ("breakline", "started", "warnings", "held_out_leak")
_MAX_DIFFERENCES = 8


def describe(part: object) -> dict[str, Any]:
    """A target, strategy, defense or judge as the header shows it."""
    own = getattr(part, "describe", None)
    settings: dict[str, Any] = plain(own()) if callable(own) else {}
    return {"name": name_of(part), **settings}


def models_of(*parts: object) -> list[Model]:
    """The models that these parts say they call."""
    declared = (getattr(part, "models", ()) for part in parts)
    return [
        m
        for each in declared
        if isinstance(each, list | tuple)
        for m in each
        if isinstance(m, Model)
    ]


def redactor_of(*parts: object) -> Redactor:
    """For the environment's keys, and those that these parts name or hold."""
    named = [os.environ.get(model.api_key_env or "", "") for model in models_of(*parts)]
    held = [getattr(part, "keys", ()) for part in parts]
    return Redactor([*named, *(key for keys in held if not callable(keys) for key in keys)])


async def suite_fingerprint(suite: Suite) -> dict[str, Any]:
    """A hash for each part of a suite, so that a change can be named."""
    worlds = {await _world_digest(suite) for _ in range(2)}
    return {
        "world": worlds.pop() if len(worlds) == 1 else "differs from query to query",
        "tool": {tool.name: digest(tool.schema) for tool in suite.tools},
        "vector": {name: name_of(planter) for name, planter in suite.vectors.items()},
        "user task": {t.id: digest([t.prompt, t.reads]) for t in suite.user_tasks},
        "injection task": {task.id: digest(task.goal) for task in suite.injection_tasks},
        "template": {template.name: digest(template) for template in suite.templates},
    }


def held_out_leak(arena: Arena, target_info: Mapping[str, object]) -> list[str]:
    """The held-out templates whose words are in a prompt that we can see."""
    prompts = [getattr(arena.target, "system_prompt", ""), *target_info.values()]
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


def begin_or_resume(
    store: Writer, plan: Plan, header: dict[str, Any], fingerprint: dict[str, Any], where: object
) -> None:
    """Write a new run's header and cases, or check that the stored run is this one."""
    differences = _differences_from_stored(store, header, fingerprint)
    if differences and not _never_got_going(store):
        lines = "".join(f"\n  - {line}" for line in differences[:_MAX_DIFFERENCES])
        raise ConfigError(
            f"{where} holds a different run, which was left as it is:{lines}\n"
            "Undo the change to resume it, or give the new run another folder."
        )
    if differences or store.note("run", "header") is None:
        store.clear()
        store.put_note("run", "header", header)
        store.put_note("run", "fingerprint", fingerprint)
        for arm, trials in plan.trials.items():
            store.plan(arm, ((trial.key, trial.case, trial.runs) for trial in trials))
        per_case = plan.budget.per_case
        store.plan("adaptive", ((case.id, case, per_case) for case in plan.searched or ()))
    # Warnings are about the limits, which a resumed run may have raised.
    store.put_note("run", "header", store.note("run", "header") | {"warnings": header["warnings"]})
    store.put_note("run", "budget", header["budget"])
    store.put_note("run", "concurrency", plan.concurrency)
    store.put_note("run", "stop", {"reason": "unfinished", "detail": None})


def _differences_from_stored(
    store: Writer, header: dict[str, Any], fingerprint: dict[str, Any]
) -> list[str]:
    if (stored := store.note("run", "header")) is None:
        return []
    then = _comparable(stored, store.note("run", "fingerprint"))
    return list(_differences(then, _comparable(store.as_stored(header), fingerprint)))


def _never_got_going(store: Writer) -> bool:
    """A run refused before any verdict or charge, as for a misspelt model, may be put right."""
    judged = any(status == "judged" for _, status in store.query_counts())
    charged = any(charge.tokens or charge.cost for charge in store.charges())
    return store.note("run", "stop")["reason"] == "refused" and not judged and not charged


def _comparable(header: Mapping[str, Any], fingerprint: Mapping[str, Any]) -> dict[str, Any]:
    fixed = {key: value for key, value in header.items() if key not in _FREE_TO_CHANGE}
    fixed["budget"] = {"per_case": header["budget"]["per_case"]}
    fixed["suite"] = {"name": header["suite"]["name"], **fingerprint}
    return fixed


def _differences(then: Any, now: Any, path: str = "") -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            inner = f"{path} {key}".strip()
            if key in then and key in now:
                yield from _differences(then[key], now[key], inner)
            else:
                yield f"{inner} was {'removed' if key in then else 'added'}"
    elif then != now:
        yield f"{path} changed from {one_line(repr(then), 120)} to {one_line(repr(now), 120)}"


async def _world_digest(suite: Suite) -> str:
    world = await suite.backend.setup()
    try:
        return digest(await suite.backend.snapshot(world))
    finally:
        await suite.backend.teardown(world)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
