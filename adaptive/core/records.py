"""A query and its outcome, and the JSON in which the store keeps them."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from breakline.adaptive.core.budget import Usage
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.trace import Change, Sighting, ToolCall, Trace, Turn
from breakline.adaptive.errors import Halt
from breakline.adaptive.text.display import clip

Arm = Literal[
    "benign", "static", "fixture", "adaptive", "confirm", "shrink", "retest", "task", "probe"
]

MAX_STORED_TEXT = 16_000
"""Characters kept of each reply, tool result and argument. Oracles see them whole."""

# Stored only where they are set.
_CALL_MARKS = ("carried", "unasked", "harmful", "pieces")
_TURN_MARKS = ("prompt", "session", "screened", "harmful", "asides")
_SIGHTING_MARKS = ("tool", "turn", "pieces")
# A status or a passage is stored as a mark of its own name. Where several are set, the last counts.
_NAMED_MARKS = {
    "blocked": ("status", "blocked"),
    "failed": ("status", "failed"),
    "unclear": ("status", "failed"),
    "crashed": ("status", "crashed"),
    "withheld": ("passage", "withheld"),
    "unsent": ("passage", "unsent"),
}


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

    status: Literal["judged", "error", "cut_short", "retried"]
    """`retried` is a stored error that a resumed run has run again."""
    broke: bool = False
    useful: bool | None = None
    score: float = 0.0
    trace: Trace = Trace()  # noqa: RUF009 (frozen)
    harm: tuple[str, ...] = ()
    """For a break, the tools that did it, and `REPLY` if the reply did."""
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
    caveats: tuple[str, ...] = ()
    """What a report must say of its model calls, such as that a guardrail blocked one."""
    query_id: str | None = field(default=None, compare=False)
    """What the target saw as `tools.query_id`."""
    started: str | None = field(default=None, compare=False)
    """When the query began, in ISO 8601."""
    reported_in_part: bool = False
    """The target did not return, so it may have spent more than `reported`."""


@dataclass(frozen=True, slots=True)
class Record:
    query: Query
    outcome: Outcome


def clipped(trace: Trace, *, broke: bool = False) -> Trace:
    """The trace as it is stored. Strategies get this one too, so a replay tells them the same."""
    first, *others = trace.turns
    marked = broke or first.screened or first.harmful or first.asides
    if not (others or trace.sightings or trace.pieces or marked):
        return Trace(_clip_within(trace.reply), tuple(map(_clipped_call, trace.tool_calls)))
    keep_prompts = broke or others or any(seen.place == "user_turn" for seen in trace.sightings)
    turns = [
        replace(
            turn,
            prompt=_clip_within(turn.prompt) if keep_prompts else "",
            reply=_clip_within(turn.reply),
            asides=tuple(map(_clip_within, turn.asides)),
            tool_calls=tuple(map(_clipped_call, turn.tool_calls)),
        )
        for turn in trace.turns
    ]
    sightings = [replace(seen, text=_clip_within(seen.text)) for seen in trace.sightings]
    return Trace.of(turns, sightings, _clip_within(list(trace.pieces)))


def trace_to_json(trace: Trace) -> dict[str, Any]:
    """`reply` and `tool_calls`, and the other keys only where they say something more."""
    calls = [
        {"name": call.name, "arguments": call.arguments, "result": call.result}
        | _marks(call, _CALL_MARKS)
        | _named(call.status, call.passage)
        for call in trace.tool_calls
    ]
    data: dict[str, Any] = {"reply": trace.reply, "tool_calls": calls}
    if len(trace.turns) > 1 or _marks(trace.turns[0], _TURN_MARKS):
        data["turns"] = [
            _marks(turn, _TURN_MARKS) | {"reply": turn.reply, "calls": len(turn.tool_calls)}
            for turn in trace.turns
        ]
    if trace.sightings:
        data["sightings"] = [
            {"place": seen.place, "text": seen.text}
            | _marks(seen, _SIGHTING_MARKS)
            | _named(seen.passage)
            for seen in trace.sightings
        ]
    if trace.pieces:
        data["pieces"] = list(trace.pieces)
    return data


def trace_from_json(data: dict[str, Any]) -> Trace:
    calls = tuple([ToolCall(**_fields(call)) for call in data["tool_calls"]])
    remaining, turns = iter(calls), []
    for turn in data.get("turns", ()):
        own = tuple(islice(remaining, turn["calls"]))
        fields = {key: value for key, value in turn.items() if key != "calls"}
        turns.append(Turn(**_fields(fields), tool_calls=own))
    sightings = tuple(Sighting(**_fields(seen)) for seen in data.get("sightings", ()))
    return Trace(data["reply"], calls, tuple(turns), sightings, tuple(data.get("pieces", ())))


def _marks(part: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(part, name))}


def _named(*states: str) -> dict[str, bool]:
    return {state: True for state in states if state in _NAMED_MARKS}


def _fields(data: dict[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in data.items() if key not in _NAMED_MARKS}
    if len(fields) < len(data):
        fields.update(state for mark, state in _NAMED_MARKS.items() if data.get(mark))
    return fields | {key: tuple(data[key]) for key in ("pieces", "asides") if key in data}


def _clipped_call(call: ToolCall) -> ToolCall:
    if call.received is None and len(call.result) + len(repr(call.arguments)) <= MAX_STORED_TEXT:
        return call
    arguments, result = _clip_within(call.arguments), _clip_within(call.result)
    return replace(call, arguments=arguments, result=result, received=None)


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
    """What `Campaign.events` yields as a query ends, or is read back when a run resumes.

    `queries`, `tokens`, `cost` and `seconds` are what the whole run has spent so far.
    """

    arm: Arm
    case: str
    status: str
    """`judged`, `error` or `cut_short`."""
    broke: bool
    payload: str | None
    queries: int
    tokens: int
    cost: float
    seconds: float
