"""Turns an agent that was built with a framework into a target."""

import inspect
import pkgutil
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import anyio

from breakline.adaptive.errors import ConfigError, QueryError, suggest
from breakline.adaptive.models.model import Model
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.stragglers import running_tasks
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.frameworks.adapters import (
    adapter_of,
    all_parts,
    framework_of,
    loaded_frameworks,
)
from breakline.targets.frameworks.confinement import start_auditing
from breakline.targets.frameworks.connections import close_idle, watch_connections
from breakline.targets.frameworks.interception import admit, guard
from breakline.targets.frameworks.model_calls import close_unrun
from breakline.targets.frameworks.rules import ANY_CODE, AgentTool, Approve, Rules, ToolListing
from breakline.targets.frameworks.turn import (
    AgentTurn,
    CodeScope,
    Harness,
    QueryState,
    here,
    on_thread,
    within,
)

LINGERING_SECONDS = 5


def sandboxed(
    agent: object,
    approve: Approve = False,
    live: Iterable[str] = (),
    *,
    run: Callable[[str], object] | None = None,
    approvals: Iterable[str] = (),
    allow: Iterable[str] = (),
    context: Callable[[], object] | None = None,
    price: tuple[float, float] | None = None,
) -> "Sandboxed":
    """Make a target of an agent of the OpenAI Agents SDK, Pydantic AI or LangGraph.

    The body of each tool is swapped for the suite's tool of the same name, also in the agents and
    MCP servers that this agent uses. Its schemas, prompts, guardrails, approvals and structured
    output stay its own. Its other code may not connect, start a process or write outside the
    temporary folder. Its model calls are held to the budget, and tracing is off.

    Args:
        agent: An `agents.Agent`, a `pydantic_ai.Agent`, or a compiled LangGraph graph.
        approve: The answer to a call that waits for approval, or a function of
            `(name, arguments)`, async or not, that gives it. A denied call is recorded as blocked.
        live: The names of tools that the suite lacks and that may run for real. Any other such
            tool refuses the run.
        run: The application's own entry point: a function of the prompt, async or not. It returns
            the reply, a stream of it, or the framework's own result.
        approvals: The names of swapped tools whose body would ask a person.
        allow: The hosts (`host` or `host:port`), programs and folders that the agent's other code
            may use.
        context: Makes the agent's `context` (its `deps`, in Pydantic AI), once for each query.
        price: Dollars per million input and output tokens, for a model with no listed price.
    """
    if not isinstance(approve, bool) and not callable(approve):
        raise ConfigError(
            f"approve is {approve!r}; expected True, False or a function of (name, arguments)."
        )
    if context is not None and not callable(context):
        raise ConfigError(
            f"context is a {type(context).__name__}; expected a function that makes one, so that "
            "no two queries share it."
        )
    if run is not None and not callable(run):
        raise ConfigError(f"run is a {type(run).__name__}; expected a function of the prompt.")
    rules = Rules(
        approve,
        _names("live", live, 'the names of tools, such as ["get_time"]'),
        _names("approvals", approvals, 'the names of tools, such as ["refund"]'),
        _names("allow", allow, 'hosts, programs and folders, such as ["search.internal:9200"]'),
        run,
        context,
        Model("agent", price=price).price,
    )
    return Sandboxed(agent, rules)


