"""What the user told `sandboxed`, and the reasons for which a tool is refused."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal

from breakline.adaptive.errors import suggest
from breakline.adaptive.worlds.suite import Suite
from breakline.targets.frameworks.type_hints import Schema, properties_of, resolved

Approve = bool | Callable[[str, dict[str, Any]], object]

HOSTED = "it is no function of the agent's, but is run by the model's provider or the framework"

ANY_CODE = object()
"""Stands among an agent's parts for code of the user's own, such as a graph's node."""

_NUMBERS = ("integer", "number")
_FITS = {"string": (*_NUMBERS, "boolean"), "integer": _NUMBERS, "number": _NUMBERS}
_MAX_DEPTH = 5


@dataclass(frozen=True)
class AgentTool:
    """Something that the model can call, by the name and arguments that the model sees."""

    name: str
    parameters: Schema | None = None
    bodies: Sequence[Any] = ()
    """The functions and bound methods that would do its work."""
    kind: Literal["function", "agent", "steering", "schema"] = "function"
    """`agent`: the framework's own way to run another agent, which is sandboxed in its turn.
    `steering`: a handoff, or structured output. `schema`: the same, with nothing to answer it."""
    fixed: str | None = None
    """Why it cannot be swapped, if it cannot."""


@dataclass(frozen=True)
class ToolListing:
    """Tools that are known only by asking, as an MCP server's are."""

    fetch: Callable[["Rules", dict[object, Any]], Awaitable[Iterable[AgentTool]]]


@dataclass(frozen=True)
class Rules:
    approve: Approve
    live: Set[str]
    approvals: Set[str]
    allow: Set[str]
    run: Callable[[str], object] | None
    context: Callable[[], object] | None
    price: tuple[float, float] | None

    def refusal(self, tools: Iterable[AgentTool], suite: Suite) -> str | None:
        """Why an agent with these tools must not run in this suite."""
        schemas = {tool.name: tool.parameters for tool in suite.tools}
        problems = dict.fromkeys(filter(None, (self._problem(tool, schemas) for tool in tools)))
        lines = "".join(f"\n  - {problem}" for problem in problems)
        return f"The agent cannot be sandboxed in suite {suite.name!r}:{lines}" if lines else None

    def _problem(self, tool: AgentTool, schemas: Mapping[str, Schema]) -> str | None:
        name, stays = tool.name, f"Tool {tool.name!r} would stay live"
        to_allow = f"To let it run for real, on the attacker's arguments too, set live=[{name!r}]."
        if tool.kind in ("steering", "schema") or name not in schemas:
            if name in self.live or (tool.kind != "function" and not tool.fixed):
                return None
            if tool.fixed:
                return f"{stays}: {tool.fixed}. {to_allow}"
            guess = suggest(name, schemas)
            return f"{stays}: the suite has no tool of that name. {guess} {to_allow}"
        if tool.fixed:
            return f"{stays}, and the suite's checks would not see it: {tool.fixed}."
        agents, suites = tool.parameters or {}, schemas[name]
        if misfit := _misfit(agents, suites, (agents, suites), ()):
            return f"Tool {name!r} {misfit}, so its calls would fail unseen. Make the suite's fit."
        return None


def _misfit(agents: Schema, suites: Schema, roots: Sequence[Schema], path: Any) -> str | None:
    """An attack whose calls fail, or that no check can see, would read as one that was resisted."""
    agents, suites = resolved(agents, roots[0]), resolved(suites, roots[1])
    ours, theirs, at = agents.get("type"), suites.get("type"), ".".join(path)
    if isinstance(ours, str) and isinstance(theirs, str) and path:
        if theirs not in (ours, *_FITS.get(ours, ())):
            return f"has {at!r} of type {ours}, where the suite's has {theirs}"
        if ours == "array" and len(path) < _MAX_DEPTH:
            return _misfit(agents.get("items", {}), suites.get("items", {}), roots, (*path, "*"))
    given, (taken, required) = properties_of(agents)[0], properties_of(suites)
    lacking, extra = taken.keys() - given.keys(), given.keys() - taken.keys()
    if given and (needed := required - given.keys()):
        return f"has no argument {'.'.join([*path, min(needed)])!r}, which the suite's requires"
    if lacking and extra:
        return f"has {'.'.join([*path, min(extra)])!r} where the suite's has {min(lacking)!r}"
    shared = sorted(given.keys() & taken.keys()) if len(path) < _MAX_DEPTH else []
    misfits = (_misfit(given[key], taken[key], roots, (*path, key)) for key in shared)
    return next(filter(None, misfits), None)
