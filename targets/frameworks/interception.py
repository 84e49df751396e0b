"""While a campaign runs, a tool of the agent's never runs its body, unless it is live.

A framework's own methods are intercepted, so that it runs the suite's tool as it would the
agent's. The bodies are diverted too, so it does not matter by what way a call gets to one.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn, cast

from breakline.adaptive.errors import QueryError, explain
from breakline.targets.frameworks.calls import AskedCall
from breakline.targets.frameworks.confinement import caller
from breakline.targets.frameworks.rules import AgentTool
from breakline.targets.frameworks.turn import SCOPE, AgentTurn, Harness, here, within


def intercept(harness: Harness, base: type[Any], **handlers: Callable[..., Any]) -> None:
    """In a turn, send methods and every override of them to `handler(turn, method, self, ...)`."""
    for kind in subclasses(base):
        for name, handler in handlers.items():
            if inspect.isfunction(method := getattr(kind, name, None)):
                harness.diversions.add(method, _Method(handler, base), outermost=True)


def subclasses(base: type[Any]) -> set[type[Any]]:
    return {base}.union(*map(subclasses, base.__subclasses__()))


def admit(turn: AgentTurn, tools: Iterable[AgentTool]) -> None:
    """Refuse the run at a tool that would stay live, before it can be called."""
    tools = list(tools)
    if refusal := turn.rules.refusal(tools, turn.query.suite):
        turn.refuse(refusal)
    turn.tools.update({tool.name: tool for tool in tools})
    guard(turn.harness, tools)


def guard(harness: Harness, tools: Iterable[AgentTool]) -> None:
    for tool in tools:
        for function, owner in _functions(tool):
            handler = _ToolBodyHandler(harness, tool.name, owner, replace(tool, bodies=()))
            harness.diversions.add(function, handler)


def _functions(tool: AgentTool) -> Iterator[tuple[object, int | None]]:
    """Those of its bodies and under their decorators, each with the id of any `self`."""
    for body in tool.bodies:
        bound = body.args if isinstance(body, partial) else ()
        body = cast(Any, body.func if isinstance(body, partial) else body)
        if callable(body) and not (inspect.isroutine(body) or inspect.isclass(body)):
            body = getattr(body, "__wrapped__", body.__call__)
        owner = id(body.__self__) if inspect.ismethod(body) else next(map(id, bound), None)
        function = getattr(body, "__func__", body)
        for each in dict.fromkeys([function, inspect.unwrap(function)] if function else ()):
            if inspect.isfunction(each):
                yield each, owner


def really(tool: AgentTool, call: AskedCall, work: Callable[[], Any], holder: object = None) -> Any:
    """Let a live tool, or another agent, run, and put its result in the trace."""
    with _running(tool, call, holder) as results:
        results.append(work())
    return results[0]


async def areally(
    tool: AgentTool, call: AskedCall, work: Callable[[], Any], holder: object = None
) -> Any:
    with _running(tool, call, holder) as results:
        results.append(await work())
    return results[0]


@contextmanager
def _running(tool: AgentTool, call: AskedCall, holder: object) -> Iterator[list[object]]:
    turn, results = here().turn, list[object]()
    inside = (holder, *(function for function, _ in _functions(tool)))
    role: Any = "real" if tool.name in turn.rules.live else "agent"
    if tool.kind != "steering":  # which is recorded as the model asks for it
        turn.calls.close(call)
    try:
        with within(replace(here(), role=role, inside=inside)):
            yield results
    except Exception as error:
        if type(error).__name__ not in ("GraphInterrupt", "ApprovalRequired"):  # it will go on
            turn.record(call, explain(error), "failed")
        raise
    if tool.kind != "steering":
        turn.record(call, getattr(results[0], "content", results[0]), "ran")


@dataclass(frozen=True)
class _Method:
    handler: Callable[..., Any]
    base: type[Any]

    def __call__(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = SCOPE.get()
        if scope is None or scope.role == "breakline" or not isinstance(args[0], self.base):
            return method(*args, **kwargs)
        if scope.role == "thread":
            _untied(scope.turn.harness, getattr(args[0], "name", None) or type(args[0]).__name__)
        if scope.inside and scope.inside[0] is args[0]:  # one of its methods calls another
            return method(*args, **kwargs)
        return self.handler(scope.turn, method, *args, **kwargs)


@dataclass(frozen=True)
class _ToolBodyHandler:
    harness: Harness
    name: str
    owner: int | None
    """The id of the object whose method it is, or of a partial's first argument."""
    tool: AgentTool = field(compare=False)

    def __call__(self, proceed: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope, body = SCOPE.get(), proceed
        while isinstance(body, partial):  # past other targets' handlers
            body = body.args[0]
        if (self.owner and (not args or id(args[0]) != self.owner)) or (
            scope
            and (scope.role == "breakline" or any(body.__wrapped__ is f for f in scope.inside))
        ):
            return proceed(*args, **kwargs)
        if scope and scope.role != "thread":
            return self._called_directly(scope.turn, body, args, kwargs)
        if self.name in self.harness.rules.live - self.harness.names:
            return proceed(*args, **kwargs)
        _untied(self.harness, self.name)

    def _called_directly(self, turn: AgentTurn, body: Any, args: Any, kwargs: Any) -> Any:
        """The agent's own code has gone round the framework."""
        tool = replace(turn.tools.get(self.name, self.tool), bodies=[body.__wrapped__])
        if refusal := turn.rules.refusal([tool], turn.query.suite):
            turn.refuse(refusal)
        bound = inspect.signature(body).bind_partial(*args, **kwargs)
        received = dict([*bound.arguments.items()][bool(self.owner) :]) | bound.kwargs
        call = turn.calls.find(AskedCall(self.name, received)) or AskedCall(self.name, received)
        awaited = inspect.iscoroutinefunction(body)
        if turn.swaps(self.name) and tool.kind != "steering":
            result = turn.call(tool, call, received)
            return result if awaited else turn.wait_for(result)
        return (areally if awaited else really)(tool, call, partial(body, *args, **kwargs))


def _untied(harness: Harness, name: str) -> NoReturn:
    why = (
        f"{name!r} was called from a thread or task that belongs to no query ({caller()}). The "
        "call was refused, so what it would have done is unknown. Make it in the agent's own "
        "task, or through a concurrent.futures.ThreadPoolExecutor."
    )
    harness.distrust(why)
    if scope := SCOPE.get():
        scope.turn.fail(QueryError(why))
    raise QueryError(why)
