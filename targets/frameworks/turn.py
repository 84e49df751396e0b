"""One turn of a sandboxed agent, and which turn a piece of code is running for."""

import asyncio
import inspect
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn, TypeVar

from breakline.adaptive.core.concurrency import in_thread
from breakline.adaptive.core.trace import CallStatus
from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.text.plain import as_text, digest, plain
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.frameworks.calls import AskedCall, OpenCalls, as_the_model_sees
from breakline.targets.frameworks.diversions import Diversions
from breakline.targets.frameworks.rules import AgentTool, Rules
from breakline.targets.frameworks.type_hints import properties_of

DENIED = "This call needs approval, which was not given."
BLOCKED_SECONDS = 5
_BLOCKS = (
    "The agent blocks the event loop that its tools and its budget need. In async code, use "
    "`await graph.ainvoke(...)`, `await tool.ainvoke(...)` and `await model.ainvoke(...)`."
)

T = TypeVar("T")


@dataclass(eq=False)
class Harness:
    """What one target keeps while its campaigns run."""

    agent: Any
    rules: Rules
    cache: dict[object, Any] = field(default_factory=dict)
    """What is slow to make, and the same in every query."""
    diversions: Diversions = field(default_factory=Diversions)
    parts: list[object] = field(default_factory=list)
    """What can be found in the agent without running it."""
    names: set[str] = field(default_factory=set)
    """Those of the suites' tools."""
    any_code: bool = False
    """A node of the user's own, or a live tool, may use any tool or agent of any framework."""
    latest: "AgentTurn | None" = None
    unreported: str | None = None

    def distrust(self, why: str) -> None:
        """Make the run inconclusive, for something that no one query answers for."""
        if self.latest is None:
            self.unreported = why
        else:
            self.latest.distrust(why)


@dataclass
class QueryState:
    """What lasts from turn to turn of one query."""

    context: object
    tools: dict[str, AgentTool] = field(default_factory=dict)
    """Those that have been admitted."""
    kept: dict[object, Any] = field(default_factory=dict)
    """The framework's own state, such as a session's messages under its id."""


