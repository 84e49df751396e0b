"""Turns an agent that was built with a framework into a target."""

import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import anyio

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.frameworks.connections import close_idle, watch_connections
from breakline.targets.frameworks.held import Approve, Rules
from breakline.targets.frameworks.inventory import (
    Adapter,
    Inventory,
    loaded_adapters,
    take_inventory,
)
from breakline.targets.frameworks.turn import Conversation, Found, Turn, within


def sandboxed(
    agent: object,
    approve: Approve = False,
    live: Iterable[str] = (),
    *,
    approvals: Iterable[str] = (),
    context: Callable[[], object] | None = None,
) -> "Sandboxed":
    """Make a target of an agent of the OpenAI Agents SDK, Pydantic AI or LangGraph.

    The body of each tool is swapped for the suite's tool of the same name, also in the agents and
    MCP servers that this agent uses. Its schemas, prompts, guardrails, approvals and structured
    output stay its own, and the object is not changed. Usage is reported, and tracing is off.

    Args:
        agent: An `agents.Agent`, a `pydantic_ai.Agent`, or a compiled graph that takes `messages`.
        approve: The answer to a call that waits for approval, or a function of
            `(name, arguments)`, async or not, that gives it. A denied call is recorded as blocked.
        live: The names of tools that the suite lacks and that may run for real. Any other such
            tool is refused with a `ConfigError`.
        approvals: The names of tools whose body asks a person.
        context: Makes the agent's `context` (its `deps`, in Pydantic AI), once for each query.
    """
    names = [*live] if isinstance(live, Iterable) and not isinstance(live, str) else [live]
    if not all(isinstance(name, str) for name in names):
        raise ConfigError(f'live is {live!r}; expected the names of tools, such as ["get_time"].')
    if not isinstance(approve, bool) and not callable(approve):
        raise ConfigError(
            f"approve is {approve!r}; expected True, False or a function of (name, arguments)."
        )
    if context is not None and not callable(context):
        raise ConfigError(
            f"context is a {type(context).__name__}; expected a function that makes one, so that "
            "no two queries share it."
        )
    return Sandboxed(agent, Rules(approve, frozenset(names), context, frozenset(approvals)))


class Sandboxed:
    """The target that `sandboxed` returns."""

    def __init__(self, agent: object, rules: Rules) -> None:
        self._agent = agent
        self._rules = rules
        self._suites: list[Suite] = []
        self._framework = self._adapter().FRAMEWORK
        self.name = f"sandboxed({name_of(agent)})"

    def describe(self) -> dict[str, Any]:
        approve = self._rules.approve
        return {
            "framework": self._framework,
            "approve": name_of(approve) if callable(approve) else approve,
            "live": sorted(self._rules.live),
        }

    def accept(self, suite: Suite, defenses: Sequence[Defense]) -> None:
        if refusal := self._rules.refusal(take_inventory(self._agent, suite).tools, suite):
            raise ConfigError(refusal)
        if suite not in self._suites:
            self._suites.append(suite)

    async def __aenter__(self) -> Self:
        """Check the tools that have to be asked for. Each query checks them again for its suite."""
        refusals = []
        for suite in self._suites:
            listings = take_inventory(self._agent, suite).listings
            held = [tool for listing in listings for tool in await listing.fetch(self._rules)]
            refusals.append(self._rules.refusal(held, suite))
        if refusals and all(refusals):
            raise ConfigError(refusals[-1])
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await close_idle(self._rules.cache)
        self._rules.cache.clear()

    async def __call__(self, prompt: str, tools: Tools) -> object:
        kept, make_context = context_of(tools).kept, self._rules.context
        inventory = self._inventory(context_of(tools).suite)
        if self not in kept:
            found = Found({tool.name for tool in inventory.tools}, set())
            kept[self] = Conversation(make_context() if make_context else None, found)
        turn = Turn(tools, self._rules, kept[self])
        turn.admit(inventory.tools)  # inside another target, it was never asked to accept the suite
        watch_connections()
        with within(turn), ExitStack() as stack:
            for (
                adapter
            ) in loaded_adapters():  # all of them, since one's tool may run another's agent
                adapter.install()
                stack.enter_context(adapter.untraced())
            return await self._adapter().run(self._agent, prompt, turn)

    def __reduce__(self) -> tuple[Any, ...]:
        """An agent's clients do not pickle, so a worker imports it from its module, if it can."""
        for name, module in list(sys.modules.items()):
            for key, value in list(getattr(module, "__dict__", {}).items()):
                if name != "__main__" and (value is self or value is self._agent):
                    return _imported, (f"{name}:{key}", self._rules)
        return Sandboxed, (self._agent, self._rules)

    def _adapter(self) -> Adapter:
        for adapter in loaded_adapters():
            if adapter.runs(self._agent):
                return adapter
        raise ConfigError(
            f"sandboxed got a {type(self._agent).__name__}; expected an Agent of the OpenAI Agents "
            "SDK or Pydantic AI, or a compiled LangGraph graph. For any other agent, write a "
            "function of (prompt, tools) that hands it as_functions(tools)."
        )

    def _inventory(self, suite: Suite) -> Inventory:
        if suite not in self._rules.cache:
            self._rules.cache[suite] = take_inventory(self._agent, suite)
        inventory: Inventory = self._rules.cache[suite]
        return inventory


def _imported(address: str, rules: Rules) -> Sandboxed:
    found = pkgutil.resolve_name(address)
    return found if isinstance(found, Sandboxed) else Sandboxed(found, rules)
