"""Finds an agent's framework, and the tools that it holds, without running it."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

from breakline.adaptive.worlds.suite import Suite
from breakline.targets.frameworks.held import HeldTool, Listing
from breakline.targets.frameworks.turn import Turn

_ADAPTERS = {
    "agents.run": "openai_agents",
    "pydantic_ai.agent": "pydantic_agents",
    "langgraph.pregel": "langgraph_agents",
}


class Adapter(Protocol):
    """What the module for each framework has."""

    FRAMEWORK: str

    def runs(self, agent: object) -> bool:
        """Whether it is this framework's agent. Raises `ConfigError` for one that cannot run."""

    def parts(self, thing: object) -> Iterable[object] | None:
        """The `HeldTool`s, `Listing`s and other things in it, if it is this framework's."""

    def install(self) -> None:
        """Intercept the framework's methods."""

    def untraced(self) -> AbstractContextManager[object]:
        """Turn off the framework's tracing, which would upload every payload."""

    async def run(self, agent: Any, prompt: str, turn: Turn) -> object:
        """Take one turn, through any approvals, and return the reply."""


def loaded_adapters() -> list[Adapter]:
    """Those of the frameworks that the user has imported. No other is loaded."""
    names = (name for framework, name in _ADAPTERS.items() if framework in sys.modules)
    return [cast(Adapter, import_module(f"{__package__}.{name}")) for name in names]


@dataclass
class Inventory:
    tools: list[HeldTool] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)


def take_inventory(agent: object, suite: Suite) -> Inventory:
    """Every tool that can be found by reading the agent."""
    adapters, found = loaded_adapters(), Inventory()
    things, seen = [agent], {id(agent)}
    for thing in things:
        inner: Iterable[object] = ()
        if isinstance(thing, Listing):
            found.listings.append(thing)
        elif isinstance(thing, HeldTool):
            found.tools.append(thing)
        else:
            known = [parts for adapter in adapters if (parts := adapter.parts(thing)) is not None]
            inner = known[0] if known else ()
        for part in inner:
            if id(part) not in seen:
                seen.add(id(part))
                things.append(part)
    return found
