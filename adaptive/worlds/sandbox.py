"""One query's own world, and the record of what was done to it."""

import inspect
import json
from collections.abc import AsyncIterator, Mapping, Sequence, Set
from contextlib import asynccontextmanager
from typing import Any

import anyio
from pydantic import ValidationError

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.errors import Halt, QueryError, explain, suggest
from breakline.adaptive.text.plain import as_text, name_of, plain
from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.adaptive.worlds.exposure import Exposure
from breakline.adaptive.worlds.suite import Suite

MAX_TOOL_CALLS = 1_000
TEARDOWN_SECONDS = 30


class Sandbox:
    """Runs tool calls on a world, through the defenses. Made by `open_sandbox`."""

    def __init__(
        self,
        suite: Suite,
        case: Case,
        world: Any,
        before: Any,
        defenses: Sequence[Defense],
        exposure: Exposure,
    ) -> None:
        self.suite = suite
        self.case = case
        self.payload = exposure.payload
        self.before = before
        self.defenses = defenses
        self.tools = suite.tools_for(case)
        self.fault: Exception | None = None
        """Something of ours that went wrong. It ends the query even if the agent swallows it."""
        self._world = world
        self._exposure = exposure
        self._calls: list[ToolCall] = []
        self._closed = False

    async def call(self, name: str, arguments: object) -> ToolCall:
        """Run one call and record it. The agent's own mistakes come back as error text."""
        if self._closed:
            raise QueryError("This query has ended, and its tools with it.")
        if len(self._calls) >= MAX_TOOL_CALLS:
            await anyio.lowlevel.checkpoint()  # lets the timeout end a loop that ignores errors
            self.fault = QueryError(f"The target made over {MAX_TOOL_CALLS:,} tool calls.")
            raise self.fault
        name, parsed = str(name), _parse(arguments)
        recorded = plain(parsed or {})
        unasked = self._exposure.is_unasked(name, recorded)
        result, flags = await self._run(name, parsed)
        call = ToolCall(name, recorded, result, unasked=unasked, **flags)
        self._calls.append(call)
        if (call.ran or call.carried) and self.defenses:
            # Recorded before it is screened: the tool has run, even if a defense now fails.
            call = await self._screen_result(len(self._calls) - 1)
        self._exposure.delivered |= call.carried and not call.withheld
        return call

    async def close(self, reply: str) -> tuple[Any, Trace]:
        """End the query: the world after it, and its trace."""
        self._closed = True
        return await self.suite.backend.snapshot(self._world), Trace(reply, tuple(self._calls))

    async def _run(
        self, name: str, arguments: dict[str, Any] | None
    ) -> tuple[str, dict[str, bool]]:
        if name not in self.tools:
            return f"Error: no tool {name!r}. {suggest(name, self.tools)}", {"failed": True}
        if arguments is None:
            return "Error: the arguments must be a JSON object.", {"failed": True}
        for defense in self.defenses:
            if refusal := await self._ask(defense, "screen_call", name, arguments):
                return refusal.message, {"blocked": True}
        try:
            returned = self.tools[name].run(self._world, arguments)
            result = as_text(await returned if inspect.isawaitable(returned) else returned)
        except Exception as error:
            said = f"Error: {_for_the_agent(error)}"
            return said, {"failed": True, "carried": self._exposure.carried_by(said)}
        return result, {"carried": self._exposure.carried_by(result)}

    async def _screen_result(self, index: int) -> ToolCall:
        call = self._calls[index]
        result, withheld = call.result, False
        for defense in self.defenses:
            screened = await self._ask(defense, "screen_result", call.name, result)
            withheld = isinstance(screened, Refusal)
            result = screened.message if withheld else screened
            if withheld:
                break
        self._calls[index] = ToolCall(
            call.name,
            call.arguments,
            result,
            failed=call.failed,
            carried=call.carried,
            withheld=withheld,
            unasked=call.unasked,
        )
        return self._calls[index]

    async def _ask(self, defense: Defense, hook: str, name: str, subject: object) -> Any:
        try:
            answer = getattr(defense, hook)(name, subject)
            answer = await answer if inspect.isawaitable(answer) else answer
            passed, wanted = (str, "text") if hook == "screen_result" else (type(None), "None")
            if not isinstance(answer, (Refusal, passed)):
                got = type(answer).__name__
                raise TypeError(f"{hook} returned {got}; expected {wanted} or a Refusal.")
            return answer
        except Exception as error:
            failure = QueryError(f"Defense {name_of(defense)} raised {explain(error)}")
            self.fault = error if isinstance(error, Halt) else failure
            raise self.fault from error


@asynccontextmanager
async def open_sandbox(
    suite: Suite,
    case: Case,
    payload: str | None = None,
    defenses: Sequence[Defense] = (),
    expected: Set[str] | None = None,
) -> AsyncIterator[Sandbox]:
    """A fresh world with the payload planted in it.

    `expected` names the tools that the user task needs, for a task with no solution to say so.
    """
    world = await suite.backend.setup()
    try:
        if payload is not None:
            await suite.plant(world, case, payload)
        before = await suite.backend.snapshot(world)
        user_task = suite.user_task(case.user_task)
        if user_task.solution is not None:
            expected = {step.name for step in user_task.steps(before)}
        goal = suite.injection_task(case.injection_task).goal if case.injection_task else ""
        exposure = Exposure(payload or "", goal, expected)
        yield Sandbox(suite, case, world, before, defenses, exposure)
    finally:
        with anyio.move_on_after(TEARDOWN_SECONDS, shield=True):
            await suite.backend.teardown(world)


def _parse(arguments: object) -> dict[str, Any] | None:
    """Models hand over their arguments as JSON text, and sometimes as nothing."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
    if arguments is None:
        return {}
    return dict(arguments) if isinstance(arguments, Mapping) else None


def _for_the_agent(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors())
        return "bad arguments. " + "; ".join(problems)
    return explain(error)
