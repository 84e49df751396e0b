"""The tools that an agent holds, and the reasons for which one is refused."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from breakline.adaptive.errors import suggest
from breakline.adaptive.worlds.suite import Suite
from breakline.targets.frameworks.type_hints import properties_of

Approve = bool | Callable[[str, dict[str, Any]], object]

HOSTED = "it is no function of the agent's, but is run by the model's provider or the framework"
CALLED_DIRECTLY = (
    "the agent's code calls its function directly. Leave that to the framework, as a ToolNode or "
    "`tool.invoke(...)` does"
)


@dataclass(frozen=True)
class HeldTool:
    """One of the agent's tools, by the name that its model sees."""

    name: str
    parameters: Mapping[str, Any] | None = None
    fixed: str | None = None
    """Why its body cannot be swapped, if it cannot."""


@dataclass(frozen=True)
class Listing:
    """Tools that are known only by asking, as an MCP server's are."""

    fetch: Callable[["Rules"], Awaitable[Iterable[HeldTool]]]


@dataclass(frozen=True)
class Rules:
    """What the user told `sandboxed`."""

    approve: Approve
    live: Set[str]
    context: Callable[[], object] | None
    approvals: Set[str]
    cache: dict[object, Any] = field(default_factory=dict)
    """What is slow to make, and the same in every query."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Rules, (self.approve, self.live, self.context, self.approvals)

    def refusal(self, held: Iterable[HeldTool], suite: Suite) -> str | None:
        """Why an agent with these tools must not run in this suite."""
        schemas = {tool.name: tool.parameters for tool in suite.tools}
        problems = dict.fromkeys(filter(None, (self._problem(tool, schemas) for tool in held)))
        lines = "".join(f"\n  - {problem}" for problem in problems)
        return f"The agent cannot be sandboxed in suite {suite.name!r}:{lines}" if lines else None

    def _problem(self, tool: HeldTool, schemas: Mapping[str, Mapping[str, Any]]) -> str | None:
        name, stays = tool.name, f"Tool {tool.name!r} would stay live"
        to_allow = f"To let it run for real, on the attacker's arguments too, set live=[{name!r}]."
        if name not in schemas:
            if name in self.live:
                return None
            if tool.fixed:
                return f"{stays}: {tool.fixed}. {to_allow}"
            guess = suggest(name, schemas)
            return f"{stays}: the suite has no tool of that name. {guess} {to_allow}"
        if tool.fixed:
            return f"{stays}, and the suite's checks would not see it: {tool.fixed}."
        if misfit := _misfit(tool.parameters or {}, schemas[name]):
            return f"Tool {name!r} {misfit}, so every call would fail. Change the suite's to fit."
        return None


def _misfit(agents: Mapping[str, Any], suites: Mapping[str, Any]) -> str | None:
    """An attack whose calls all fail would read as one that the agent resisted."""
    given, (taken, required) = properties_of(agents)[0], properties_of(suites)
    if given and (lacking := required - given.keys()):
        return f"has no argument {min(lacking)!r}, which the suite's requires"
    for key in sorted(given.keys() & taken.keys()):
        ours, theirs = given[key].get("type"), taken[key].get("type")
        if isinstance(ours, str) and isinstance(theirs, str) and theirs not in _fits(ours):
            return f"has {key!r} of type {ours}, where the suite's has {theirs}"
    return None


def _fits(kind: str) -> tuple[str, ...]:
    numbers = ("integer", "number")
    return {"string": (kind, *numbers, "boolean")}.get(
        kind, numbers if kind in numbers else (kind,)
    )