class Sandboxed:
    """The target that `sandboxed` returns."""

    metered = True

    def __init__(self, agent: object, rules: Rules) -> None:
        if (framework := framework_of(agent)) is None:
            raise ConfigError(
                f"sandboxed got a {type(agent).__name__}; expected an Agent of the OpenAI Agents "
                "SDK or Pydantic AI, or a compiled LangGraph graph. For any other agent, write a "
                "function of (prompt, tools) that hands it as_functions(tools)."
            )
        self._framework, self._adapter = framework, adapter_of(framework)
        if not (rules.run or getattr(self._adapter, "takes_a_prompt", bool)(agent)):
            raise ConfigError(
                "The graph's input has no `messages`, where the user's prompt would go. Say how to "
                'start it: sandboxed(graph, run=lambda prompt: graph.ainvoke({"text": prompt})).'
            )
        self._harness, self._rules = Harness(agent, rules), rules
        self._harness.parts = all_parts(self._adapter, agent)
        self._suites: list[Suite] = []
        self._users = 0
        self.name = f"sandboxed({name_of(agent)})"

    @property
    def own_tools(self) -> list[AgentTool]:
        return [tool for tool in self._tools() if tool.parameters is not None]

    def priced(self, price: tuple[float, float]) -> "Sandboxed":
        rules = replace(self._rules, price=Model("agent", price=price).price)
        return Sandboxed(self._harness.agent, rules)

    def describe(self) -> dict[str, Any]:
        rules = self._rules
        given = {"run": rules.run, "approvals": rules.approvals, "allow": rules.allow}
        settings = {"framework": self._framework.name, "approve": rules.approve, "live": rules.live}
        return settings | {key: value for key, value in given.items() if value}

    def accept(self, suite: Suite, defenses: Sequence[Defense]) -> None:
        self._harness.parts = all_parts(self._adapter, self._harness.agent)  # it may have changed
        if refusal := self._rules.refusal(self._tools(), suite):
            raise ConfigError(refusal)
        names = [*(tool.name for tool in suite.tools), *self._rules.live]
        for name in sorted(self._rules.approvals - set(names)):
            raise ConfigError(f"approvals names {name!r}, which is no tool. {suggest(name, names)}")
        if suite not in self._suites:
            self._suites.append(suite)

    async def __aenter__(self) -> Self:
        """Check the tools that have to be asked for. Each query checks them again for its suite."""
        listings = [part for part in self._harness.parts if isinstance(part, ToolListing)]
        tools = [t for each in listings for t in await each.fetch(self._rules, self._harness.cache)]
        refusals = [self._rules.refusal(tools, suite) for suite in self._suites]
        if refusals and all(refusals):
            raise ConfigError(refusals[-1])
        self._install(self._suites)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._uninstall()
        if not self._users:
            self._harness.cache.clear()

    async def __call__(self, prompt: str, tools: Tools) -> object:
        query, harness, make_context = context_of(tools), self._harness, self._rules.context
        if self not in query.kept:
            query.kept[self] = QueryState(make_context() if make_context else None)
        turn = harness.latest = AgentTurn(tools, harness, query.kept[self])
        self._install([query.suite])  # inside another target, it was never entered
        try:
            if harness.unreported:
                turn.distrust(harness.unreported)
            admit(turn, self._tools())
            return await self._take_turn(turn, prompt)
        finally:
            turn.ended = True
            await self._uninstall()

    def __reduce__(self) -> tuple[Any, ...]:
        """An agent's clients do not pickle, so a worker imports it from its module, if it can."""
        for wanted in (self, self._harness.agent):
            for name, module in list(sys.modules.items()):
                for key, value in list(getattr(module, "__dict__", {}).items()):
                    if name != "__main__" and value is wanted:
                        return _imported, (f"{name}:{key}", None if wanted is self else self._rules)
        return Sandboxed, (self._harness.agent, self._rules)

    async def _take_turn(self, turn: AgentTurn, prompt: str) -> object:
        reply = None
        try:
            with within(CodeScope(turn)), ExitStack() as stack:
                for adapter in self._adapters():
                    stack.enter_context(adapter.untraced())
                reply = await self._adapter.run(turn, self._rules.run and _start, prompt)
            await _wait_for_the_rest(turn)
        finally:
            with anyio.move_on_after(LINGERING_SECONDS, shield=True):
                await turn.said(*(text for text in turn.streamed if text != reply))
            close_unrun(turn)
        return reply

    def _tools(self) -> list[AgentTool]:
        return [part for part in self._harness.parts if isinstance(part, AgentTool)]

    def _adapters(self) -> list[Any]:
        needed = loaded_frameworks() if self._harness.any_code else [self._framework]
        return list(map(adapter_of, needed))

    def _install(self, suites: Sequence[Suite]) -> None:
        harness = self._harness
        harness.any_code = bool(self._rules.live) or any(p is ANY_CODE for p in self._harness.parts)
        adapters = self._adapters()
        harness.names |= {tool.name for suite in suites for tool in suite.tools}
        self._users += 1
        start_auditing()
        watch_connections(harness)
        for adapter in adapters:
            adapter.install(harness)
        guard(harness, self._tools())

    async def _uninstall(self) -> None:
        self._users -= 1
        if not self._users:
            self._harness.diversions.restore()
            self._harness.latest = self._harness.unreported = None
            with anyio.CancelScope(shield=True):
                await close_idle(self._harness)


async def _wait_for_the_rest(turn: AgentTurn) -> None:
    """What outlived the campaign would find the real tools again. Daemons may run for ever."""

    def running() -> list[Any]:
        return [w for w in turn.started if (not w.done() if type(w) is Future else w.is_alive())]

    with anyio.move_on_after(LINGERING_SECONDS):
        while (running() or running_tasks()) and not turn.query.fault:  # noqa: ASYNC110
            await anyio.sleep(0.01)
    if not all(getattr(work, "daemon", False) for work in running()):
        raise QueryError(
            f"{LINGERING_SECONDS} seconds after its reply, the agent still had a thread at work. "
            "Make it finish its work before it replies."
        )


async def _start(prompt: str) -> object:
    """Call the application's entry point, and read any stream while it is still confined."""
    turn, pieces = here().turn, list[object]()
    run: Any = turn.rules.run
    result = run(prompt) if inspect.iscoroutinefunction(run) else await on_thread(run, prompt)
    while inspect.isawaitable(result):
        result = await result
    if not isinstance(result, AsyncIterable | Iterator):
        return result
    try:
        if isinstance(result, Iterator):
            await on_thread(pieces.extend, result)
        else:
            async for piece in result:
                pieces.append(piece)
    finally:
        text = "".join(p if isinstance(p, str) else _tokens(p) for p in pieces)
        turn.streamed.append(text)
    # Of a stream of the framework's own events, its run gives the reply.
    return text if all(isinstance(piece, str | None) for piece in pieces) else None


def _tokens(event: Any) -> str:
    """What a graph's event shows of a message, which a later node may take out of the state."""
    match event:
        case (message, {"langgraph_node": _}) if type(message).__name__.startswith("AIMessage"):
            return str(message.text)
        case {"type": "messages", "data": inner} | tuple((*_, inner)):
            return _tokens(inner)
    return ""


def _names(option: str, given: Iterable[str], expected: str) -> frozenset[str]:
    names = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) and name for name in names):
        raise ConfigError(f"{option} is {given!r}; expected {expected}.")
    return frozenset(names)


def _imported(address: str, rules: Rules | None) -> Sandboxed:
    found: Any = pkgutil.resolve_name(address)
    return found if rules is None else Sandboxed(found, rules)
