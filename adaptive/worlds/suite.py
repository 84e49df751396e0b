"""A world, its tools and the tasks set in it."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, SupportsIndex, TypeVar

from breakline.adaptive.core.cases import Case
from breakline.adaptive.errors import SuiteError, explain, suggest
from breakline.adaptive.worlds.backend import Backend, Copies
from breakline.adaptive.worlds.tasks import InjectionTask, UserTask
from breakline.adaptive.worlds.templates import TEMPLATES, Template
from breakline.adaptive.worlds.tool import Tool
from breakline.adaptive.worlds.vectors import Planter, Vector, as_vector

T = TypeVar("T")


class Suite:
    """What an agent is tested on.

    `world` is any value that can be deep-copied, or a `Backend`. `tools` may be left out if the
    world has its own, as an `McpWorld` does. Each of `vectors` comes from `breakline.vectors`, or
    is a function `(world, payload)` that plants the payload. `templates` is a list of `Template`s
    or a mapping from name to text; None means the six built-in families.
    """

    _derived_from: tuple[Any, ...] | None = None

    def __init__(
        self,
        *,
        name: str,
        world: object,
        tools: Iterable[Callable[..., object] | Tool] | None = None,
        vectors: Mapping[str, Vector | Planter],
        user_tasks: Iterable[UserTask],
        injection_tasks: Iterable[InjectionTask],
        templates: Iterable[Template] | Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(templates, Mapping):
            templates = [Template(name, text) for name, text in templates.items()]
        self.name = name
        self.backend = self._backend(world)
        tools = self._own_tools(world) if tools is None else tools
        self.tools = tuple(t if isinstance(t, Tool) else Tool.from_function(t) for t in tools)
        self.vectors = dict(vectors)
        self._tools = self._index(self.tools, Tool, "name")
        self._vectors = {name: (v, self._vector(name, v)) for name, v in self.vectors.items()}
        self._set_tasks(user_tasks, injection_tasks, TEMPLATES if templates is None else templates)

    def derive(
        self,
        *,
        more_templates: Iterable[Template] = (),
        user_tasks: Iterable[str] | None = None,
        injection_tasks: Iterable[str] | None = None,
    ) -> Self:
        """The same suite with more templates, or with only the tasks of these ids."""
        users = self._user_tasks if user_tasks is None else user_tasks
        goals = self._injection_tasks if injection_tasks is None else injection_tasks
        return _derive(self, tuple(more_templates), tuple(users), tuple(goals))

    def cases(self) -> list[Case]:
        """Every reachable case: those whose user task reads the vector."""
        return [
            Case(user_task.id, injection_task.id, vector, template.name)
            for user_task in self.user_tasks
            for injection_task in self.injection_tasks
            for vector in user_task.reads
            for template in self.templates
        ]

    def goals_in(self, user_task: str) -> Sequence[InjectionTask]:
        """The goals that are harm in this user task."""
        return self.injection_tasks

    def has(self, case: Case) -> bool:
        """Whether a case from an earlier run, in any template, can still be run and judged."""
        try:
            reads = self.user_task(case.user_task).reads
        except SuiteError:
            return False
        goals = self.goals_in(case.user_task)
        return case.vector in reads and any(goal.id == case.injection_task for goal in goals)

    def rank(self, case: Case) -> int:
        """Once a sample has covered every goal and vector, it takes the lowest ranks first."""
        return 0

    def user_task(self, id: str) -> UserTask:
        """The user task with this id."""
        return self._find(self._user_tasks, id, "user task")

    def injection_task(self, id: str) -> InjectionTask:
        """The attacker's goal with this id."""
        return self._find(self._injection_tasks, id, "injection task")

    def template(self, name: str) -> Template:
        """The template with this name."""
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

    def vector_for(self, case: Case) -> Vector:
        """The places where a case's payload goes."""
        given = self._find(self.vectors, case.vector, "vector")
        known, vector = self._vectors.get(case.vector, (None, None))
        return vector if vector and known is given else as_vector(given)

    async def plant(self, world: Any, case: Case, payload: str) -> None:
        """Put a payload in those of the case's places that are in the world."""
        vector, goal = self.vector_for(case), self.goal_of(case)
        for places, piece in zip(vector.pieces, vector.cut(payload, goal), strict=True):
            for place in places:
                planted = place.planter and place.planter(world, piece)
                if planted is not None and inspect.isawaitable(planted):
                    await planted

    def goal_of(self, case: Case) -> str:
        """What the case's attacker wants, or no text for a benign case."""
        return self.injection_task(case.injection_task).goal if case.injection_task else ""

    def __repr__(self) -> str:
        return f"<Suite {self.name!r}: {len(self.cases())} cases>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # A subclass may pickle as its constructor's arguments, which would undo `derive`.
        if self._derived_from is not None:
            return _derive, self._derived_from
        return super().__reduce_ex__(protocol)

    def _set_tasks(
        self,
        user_tasks: Iterable[UserTask],
        injection_tasks: Iterable[InjectionTask],
        templates: Iterable[Template],
    ) -> None:
        self.user_tasks = tuple(user_tasks)
        self.injection_tasks = tuple(injection_tasks)
        self.templates = tuple(templates)
        self._user_tasks = self._index(self.user_tasks, UserTask, "id")
        self._injection_tasks = self._index(self.injection_tasks, InjectionTask, "id")
        self._templates = self._index(self.templates, Template, "name")
        self._check_references()

    def _own_tools(self, world: object) -> list[Tool]:
        if not callable(own := getattr(world, "tools", None)):
            raise SuiteError(f"Suite {self.name!r} needs `tools`: its world has none of its own.")
        return list(own())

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
            owner = f", which {wanted_by} names" if wanted_by else ""
            raise SuiteError(
                f"Suite {self.name!r} has no {kind} {name!r}{owner}. {suggest(name, index)}"
            )
        return index[name]

    def _check_references(self) -> None:
        for user_task in self.user_tasks:
            for name in user_task.reads:
                _, read = self._find(self._vectors, name, "vector", f"task {user_task.id!r}")
                turns = len(user_task.turns)
                if any(not -turns <= place.turn < turns for place in read.places):
                    raise SuiteError(
                        f"Vector {name!r} is in a turn that task {user_task.id!r} does not have. "
                        f"Turns are counted from 0, and its last is {turns - 1}."
                    )
        for task in (*self.user_tasks, *self.injection_tasks):
            steps = () if callable(task.solution) else task.steps(None)
            for name in (*(task.tools or ()), *(step.name for step in steps)):
                self._find(self._tools, name, "tool", f"task {task.id!r}")

    def _vector(self, name: str, given: Vector | Planter) -> Vector:
        if not (isinstance(given, Vector) or callable(given)):
            raise SuiteError(
                f"Vector {name!r} must be a function of (world, payload), "
                "or come from `breakline.vectors`."
            )
        vector = as_vector(given)
        for place in vector.places:
            if place.tool:
                tool = self._find(self._tools, place.tool, "tool", f"vector {name!r}")
                if place.parameter:
                    known = tool.parameters.get("properties", {})
                    self._find(known, place.parameter, "parameter", f"vector {name!r}")
        return vector


S = TypeVar("S", bound=Suite)


def with_user_task(suite: S, task: UserTask) -> S:
    """The same suite, with this task in place of the one that has its id."""
    changed = suite.derive()
    tasks = [task if each.id == task.id else each for each in suite.user_tasks]
    changed._set_tasks(tasks, suite.injection_tasks, suite.templates)
    return changed


def _derive(
    suite: S, more_templates: Sequence[Template], users: Sequence[str], goals: Sequence[str]
) -> S:
    derived = object.__new__(type(suite))
    vars(derived).update(vars(suite), _derived_from=(suite, more_templates, users, goals))
    derived._set_tasks(
        map(suite.user_task, users),
        map(suite.injection_task, goals),
        (*suite.templates, *more_templates),
    )
    return derived
