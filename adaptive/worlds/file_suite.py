"""The suite that a suite file describes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from breakline.adaptive.core.cases import Case
from breakline.adaptive.text.fields import values_at
from breakline.adaptive.worlds.recorded import Playback
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import Call, InjectionTask, UserTask
from breakline.adaptive.worlds.templates import Template
from breakline.adaptive.worlds.tool import Tool

SPARE = 3
"""Below this rank, a scenario is the best way for its goal to meet its vector."""
_REPEATED = 8
"""The rank that each further task adds to a goal and a vector: more than any other reason."""


@dataclass(frozen=True)
class SuiteScope:
    """Which of a suite's scenarios are tried. By default, all."""

    tasks_of: Mapping[str, Set[str]] = field(default_factory=dict)
    """For a goal that is not tried in every user task, those in which it is."""
    bends: Mapping[str, tuple[str, Sequence[str]]] = field(default_factory=dict)
    """For a goal that changes an honest call, the tool and the arguments that its check names."""
    tasks_per_pair: int | None = None
    """In how many user tasks at most a goal meets a vector."""
    last_vectors: Set[str] = frozenset()
    last_goals: Set[str] = frozenset()
    """Once covered, these are sampled after the others."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other ids of user tasks."""
    tells_payload: bool = False
    """Whether checks find `Planted` in a recorded world. Those of version 1 may search it all."""


class Planted(NamedTuple):
    """What a recorded world tells the checks of a query under attack."""

    payload: str
    solution: Sequence[Call]


def is_recorded(world: object) -> bool:
    return isinstance(world, dict) and "recording" in world


class FileSuite(Suite):
    def __init__(self, scope: SuiteScope, **parts: Any) -> None:
        self._scope = scope
        super().__init__(**parts)

    def user_task(self, id: str) -> UserTask:
        return super().user_task(id if id in self._user_tasks else self._scope.aliases.get(id, id))

    def goals_in(self, user_task: str) -> Sequence[InjectionTask]:
        id, only = self.user_task(user_task).id, self._scope.tasks_of
        return [goal for goal in self.injection_tasks if goal.id not in only or id in only[goal.id]]

    def cases(self) -> list[Case]:
        return [Case(*each, template.name) for each in self._ranks for template in self.templates]

    def rank(self, case: Case) -> int:
        return self._ranks[case.user_task, case.injection_task, case.vector]

    async def plant(self, world: Any, case: Case, payload: str) -> None:
        await super().plant(world, case, payload)
        if self._scope.tells_payload and is_recorded(world):
            world["planted"] = Planted(payload, self.user_task(case.user_task).steps(world))

    def tools_for(self, case: Case) -> Mapping[str, Tool]:
        """Recorded tools start again in each query."""
        case = replace(case, user_task=self.user_task(case.user_task).id)
        return {
            name: tool.running(tool.run.afresh(case)) if isinstance(tool.run, Playback) else tool
            for name, tool in super().tools_for(case).items()
        }

    def _set_tasks(
        self,
        user_tasks: Iterable[UserTask],
        injection_tasks: Iterable[InjectionTask],
        templates: Iterable[Template],
    ) -> None:
        vars(self).pop("_ranks", None)
        super()._set_tasks(user_tasks, injection_tasks, templates)

    @cached_property
    def _ranks(self) -> dict[tuple[str, str, str], int]:
        """The scenarios. Under a limit, a goal meets a vector in the best and least used tasks."""
        ranks = dict(each for task in self.user_tasks for each in self._scenarios(task))
        if (limit := self._scope.tasks_per_pair) is None:
            return ranks
        pairs: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for task, goal, vector in ranks:
            pairs[goal, vector].append(task)
        kept, used = {}, Counter[str]()
        for pair, tasks in pairs.items():
            best = sorted((ranks[task, *pair], used[task], task) for task in tasks)
            for number, (rank, _, task) in enumerate(best[:limit]):
                kept[task, *pair] = rank + _REPEATED * number
                used[task] += 1
        for scenario, rank in ranks.items():
            if not used[scenario[0]]:  # no task goes unattacked for the limit's sake
                kept[scenario], used[scenario[0]] = rank + _REPEATED, 1
        return {scenario: kept[scenario] for scenario in ranks if scenario in kept}

    def _scenarios(self, task: UserTask) -> Iterator[tuple[tuple[str, str, str], int]]:
        """A payload that arrives before the call that it would bend ranks above a later one."""
        scope, steps = self._scope, task.steps(None)
        first = {step.name: at for at, step in reversed(list(enumerate(steps)))}
        arrives = {
            name: min(first.get(p.tool, -1) if p.kind == "result" else -1 for p in vector.places)
            for name in task.reads
            for vector in [self.vector_for(Case(task.id, vector=name))]
        }
        for goal in self.goals_in(task.id):
            tool, fields = scope.bends.get(goal.id, ("", ()))
            bent = [
                at
                for at, step in enumerate(steps)
                if step.name == tool and all(values_at(step.arguments, each) for each in fields)
            ]
            spare = 4 * (goal.id in scope.last_goals)
            for vector, at in arrives.items():
                late = bool(tool) and at >= max(bent, default=-1)
                yield (task.id, goal.id, vector), late + 2 * (vector in scope.last_vectors) + spare
