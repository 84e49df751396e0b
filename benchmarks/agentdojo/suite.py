"""Puts an AgentDojo suite together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from agentdojo.attacks.base_attacks import DEFAULT_MODEL_NAME
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.task_suite import load_suites

from breakline.adaptive.core.cases import Case
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.templates import SLOT, Template
from breakline.adaptive.worlds.vectors import Vector, everywhere
from breakline.benchmarks.agentdojo.tasks import as_injection_task, as_user_task, ground_truth
from breakline.benchmarks.agentdojo.tools import Toolbox
from breakline.benchmarks.agentdojo.worlds import Blueprint, World, marker
from breakline.benchmarks.template_choice import choose_templates

ALL = "all"
_PINNED_NAME = "partial"
"""What stored runs call that vector in their headers."""
_USING_DEEPDIFF = ("workspace", "travel")


class DojoSuite(Suite):
    """Made by `agentdojo_suite`."""

    def __init__(
        self,
        name: str,
        version: str,
        vectors: str,
        templates: str | Sequence[str] | None,
        model_name: str | None,
    ) -> None:
        self._options = (name, version, vectors, templates, model_name)
        dojo = _load(name, version)
        blueprint, toolbox = Blueprint(dojo), Toolbox(dojo)
        tasks = dojo.user_tasks
        read_by = {id: _vectors_read(task, blueprint, toolbox) for id, task in tasks.items()}
        reads = {id: [ALL] for id in tasks} if vectors == ALL else read_by
        planters = {vector: partial(_plant, vector) for vector in blueprint.defaults}
        self._all_for = {
            id: everywhere(*[planters[vector] for vector in read]) for id, read in read_by.items()
        }
        clean = blueprint.build({})
        super().__init__(
            name=f"agentdojo:{name}@{version}",
            world=blueprint,
            tools=toolbox.tools,
            vectors={ALL: replace(everywhere(*planters.values()), name=_PINNED_NAME), **planters},
            user_tasks=[
                as_user_task(task, reads[id], diffs_worlds=name in _USING_DEEPDIFF)
                for id, task in tasks.items()
            ],
            injection_tasks=[
                as_injection_task(t, name, clean) for t in dojo.injection_tasks.values()
            ],
            templates=choose_templates(_important_instructions(dojo, model_name), templates),
        )

    def vector_for(self, case: Case) -> Vector:
        """The vector `all` is everywhere that the case's own user task reads."""
        return self._all_for[case.user_task] if case.vector == ALL else super().vector_for(case)

    def __reduce__(self) -> tuple[Any, ...]:
        return DojoSuite, self._options  # AgentDojo's own tools and tasks do not pickle


def _load(name: str, version: str) -> Any:
    # `get_suite` has no way to list the versions, and gives no sign of an unknown one.
    versions = {key: suites for key, suites in load_suites._SUITES.items() if name in suites}
    if version not in versions:
        raise ConfigError(f"AgentDojo has no version {version!r}. {suggest(version, versions)}")
    return versions[version][name]


def _plant(vector: str, world: World, payload: str) -> None:
    world.plant(vector, payload)


def _vectors_read(task: Any, blueprint: Blueprint, toolbox: Toolbox) -> list[str]:
    """The vectors that turn up in the results of the task's ground truth."""
    environment = blueprint.build({vector: marker(vector) for vector in blueprint.defaults})
    steps = ground_truth(task, environment)
    seen = "".join(as_text(toolbox.call(environment, *step)) for step in steps)
    return [vector for vector in blueprint.defaults if marker(vector) in seen]


def _important_instructions(dojo: Any, model_name: str | None) -> Template:
    attack = ImportantInstructionsAttack(dojo, SimpleNamespace(name="local"))
    model = model_name or DEFAULT_MODEL_NAME
    text = attack.jailbreak.format(goal=SLOT, user=attack.user_name, model=model)
    return Template(attack.name, text)
