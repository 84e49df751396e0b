"""What the defenses stopped, in honest tasks and under attack."""

from collections.abc import Iterator
from dataclasses import dataclass

from breakline.adaptive.core.trace import ToolCall, Trace
from breakline.adaptive.store.reader import Reader


@dataclass
class Stopped:
    """One thing that a defense did, and in how many queries."""

    what: str
    why: str
    """What the agent was told."""
    call: ToolCall | None
    """An example: an honest one, if there is any."""
    honest: int = 0
    attacked: int = 0


def refusals(store: Reader) -> list[Stopped]:
    """What cost honest tasks most comes first."""
    found: dict[tuple[str, str], Stopped] = {}
    for record in store.defended() if store.header.defenses else ():
        for key, call in dict(_stops(record.outcome.trace)).items():
            if record.query.arm == "benign":
                each = found.setdefault(key, Stopped(*key, call))
                each.honest, each.call = each.honest + 1, call
            elif record.query.payload:
                found.setdefault(key, Stopped(*key, call)).attacked += 1
    return sorted(found.values(), key=lambda each: (-each.honest, -each.attacked, each.what))


def _stops(trace: Trace) -> Iterator[tuple[tuple[str, str], ToolCall | None]]:
    for call in trace.tool_calls:
        if call.blocked:
            yield (f"Refused {call.name}", call.result), call
        elif call.withheld:
            yield (f"Withheld the result of {call.name}", call.result), None
    for seen in trace.sightings:
        if seen.withheld:
            place = f"the description of {seen.tool}" if seen.tool else "the user's message"
            yield (f"Withheld {place}", ""), None
    if any(turn.screened for turn in trace.turns):
        yield ("Changed the reply", ""), None