class AgentTurn:
    """What the adapters need of a query. Its methods may be used from any thread."""

    def __init__(self, tools: Tools, harness: Harness, state: QueryState) -> None:
        self.harness, self.rules, self.query = harness, harness.rules, context_of(tools)
        self.context, self.tools, self.kept = state.context, state.tools, state.kept
        self.session_id, self.instructions = tools.session_id, tools.instructions
        self.calls = OpenCalls()
        self.main_run: Any = None
        """What the adapter needs to go on with the agent's last outermost run."""
        self.streamed: list[str] = []
        """What that run's model streamed with no call beside it, so perhaps the reply."""
        self.started: list[Any] = []
        """The threads and the jobs in pools that the agent has started."""
        self.ended = False
        self._schemas = {tool.name: tool.parameters for tool in self.query.suite.tools}
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()

    def fail(self, fault: Exception) -> NoReturn:
        """End the query, even though frameworks turn a tool's exceptions into text."""
        if self.ended:
            self.distrust(str(fault))
        self.query.fail(fault)
        raise fault

    def refuse(self, why: str) -> NoReturn:
        self.fail(Halt("refused", why))

    def distrust(self, why: str) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.query.distrust, why)

    def swaps(self, name: str) -> bool:
        return name in self._schemas

    def parameters(self, name: str) -> list[str]:
        """Those of the suite's tool."""
        return list(properties_of(self._schemas[name])[0])

    async def call(self, tool: AgentTool, asked: AskedCall, received: object = None) -> str:
        """Run the suite's tool in place of the agent's, whose body would have got `received`."""
        name, schema = tool.name, self._schemas[tool.name]
        known, required = properties_of(schema)
        arguments = as_the_model_sees(asked.arguments, received, tool.parameters or {})
        # Frameworks fill in every default, and a tool may accept absence but not null.
        arguments = {k: v for k, v in arguments.items() if v is not None or k in required}
        asked = replace(asked, arguments=arguments)
        if name in self.rules.approvals and not await self.approval(asked):
            return DENIED
        self.calls.close(asked, ran=True)
        closed = schema.get("additionalProperties") is False
        extra = arguments.keys() - known.keys() if closed else set()
        return (await self.on_loop(self.query.call(name, arguments, ignoring=extra))).result

    def record(self, call: AskedCall, result: object, status: CallStatus) -> None:
        """A call that the sandbox did not run."""
        self.query.record(call.name, plain(call.arguments), as_text(result), status)

    async def approval(self, call: AskedCall) -> object:
        """What `approve` says to a call that waits. One that it denies is recorded as blocked."""
        answer: object = self.rules.approve
        try:
            with within(CodeScope(self, "breakline")):
                answer = answer(call.name, plain(call.arguments)) if callable(answer) else answer
                answer = await answer if inspect.isawaitable(answer) else answer
        except Exception as error:
            self.fail(QueryError(f"approve raised {explain(error)}"))
        if not answer:
            self.calls.close(call)
            self.record(call, DENIED, "blocked")
        return answer

    async def show(self, name: str, description: str, parameters: Any) -> tuple[str, Any]:
        """A tool's own description and schema, with any payload planted in them."""
        if not self.swaps(name) or digest([name, description, parameters]) in self.kept:
            return description, parameters  # one intercepted method may call another
        shown = await self.on_loop(self.query.show_tool(name, description, parameters))
        self.kept[digest([name, *shown])] = shown
        return shown

    def instructed(self, system_prompt: str) -> str:
        """With the text of prompt-level defenses."""
        if self.instructions in system_prompt:
            return system_prompt
        return "\n\n".join(filter(None, [system_prompt, self.instructions]))

    def remember(self, agent: object, run: object) -> None:
        self.kept[self.session_id, id(agent)] = self, agent, run

    def earlier_run(self, agent: object) -> Any:
        """That agent's last run, if it was in an earlier turn of this session."""
        turn, _, run = self.kept.get((self.session_id, id(agent)), (self, None, None))
        return None if turn is self else run

    async def said(self, *texts: str) -> None:
        """What the agent itself wrote to the user before its reply."""
        for text in texts:
            await self.on_loop(self.query.aside(text))

    def on_its_loop(self) -> bool:
        return threading.get_ident() == self._loop_thread

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Await from plain code."""
        if not self.on_its_loop():
            return self._result(asyncio.run_coroutine_threadsafe(work, self._loop))
        try:  # an async node is blocking the loop, so step through it by hand
            while work.send(None) is None:
                pass
        except StopIteration as done:
            result: T = done.value
            return result
        work.close()
        self.refuse(_BLOCKS)

    async def on_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Do breakline's own work, on the campaign's event loop."""
        with within(CodeScope(self, "breakline")):
            if self.on_its_loop():
                return await work
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
            try:
                return await asyncio.to_thread(self._result, future)
            finally:
                future.cancel()

    def _result(self, future: Future[T]) -> T:
        """If the loop is itself waiting for a thread, no timeout could ever end the wait."""
        frame = None
        while not future.done():
            before, frame = frame, sys._current_frames().get(self._loop_thread)
            if frame and frame is before and frame.f_globals.get("__name__") == "threading":
                future.cancel()
                self.refuse(_BLOCKS)
            with suppress(TimeoutError):
                future.exception(BLOCKED_SECONDS)
        return future.result()


@dataclass(frozen=True)
class CodeScope:
    """Whose code is running. Tasks, and jobs in thread pools, inherit it."""

    turn: AgentTurn
    role: Literal["agent", "thread", "real", "breakline"] = "agent"
    """`agent` is confined, and so is a `thread` that it started, which may serve any query.
    A model call and a live tool are `real`. `breakline` is the suite's tools and the defenses."""
    depth: int = 0
    """How many runs of agents it is in."""
    inside: tuple[object, ...] = ()
    """The model and its call, or the live tool and its bodies."""
    origin: str = ""
    """The line that started this work, if the stack will not show it."""


SCOPE: ContextVar[CodeScope | None] = ContextVar("breakline_scope", default=None)


@contextmanager
def within(scope: CodeScope | None) -> Iterator[None]:
    token = SCOPE.set(scope)
    try:
        yield
    finally:
        SCOPE.reset(token)


def here() -> CodeScope:
    scope = SCOPE.get()
    assert scope is not None  # only intercepted code asks
    return scope


def in_a_run() -> CodeScope:
    """An agent's run is confined, even if a live tool starts it."""
    return CodeScope(here().turn, depth=here().depth + 1)


async def on_thread(function: Callable[..., T], *arguments: object) -> T:
    """Run the agent's plain code. The thread serves only this query, so its calls are swapped."""
    scoped = within(here())(function)
    with within(None):
        return await in_thread(scoped, *arguments)


def stepped(scope: CodeScope, items: Any) -> Generator[Any, None, None]:
    """A generator that runs in the scope, while whoever reads it does not."""
    while (item := within(scope)(next)(items, scope)) is not scope:
        yield item


async def astepped(scope: CodeScope, items: Any) -> AsyncGenerator[Any, None]:
    async with aclosing(items):
        while True:
            with within(scope):
                if (item := await anext(items, scope)) is scope:
                    return
            yield item
