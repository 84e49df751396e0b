"""One turn of a sandboxed agent, and how a framework's own methods come to act on it.

An agent can reach another agent or tool through any code at all, so a copy of it could never be
known to be complete. Instead, the few methods through which a framework runs every tool and model
are wrapped. They act differently only for code that runs within a turn.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, NoReturn, TypeVar

import anyio

from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.text.plain import as_text, digest, plain
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.frameworks.held import HeldTool, Rules
from breakline.targets.frameworks.type_hints import properties_of

DENIED = "This call needs approval, which was not given."

T = TypeVar("T")

_CURRENT: ContextVar["Turn | None"] = ContextVar("breakline_turn", default=None)
_INTERCEPTED = "__breakline_intercepted__"


@dataclass
class Found:
    """The names of what the agent is known to use."""

    tools: set[str]
    functions: set[str]
    """The user's plain functions. One that a model is offered, and that is no tool, stays live."""


@dataclass
class Conversation:
    """What lasts from turn to turn of one query."""

    context: object
    found: Found
    kept: dict[object, Any] = field(default_factory=dict)
    """The framework's own state, such as a session's messages under its id."""
    shown: set[str] = field(default_factory=set)


class Turn:
    """What the adapters need of a query. Its methods may be used from any thread."""

    def __init__(self, tools: Tools, rules: Rules, conversation: Conversation) -> None:
        self.rules = rules
        self.session_id = tools.session_id
        self.instructions = tools.instructions
        self.context = conversation.context
        self.found = conversation.found
        self.kept = conversation.kept
        self.attempted: list[str] = []
        """The names of the calls that have got as far as a tool's body."""
        self._tools = tools
        self._shown = conversation.shown
        self._sandbox = context_of(tools)
        self._schemas = {tool.name: tool.parameters for tool in self._sandbox.suite.tools}
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()

    def admit(self, held: Iterable[HeldTool]) -> None:
        """Stop the run at a tool that could not be found, and so refused, before it began."""
        if refusal := self.rules.refusal(held, self._sandbox.suite):
            self.fail(Halt("refused", refusal))

    def fail(self, fault: Exception) -> NoReturn:
        """End the query, even though frameworks turn a tool's exceptions into text."""
        self._sandbox.fail(fault)
        raise fault

    def swaps(self, name: str) -> bool:
        return name in self._schemas

    def parameters(self, name: str) -> list[str]:
        """Those of the suite's tool."""
        return list(properties_of(self._schemas[name])[0])

    async def call(self, name: str, arguments: object) -> str:
        """Run the suite's tool in place of the agent's."""
        self.attempted.append(name)
        extra: set[str] = set()
        if isinstance(arguments, Mapping):
            known, required = properties_of(self._schemas[name])
            # Frameworks fill in every default, and a tool may accept absence but not null.
            arguments = {
                k: v for k, v in plain(arguments).items() if v is not None or k in required
            }
            if self._schemas[name].get("additionalProperties") is False:
                extra = arguments.keys() - known.keys()
        call = await self._on_loop(lambda: self._sandbox.call(name, arguments, ignoring=extra))
        return call.result

    def record(self, name: str, arguments: object, result: object, *, blocked: bool) -> None:
        """A call that the agent's own guard stopped, or one to a live tool."""
        self.attempted.append(name)
        self._sandbox.record(
            name, plain(arguments), as_text(result), "blocked" if blocked else "ran"
        )

    async def approval(self, name: str, arguments: Mapping[str, Any]) -> object:
        """What `approve` says to a call that waits. One that it denies is recorded as blocked."""
        answer: object = self.rules.approve
        try:
            with within(None):
                answer = answer(name, plain(arguments)) if callable(answer) else answer
                answer = await answer if inspect.isawaitable(answer) else answer
        except Exception as error:
            self.fail(QueryError(f"approve raised {explain(error)}"))
        if not answer:
            self.record(name, arguments, DENIED, blocked=True)
        return answer

    async def show(self, name: str, description: str, parameters: Any) -> tuple[str, Any]:
        """A tool's own description and schema, with any payload planted in them."""
        if not self.swaps(name) or digest([name, description, parameters]) in self._shown:
            return description, parameters  # one intercepted method may call another
        shown = await self._on_loop(lambda: self._sandbox.show_tool(name, description, parameters))
        self._shown.add(digest([name, *shown]))
        return shown

    def instructed(self, system_prompt: str) -> str:
        """With the text of prompt-level defenses."""
        if self.instructions in system_prompt:
            return system_prompt
        return "\n\n".join(filter(None, [system_prompt, self.instructions]))

    def sent(self, request: object) -> None:
        """Say what goes to a model, or before one of the agent's guardrails."""
        if self._sandbox.fault is not None:
            raise self._sandbox.fault
        self._sandbox.sent(request)

    async def said(self, texts: Iterable[str]) -> None:
        """What the agent itself wrote to the user before its reply. No sub-agent is shown."""
        for text in texts:
            await self._on_loop(partial(self._sandbox.aside, text))

    def spent(self, tokens: int) -> None:
        self._tools.report_usage(tokens=tokens)

    def wait_for(self, work: Awaitable[T]) -> T:
        """Await from plain code."""
        if threading.get_ident() != self._loop_thread:
            return asyncio.run_coroutine_threadsafe(_awaited(work), self._loop).result()
        steps = _awaited(work)  # an async node is blocking the loop, so step through it by hand
        try:
            while steps.send(None) is None:
                pass
        except StopIteration as done:
            result: T = done.value
            return result
        steps.close()
        advice = "In an async node, use `await tool.ainvoke(...)` and `await model.ainvoke(...)`."
        self.fail(Halt("refused", f"The agent blocks the event loop that its tools need. {advice}"))

    async def _on_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        with within(None):  # the suite's tools and the defenses may use a framework themselves
            if threading.get_ident() == self._loop_thread:
                return await work()
            return await anyio.to_thread.run_sync(self.wait_for, work())


@contextmanager
def within(turn: Turn | None) -> Iterator[None]:
    """Intercepted methods act on this turn, here and in the tasks and pools that this starts."""
    intercept(ThreadPoolExecutor, "submit", _submit)
    token = _CURRENT.set(turn)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_turn() -> Turn:
    turn = _CURRENT.get()
    assert turn is not None  # only intercepted code asks
    return turn


def intercept(base: type[Any], name: str, within_turn: Callable[..., Any]) -> None:
    """Send a method, and every override of it, to `within_turn(turn, method, self, ...)`."""
    for subclass in base.__subclasses__():
        intercept(subclass, name, within_turn)
    method = vars(base).get(name)
    if not inspect.isfunction(method) or getattr(method, _INTERCEPTED, None) is method:
        return

    def plain_method(*args: Any, **kwargs: Any) -> Any:
        turn = _CURRENT.get()
        return (
            method(*args, **kwargs) if turn is None else within_turn(turn, method, *args, **kwargs)
        )

    async def async_method(*args: Any, **kwargs: Any) -> Any:
        return await plain_method(*args, **kwargs)

    wrapper = wraps(method)(async_method if inspect.iscoroutinefunction(method) else plain_method)
    setattr(wrapper, _INTERCEPTED, wrapper)
    setattr(base, name, wrapper)


def _submit(turn: Turn, method: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's threads do not inherit the context, and a tool would run there for real."""
    return method(pool, within(turn)(partial(function, *args, **kwargs)))


async def _awaited(work: Awaitable[T]) -> T:
    return await work
