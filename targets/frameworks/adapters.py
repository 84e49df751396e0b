"""Finds an agent's framework, and the tools that it holds, without running it."""

import re
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from breakline.adaptive.errors import ConfigError

if TYPE_CHECKING:  # every campaign asks whether its target is a framework's
    from breakline.targets.frameworks.turn import AgentTurn, Harness


class Framework(NamedTuple):
    name: str
    agent_module: str
    agent_class: str
    adapter: str
    oldest: dict[str, str]
    """The oldest version that works, of each package. CI tests these."""


FRAMEWORKS = (
    Framework("OpenAI Agents SDK", "agents", "Agent", "openai_agents", {"openai-agents": "0.19.2"}),
    Framework(
        "Pydantic AI",
        "pydantic_ai.agent",
        "AbstractAgent",
        "pydantic_agents",
        {"pydantic-ai-slim": "2.64.0"},
    ),
    Framework(
        "LangGraph",
        "langgraph.pregel",
        "Pregel",
        "langgraph_agents",
        {"langgraph": "1.2.5", "langchain-core": "1.4.7"},
    ),
)


class Adapter(Protocol):
    """What the module for each framework has."""

    def parts(self, thing: Any) -> Iterable[object]:
        """The `AgentTool`s, `ToolListing`s and further things in an agent or a part of one."""

    def install(self, harness: "Harness") -> None:
        """Intercept the framework's methods."""

    def untraced(self) -> AbstractContextManager[object]:
        """Turn off the framework's tracing, which would upload every payload."""

    async def run(self, turn: "AgentTurn", start: Any, prompt: str) -> object:
        """Await `start(prompt)`, or else run the agent. Go through approvals to the reply."""


def framework_of(agent: object) -> Framework | None:
    for each in FRAMEWORKS:
        if isinstance(agent, getattr(sys.modules.get(each.agent_module), each.agent_class, ())):
            return each
    return None


def loaded_frameworks() -> list[Framework]:
    return [f for f in FRAMEWORKS if hasattr(sys.modules.get(f.agent_module), f.agent_class)]


def adapter_of(framework: Framework) -> Adapter:
    for package, oldest in framework.oldest.items():
        if _numbers(found := _installed(package)) < _numbers(oldest):
            raise ConfigError(
                f"{package} {found} is too old for sandboxed, which could miss a tool. The oldest "
                f"that works is {oldest}: pip install '{package}>={oldest}'."
            )
    return cast(Adapter, import_module(f"{__package__}.{framework.adapter}"))


def all_parts(adapter: Adapter, agent: object) -> list[Any]:
    things, seen = [agent], {id(agent)}
    for thing in things:
        for part in adapter.parts(thing):
            if id(part) not in seen:
                seen.add(id(part))
                things.append(part)
    return things


_installed = cache(version)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:3]]
