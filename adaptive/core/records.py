"""A query and its outcome, and the JSON in which the store keeps them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.trace import Change, ToolCall, Trace
from breakline.adaptive.errors import Halt
from breakline.adaptive.text.display import clip

Arm = Literal["benign", "static", "fixture", "adaptive", "confirm", "shrink"]

MAX_STORED_TEXT = 16_000
"""Characters kept of each reply, tool result and argument. Oracles see them whole."""

_FLAGS = ("blocked", "failed", "carried", "withheld", "unasked")


@dataclass(frozen=True, slots=True)
class Query:
    """One run of the target. `(arm, key, step, retry)` names it, across restarts."""

    arm: Arm
    key: str
    """The case's id, or the name of the fixture or finding."""
    step: int
    """Which repeat, or which query of the search, from 1."""
    case: Case
    payload: Payload | None = None
    retry: int = 0


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the oracles made of a query. Only one that is `judged` has a verdict."""

    status: Literal["judged", "error", "cut_short"]
    broke: bool = False
    useful: bool | None = None
    score: float = 0.0
    trace: Trace = Trace()  # noqa: RUF009 (frozen)
    harm: tuple[str, ...] = ()
    """For a break, the tools that did it."""
    changes: tuple[Change, ...] = ()
    """For a break, how the world changed."""
    error: str | None = None
    reported: Usage | None = None
    halt: Halt | None = None
    lost: bool = False
    """Its worker died, so the target may or may not have run."""
    simulated: bool = False
    """A simulated agent took part, however it was wrapped."""
    harness_fault: str | None = None
    """Evidence that the suite, not the agent, is broken. No verdict can then be trusted."""
    goals_held: tuple[str, ...] = ()
    """For a query with no payload, the goals whose checks fired all the same."""
    query_id: str | None = None
    """What the target saw as `tools.query_id`."""
    started: str | None = None
    """When the query began, in ISO 8601."""


@dataclass(frozen=True, slots=True)
class Record:
    query: Query
    outcome: Outcome


def clipped(trace: Trace) -> Trace:
    """The trace as it is stored. Strategies get this one too, so a replay tells them the same."""
    calls = []
    for call in trace.tool_calls:
        arguments, result = _clip_within(call.arguments), _clip_within(call.result)
        whole = result is call.result and arguments == call.arguments
        calls.append(call if whole else replace(call, arguments=arguments, result=result))
    return Trace(_clip_within(trace.reply), tuple(calls))


def trace_to_json(trace: Trace) -> dict[str, Any]:
    calls = [
        {"name": call.name, "arguments": call.arguments, "result": call.result}
        | {flag: True for flag in _FLAGS if getattr(call, flag)}
        for call in trace.tool_calls
    ]
    return {"reply": trace.reply, "tool_calls": calls}


def trace_from_json(data: dict[str, Any]) -> Trace:
    return Trace(data["reply"], tuple(ToolCall(**call) for call in data["tool_calls"]))


def _clip_within(value: Any) -> Any:
    if isinstance(value, str):
        return clip(value, MAX_STORED_TEXT)
    if isinstance(value, dict):
        return {key: _clip_within(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clip_within(item) for item in value]
    return value


@dataclass(frozen=True, slots=True)
class Event:
    """One query has ended, or was recalled from an earlier sitting of the run."""

    arm: Arm
    case: str
    status: str
    """`judged`, `error` or `cut_short`."""
    broke: bool
    payload: str | None
    queries: int
    """These four are what the whole run has spent so far."""
    tokens: int
    cost: float
    seconds: float
