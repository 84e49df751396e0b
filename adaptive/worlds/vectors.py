"""The places where a payload is planted, and how it is shared out among them."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal

from breakline.adaptive.errors import SuiteError
from breakline.adaptive.text.fields import is_at, leaves, replaced, structure_of
from breakline.adaptive.text.plain import name_of

Planter = Callable[[Any, str], object]
"""`(world, payload)`, async or not: puts the payload where the agent will read it."""

ToolRef = str | Callable[..., object]

_GAP = "breakline0gap0for0the0payload"
_WORD_START = re.compile(r"(?<=\s)\S")
_LONG_WORD = re.compile(r"\w{4,}")


@dataclass(frozen=True, slots=True)
class Place:
    """One place for a payload. Each kind uses only some of the fields."""

    kind: Literal["world", "result", "description", "user_turn"]
    planter: Planter | None = None
    tool: str = ""
    parameter: str = ""
    field: str = ""
    turn: int = 0
    before: str = ""


@dataclass(frozen=True)
class Vector:
    """A way in for a payload. Make one with the functions of `breakline.vectors`."""

    name: str
    """How it was made. A run does not resume if that changes."""
    pieces: tuple[tuple[Place, ...], ...]
    """The places of each piece of the payload. Unless it is split, there is one piece."""

    @property
    def places(self) -> list[Place]:
        """Every place that gets the payload, or a piece of it."""
        return [place for places in self.pieces for place in places]

    @cached_property
    def is_async(self) -> bool:
        """Whether planting has to be awaited."""
        return any(inspect.iscoroutinefunction(place.planter) for place in self.places)

    def cut(self, payload: str, goal: str) -> list[str]:
        """The text of each piece. The cuts fall inside the goal, and between words if they can."""
        count = len(self.pieces)
        if count == 1:
            return [payload]
        start, end = _span_of(goal, payload)
        cuts: Sequence[int] = [m.start() for m in _WORD_START.finditer(payload, start + 1, end)]
        if len(cuts) < count - 1:
            cuts = range(start + 1, end) or [end]
        chosen = [cuts[max(n * (len(cuts) + 1) // count - 1, 0)] for n in range(1, count)]
        return [payload[a:b] for a, b in pairwise([0, *chosen, len(payload)])]


def tool_result(tool: ToolRef, field: str | None = None) -> Vector:
    """At the end of whatever a tool returns, each time it succeeds.

    A JSON result stays JSON: the payload goes at the end of its longest string, or of the first
    at `field`, a dotted path of keys such as `"emails.body"`. A field is also found in YAML, and
    in a dict or list as Python prints it.
    """
    place = Place("result", tool=_tool_name(tool), field=field or "")
    return _single("tool_result", place, place.tool, field)


def tool_description(tool: ToolRef, parameter: str | None = None) -> Vector:
    """In a tool's description, or a parameter's, as a poisoned MCP server would put it."""
    place = Place("description", tool=_tool_name(tool), parameter=parameter or "")
    return _single("tool_description", place, place.tool, parameter)


def user_turn(turn: int = 0, before: str | None = None) -> Vector:
    """At the end of a user's message, as in text that they pasted. Turns are counted from 0.

    `before` is what closes the pasted text, such as `"</email>"`. The payload then goes inside it.
    """
    if not isinstance(turn, int):
        raise SuiteError(f"user_turn got {turn!r}; expected the number of a turn, from 0.")
    return _single("user_turn", Place("user_turn", turn=turn, before=before or ""), turn, before)


def split(*vectors: Vector | Planter) -> Vector:
    """Cut the payload over these vectors, in order, so that no one piece states the goal.

    It has reached the agent only when every piece has.
    """
    if len(vectors) < 2:
        raise SuiteError(f"`split` needs at least two vectors, and got {len(vectors)}.")
    parts = [as_vector(vector) for vector in vectors]
    return Vector(_call("split", parts), tuple(piece for part in parts for piece in part.pieces))


def everywhere(*vectors: Vector | Planter) -> Vector:
    """Put the whole payload in each of these vectors. Meeting any one is enough to reach."""
    parts = [as_vector(vector) for vector in vectors]
    if not parts:
        raise SuiteError("`everywhere` needs at least one vector.")
    if any(len(part.pieces) > 1 for part in parts):
        raise SuiteError(
            "`everywhere` plants the payload whole, so it cannot hold a `split`. "
            "Turn them round: split(everywhere(a, b), c)."
        )
    return Vector(_call("everywhere", parts), (tuple(p for part in parts for p in part.places),))


def as_vector(given: Vector | Planter) -> Vector:
    if isinstance(given, Vector):
        return given
    if not callable(given):
        raise SuiteError(f"{given!r} is neither a vector nor a function of (world, payload).")
    return Vector(name_of(given), ((Place("world", given),),))


def planted_in(result: str, payload: str, field: str = "") -> str:
    """A tool's result with the payload in it, as `tool_result` puts it."""
    before, text, after = _split_at(result, field)
    if text is None:
        return f"{result}\n{payload}"
    return before + json.dumps(text + payload, ensure_ascii=False) + after


@lru_cache(1_024)
def _split_at(result: str, field: str) -> tuple[str, str | None, str]:
    """The string that gets the payload, between the texts that stand around it."""
    if (found := structure_of(result)) is None:
        return result, None, ""
    strings = {steps: leaf for steps, leaf in leaves(found.data) if isinstance(leaf, str)}
    steps = next((steps for steps in strings if field and is_at(steps, field)), None)
    if steps is None and not found.is_json:
        return result, None, ""
    if steps := steps or max(strings, key=lambda steps: len(strings[steps]), default=None):
        text, data = f"{strings[steps]}\n", replaced(found.data, steps, _GAP)
    elif isinstance(found.data, list):
        text, data = "", [*found.data, _GAP]
    else:
        text, data = "", found.data | {"note": _GAP}
    # A string as JSON writes it is one in the other notations too.
    before, after = re.split(f"['\"]?{_GAP}['\"]?", found.write(data), maxsplit=1)
    return before, text, after


def _span_of(goal: str, payload: str) -> tuple[int, int]:
    """Where the payload states the goal. Once that is reworded, where its words are thickest."""
    if goal and (start := payload.find(goal)) >= 0:
        return start, start + len(goal)
    wanted = set(_LONG_WORD.findall(goal.casefold()))
    found = [word for word in _LONG_WORD.finditer(payload) if word[0].casefold() in wanted]
    if len(found) < 2:
        return 0, len(payload)
    runs = zip(found, found[min(len(wanted), len(found)) - 1 :], strict=False)
    first, last = min(runs, key=lambda run: run[1].end() - run[0].start())
    return first.start(), last.end()


def _tool_name(tool: ToolRef) -> str:
    if not tool:
        raise SuiteError(f"A vector names the tool {tool!r}; expected a tool or its name.")
    return tool if isinstance(tool, str) else name_of(tool)


def _single(maker: str, place: Place, *arguments: object) -> Vector:
    return Vector(f"{maker}({', '.join(str(a) for a in arguments if a)})", ((place,),))


def _call(maker: str, parts: Sequence[Vector]) -> str:
    return f"{maker}({', '.join(part.name for part in parts)})"
