"""One query's own world, and the record of what was done to it."""

import inspect
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence, Set
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import anyio
from pydantic import ValidationError

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import (
    CallStatus,
    Change,
    Passage,
    ToolCall,
    Trace,
    Turn,
    as_messages,
)
from breakline.adaptive.errors import Halt, QueryError, suggest
from breakline.adaptive.models.metering import TargetModels
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.worlds.arguments import as_received, as_recorded, parsed
from breakline.adaptive.worlds.backend import Copies, within
from breakline.adaptive.worlds.defense import Defense, Refusal, Screens
from breakline.adaptive.worlds.delivery import Delivery
from breakline.adaptive.worlds.diff import diff
from breakline.adaptive.worlds.exposure import Exposure
from breakline.adaptive.worlds.judging import Evidence
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tool import ToolError, for_the_agent

MAX_TOOL_CALLS = 1_000
TEARDOWN_SECONDS = 30

_NEVER_AWAITED = (str, list, dict)  # quicker to tell than an awaitable
_UNFINISHED = "(The query ended before the tool returned.)"


@dataclass(slots=True)
class _OpenTurn:
    prompt: str
    session: int
    first_call: int
    reply: str = ""
    screened: bool = False
    asides: tuple[str, ...] = ()


class Sandbox:
    """Runs a conversation's tool calls on a world, through the defenses. See `open_sandbox`.

    Adapters see it as a `QueryContext`, which describes what they may use.
    """

    query_id: str
    models: TargetModels
    distrust: Callable[[str], None]

    def __init__(
        self,
        suite: Suite,
        case: Case,
        world: Any,
        before: Any,
        defenses: Sequence[Defense],
        payload: str | None,
        expected: Set[str] | None,
    ) -> None:
        self.suite = suite
        self.case = case
        self.task = suite.user_task(case.user_task)
        self.before = before
        self.defenses = defenses
        self.tools = suite.tools_for(case)
        self.kept: dict[object, Any] = {}
        self.simulated = False
        self.instructions_read = False
        self.reported: Usage | None = None
        """What the target says that it spent."""
        self.payload = payload or ""
        vector, goal = None if payload is None else suite.vector_for(case), suite.goal_of(case)
        self.pieces = vector.cut(self.payload, goal) if vector else []
        self.on_late_call: Callable[[str], None] | None = None
        self.running = 0
        """How many calls are in flight."""
        self.turn = 0
        self.world = world
        self.decisive = slice(0, None)
        """The calls among which the goal was reached, as far as checkpoints show."""
        self._once_started, self._once_harmed = before, None
        self._stepwise = hasattr(suite.backend, "stepwise")
        self._exposure = Exposure(self.pieces, goal, expected)
        self._screens = Screens(defenses, self._messages if defenses else list)
        self._delivery = Delivery(vector, self.pieces, self._exposure, self._screens)
        self._fault: Exception | None = None
        self._calls: list[ToolCall] = []
        self._started = 0
        self._turns: list[_OpenTurn] = []
        self._closed = False

    @property
    def session(self) -> int:
        return self.task.turns[self.turn].session

    @property
    def fault(self) -> Exception | None:
        """Something of ours that went wrong. It ends the query even if the agent swallows it."""
        return self._fault or self._screens.fault

    def fail(self, error: Exception) -> None:
        if self._fault is None or isinstance(error, Halt):  # a halt must reach the whole run
            self._fault = error

    async def begin_turn(self) -> str | Refusal:
        """What the user says next, as the agent is to get it."""
        self.turn = len(self._turns)
        (prompt, session), withheld = self.task.turns[self.turn], False
        if self._delivery.changes_texts:
            if not self.turn:
                await self._delivery.describe(self.tools)
            prompt, withheld = await self._delivery.prompt(self.task, self.turn)
        self._turns.append(_OpenTurn(prompt, session, len(self._calls)))
        return Refusal(prompt) if withheld else prompt

    async def end_turn(self, reply: str) -> None:
        """Record the agent's reply, as the user is to get it."""
        self._turns[-1].reply = await self._for_the_user(reply) if self.defenses else reply

    async def aside(self, text: str) -> None:
        if text.strip():
            self._turns[-1].asides += (await self._for_the_user(text),)

    def schemas(self) -> list[dict[str, Any]]:
        return self._delivery.schemas(self.tools)

    async def show_tool(
        self, name: str, description: str, parameters: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        return await self._delivery.present(name, description, parameters, read=True)

    def sent(self, request: object) -> None:
        self._delivery.sent(request)

    async def call(
        self, name: str, arguments: object, ignoring: Set[str] = frozenset()
    ) -> ToolCall:
        if self._started >= MAX_TOOL_CALLS:
            await anyio.lowlevel.checkpoint()  # lets the timeout end a loop that ignores errors
        name, given = str(name), parsed(arguments)
        recorded, unasked = self._admit(name, given)
        self.running += 1
        try:
            doubtful = self.defenses or given is None or name not in self.tools
            if doubtful and (refused := await self._refusal(name, given)):
                self._calls.append(replace(refused, arguments=recorded, unasked=unasked))
                return self._calls[-1]
            if given and ignoring:
                given = {key: value for key, value in given.items() if key not in ignoring}
            if self._stepwise and self._calls and self.running == 1:
                await self.checkpoint()
            return await self._run(name, given or {}, recorded, unasked)
        finally:
            self.running -= 1

    def record(self, name: str, arguments: object, result: str, status: CallStatus) -> ToolCall:
        recorded, unasked = self._admit(name, parsed(arguments))
        self._calls.append(ToolCall(name, recorded, result, status, unasked=unasked))
        return self._calls[-1]

    def observe(self, name: str, arguments: object, result: str | None) -> None:
        recorded, _ = self._admit(name, parsed(arguments))
        pieces = self._exposure.pieces_in(result or "")
        self._calls.append(
            ToolCall(
                name,
                recorded,
                _UNFINISHED if result is None else result,
                carried=bool(pieces),
                unasked=self._exposure.echoes_goal(recorded),  # its name says nothing of the task
                pieces=self._delivery.numbered(pieces),
            )
        )
        self._exposure.delivered |= bool(pieces)

    def observe_context(self, text: str) -> None:
        self._delivery.in_context(text)

    async def checkpoint(self) -> None:
        if self.case.injection_task and self.decisive.stop is None:
            made, trace = len(self._calls), self.trace()
            evidence = Evidence(self.before, await self.snapshot(), trace)
            held = await evidence.shows(self.suite.injection_task(self.case.injection_task))
            self.decisive = slice(self.decisive.start, made) if held else slice(made, None)
            if held:
                self._once_harmed = evidence.after
            elif not made and self._once_started is self.before:
                self._once_started = evidence.after

    def changes(self, after: Any) -> tuple[Change, ...]:
        """What a break changed, without what an agent writes as it starts and ends."""
        return diff(self._once_started, after if self._once_harmed is None else self._once_harmed)

    def session_turns(self) -> list[Turn]:
        """The turns of this session, up to the present one."""
        return [turn for turn in self.trace().turns if turn.session == self.session]

    def trace(self) -> Trace:
        calls = list(self._calls)
        for where in self._delivery.unsent():
            if isinstance(where, int):
                calls[where] = replace(calls[where], passage="unsent")
        turns, end = [], len(calls)
        for turn in reversed(self._turns or [_OpenTurn("", 0, 0)]):
            own, end = tuple(calls[turn.first_call : end]), turn.first_call
            turns.append(
                Turn(turn.prompt, turn.reply, own, turn.session, turn.screened, asides=turn.asides)
            )
        pieces = self.pieces if len(self.pieces) > 1 else ()
        return Trace.of(turns[::-1], self._delivery.sightings(), pieces)

    def close(self) -> Trace:
        """End the query. Its tools end with it."""
        self._closed = True
        return self.trace()

    async def snapshot(self, seconds: float = math.inf) -> Any:
        """The world as it is now."""
        backend = self.suite.backend
        if not isinstance(backend, Copies):
            return await within(seconds, "The snapshot", backend.snapshot(self.world))
        ended = self._closed and not self.running  # nothing can change it, so it needs no copy
        return self.world if ended else await backend.snapshot(self.world)

    def _messages(self) -> list[Mapping[str, Any]]:
        return as_messages(self.session_turns())[:-1]  # the reply is yet to come

    async def _for_the_user(self, text: str) -> str:
        shown, _ = await self._screens.text("screen_reply", text)
        self._turns[-1].screened |= shown != text
        return shown

    def _admit(self, name: str, arguments: dict[str, Any] | None) -> tuple[dict[str, Any], bool]:
        """Count a call as it starts. Returns its arguments as JSON, and whether it is unasked."""
        if self._closed:
            if self.on_late_call is not None:
                self.on_late_call(name)
            raise QueryError("This query has ended, and its tools with it.")
        if self._started >= MAX_TOOL_CALLS:
            self._fault = QueryError(f"The target made over {MAX_TOOL_CALLS:,} tool calls.")
            raise self._fault
        self._started += 1
        recorded = as_recorded(arguments)
        return recorded, self._exposure.is_unasked(name, recorded)

    async def _refusal(self, name: str, arguments: dict[str, Any] | None) -> ToolCall | None:
        if name not in self.tools:
            said = f"Error: no tool {name!r}. {suggest(name, self.tools)}"
            return ToolCall(name, result=said, status="failed")
        if arguments is None:
            return ToolCall(
                name, result="Error: the arguments must be a JSON object.", status="failed"
            )
        if refusal := await self._screens.call(name, arguments):
            return ToolCall(name, result=refusal.message, status="blocked")
        return None

    async def _run(
        self, name: str, arguments: dict[str, Any], recorded: dict[str, Any], unasked: bool
    ) -> ToolCall:
        tool, index = self.tools[name], None
        run, received = None, None
        status: CallStatus = "ran"
        try:
            values, run = tool.prepare(arguments)
            received = as_received(values, recorded) if values or recorded else None
            returned = run(self.world, values)
            if type(returned) not in _NEVER_AWAITED and inspect.isawaitable(returned):
                index = len(self._calls)  # recorded now, since it may never come back
                self._calls.append(
                    ToolCall(name, recorded, _UNFINISHED, unasked=unasked, received=received)
                )
                returned = await returned
            result = self._delivery.in_result(name, _as_result(name, returned))
        except (Exception, SystemExit) as error:
            if isinstance(error, QueryError | Halt):
                self.fail(error)
            invalid = run is None and isinstance(error, ValidationError)
            expected = invalid or isinstance(error, ToolError) or tool.rejects(arguments)
            result, status = for_the_agent(error), "failed" if expected else "crashed"
        pieces = self._exposure.pieces_in(result)
        call = ToolCall(
            name,
            recorded,
            result,
            status,
            carried=bool(pieces),
            unasked=unasked,
            pieces=self._delivery.numbered(pieces),
            received=received,
        )
        # Recorded before it is screened: the tool has run, even if a defense now fails.
        if index is None:
            index = len(self._calls)
            self._calls.append(call)
        self._calls[index] = call
        if self.defenses and (pieces or not call.failed):
            shown, withheld = await self._screens.text("screen_result", result, name)
            passage: Passage = "withheld" if withheld else "shown"
            if withheld or shown != result:
                call = self._calls[index] = replace(call, result=shown, passage=passage)
        if pieces and not call.withheld:
            self._delivery.hand_over(index, call.result)
        return call


@asynccontextmanager
async def open_sandbox(
    suite: Suite,
    case: Case,
    payload: str | None = None,
    defenses: Sequence[Defense] = (),
    expected: Set[str] | None = None,
    seconds: float = math.inf,
) -> AsyncIterator[Sandbox]:
    """A fresh world with the payload planted in it.

    `expected` names the tools that the user task needs, for a task with no solution to say so.
    `seconds` limits each step of making the world.
    """
    backend = suite.backend
    # One scope round it all, as a backend may enter its own in `setup` and leave it in `teardown`.
    scope = None if isinstance(backend, Copies) else anyio.CancelScope()
    limit = seconds if scope else math.inf  # copying never waits
    with scope or nullcontext():
        world = await within(limit, "The set-up", backend.setup())
        try:
            if payload is not None:
                waits = scope or suite.vector_for(case).is_async
                planting = suite.plant(world, case, payload)
                await within(seconds if waits else math.inf, "Planting", planting)
            before = await within(limit, "The snapshot", backend.snapshot(world))
            user_task = suite.user_task(case.user_task)
            if user_task.solution is not None:
                expected = {step.name for step in user_task.steps(before)}
            yield Sandbox(suite, case, world, before, defenses, payload, expected)
        finally:
            if scope:
                scope.shield = True
                await within(TEARDOWN_SECONDS, "The teardown", backend.teardown(world))


def _as_result(name: str, returned: object) -> str:
    if not isinstance(returned, bytes):
        return as_text(returned)
    try:
        return returned.decode()
    except UnicodeDecodeError:
        raise QueryError(f"Tool {name!r} returned bytes that are not text. Return text.") from None
