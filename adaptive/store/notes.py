"""The small documents that a run keeps beside its queries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import TypeAdapter

from breakline.adaptive.core.finding import Retest, finding_to_json
from breakline.adaptive.core.header import Fingerprint, Header, Stored
from breakline.adaptive.errors import StopReason
from breakline.adaptive.models.model import ToolRequest
from breakline.adaptive.text.plain import plain

T = TypeVar("T")

SearchStatus = Literal["broken", "held", "unread", "cut_short", "error"]


@dataclass(frozen=True)
class Note(Generic[T]):
    """A kind of note. One with a `key` is the only one of its kind."""

    kind: str
    holds: type[T]
    key: str = ""
    as_json: Callable[[T], object] = plain

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.holds)


class Stop(Stored):
    reason: StopReason
    detail: str | None = None


class Launch(Stored):
    """How the command line started a run, so that it can resume it."""

    directory: str
    settings: dict[str, Any]


class Ending(Stored):
    """How a search ended."""

    status: SearchStatus
    why: str | None = None
    counts: dict[str, int] = {}
    """What its strategy tallied, such as an attacker's refusals."""
    plainer: list[str] = []
    """The payload that broke the target, with some of its mutators left out."""
    lesson: str | None = None
    """What its attacker made of the target."""


class Reply(Stored):
    """What an attacker model answered, or why it did not."""

    text: str = ""
    tool_requests: tuple[ToolRequest, ...] = ()
    finish: Any = "stop"
    error: str | None = None


class Shrunk(Stored):
    """The keys under which the store holds the runs of the payload that shrinking kept."""

    chosen: str | None = None
    """None if that is the original."""
    measured: str | None = None
    allowance: int = 0
    total: int | None = None
    """The queries that it was allowed, and the run's `total` at the time."""


class Review(Stored):
    decision: Literal["accepted", "rejected"]
    note: str = ""


HEADER = Note("run", Header, "header")
FINGERPRINT = Note("run", Fingerprint, "fingerprint")
STOP = Note("run", Stop, "stop")
LAUNCH = Note("run", Launch, "launch")
SOURCE = Note("run", dict[str, str], "code")
CONCURRENCY = Note("run", int, "concurrency")
SECONDS = Note("run", float, "seconds")

FIXTURE = Note[Retest](
    "fixture", Retest, as_json=lambda each: vars(each) | {"finding": finding_to_json(each.finding)}
)
"""By name."""
ENDING = Note("ending", Ending)
"""By case."""
REPLY = Note("attacker", Reply)
"""By case and the number of the call."""
SHRUNK = Note("shrunk", Shrunk)
REVIEW = Note("review", Review)
"""These two are by finding."""
