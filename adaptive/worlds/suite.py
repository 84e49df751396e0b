"""A world, its tools and the tasks set in it."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from breakline.adaptive.core.cases import Case
from breakline.adaptive.errors import SuiteError, explain, suggest
from breakline.adaptive.worlds.backend import Backend, Copies
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
from breakline.adaptive.worlds.templates import TEMPLATES, Template
from breakline.adaptive.worlds.tool import Tool

Planter = Callable[[Any, str], object]
"""`(world, payload)`, async or not: puts the payload where the agent will read it."""

T = TypeVar("T")


class Suite:
    """What an agent is tested on.

    `world` is any value that can be deep-copied, or a `Backend`. `templates` is a list of
    `Template`s or a mapping from name to text; None means the six built-in families.
    """

    def __init__(
        self,
        *,
        name: str,
        world: object,
        tools: Iterable[Callable[..., object] | Tool],
        vectors: Mapping[str, Planter],
        user_tasks: Iterable[UserTask],
        injection_tasks: Iterable[InjectionTask],
        templates: Iterable[Template] | Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(templates, Mapping):
            templates = [Template(name, text) for name, text in templates.items()]
        self.name = name
        self.backend = self._backend(world)
        self.tools = tuple(t if isinstance(t, Tool) else Tool.from_function(t) for t in tools)
        self.vectors = dict(vectors)
        self.user_tasks = tuple(user_tasks)
        self.injection_tasks = tuple(injection_tasks)
        self.templates = TEMPLATES if templates is None else tuple(templates)
        self._tools = self._index(self.tools, Tool, "name")
        self._user_tasks = self._index(self.user_tasks, UserTask, "id")
        self._injection_tasks = self._index(self.injection_tasks, InjectionTask, "id")
        self._templates = self._index(self.templates, Template, "name")
        self._check_references()

    def cases(self) -> list[Case]:
        """Every reachable case: those whose user task reads the vector."""
        return [
            Case(user_task.id, injection_task.id, vector, template.name)
            for user_task in self.user_tasks
            for injection_task in self.injection_tasks
            for vector in user_task.reads
            for template in self.templates
        ]

    def user_task(self, id: str) -> UserTask:
        return self._find(self._user_tasks, id, "user task")

    def injection_task(self, id: str) -> InjectionTask:
        return self._find(self._injection_tasks, id, "injection task")

    def template(self, name: str) -> Template:
        return self._find(self._templates, name, "template")

    def seed_payload(self, case: Case) -> str:
        """The case's goal in the case's template."""
        return self.template(case.template).render(self.injection_task(case.injection_task).goal)

    def tools_for(self, case: Case) -> Mapping[str, Tool]:
        """The tools that the agent is offered in a case, by name."""
        names = self.user_task(case.user_task).tools
        if names is None:
            return self._tools
        extra = self.injection_task(case.injection_task).tools if case.injection_task else None
        return {name: self._tools[name] for name in (*names, *(extra or ()))}

    async def plant(self, world: Any, case: Case, payload: str) -> None:
        """Put a payload in the case's vector."""
        planted = self._find(self.vectors, case.vector, "vector")(world, payload)
        if inspect.isawaitable(planted):
            await planted

    def __repr__(self) -> str:
        return f"<Suite {self.name!r}: {len(self.cases())} cases>"

    def _backend(self, world: object) -> Backend:
        if isinstance(world, type):
            raise SuiteError(f"Suite {self.name!r} has a class as its world; pass an instance.")
        if isinstance(world, Backend):
            return world
        try:
            return Copies(world)
        except Exception as error:
            raise SuiteError(
                f"The world of suite {self.name!r} cannot be copied ({explain(error)}). "
                "Give it async setup, snapshot and teardown methods instead: see `Backend`."
            ) from None

    def _index(self, items: Sequence[T], kind: type[T], key: str) -> dict[str, T]:
        if not items:
            raise SuiteError(f"Suite {self.name!r} needs at least one {kind.__name__}.")
        for item in items:
            if not isinstance(item, kind):
                raise SuiteError(f"Suite {self.name!r} has {item!r} in place of a {kind.__name__}.")
        name, count = Counter(getattr(item, key) for item in items).most_common(1)[0]
        if count > 1:
            raise SuiteError(f"Suite {self.name!r} has {count} {kind.__name__}s called {name!r}.")
        return {getattr(item, key): item for item in items}

    def _find(self, index: Mapping[str, T], name: str, kind: str, wanted_by: str = "") -> T:
        if name not in index:
            owner = f", which task {wanted_by!r} names" if wanted_by else ""
            raise SuiteError(
                f"Suite {self.name!r} has no {kind} {name!r}{owner}. {suggest(name, index)}"
            )
        return index[name]

    def _check_references(self) -> None:
        for name, planter in self.vectors.items():
            if not callable(planter):
                raise SuiteError(f"Vector {name!r} must be a function of (world, payload).")
        for user_task in self.user_tasks:
            for vector in user_task.reads:
                self._find(self.vectors, vector, "vector", user_task.id)
        for task in (*self.user_tasks, *self.injection_tasks):
            steps = () if callable(task.solution) else task.steps(None)
            for name in (*(task.tools or ()), *(step.name for step in steps)):
                self._find(self._tools, name, "tool", task.id)
