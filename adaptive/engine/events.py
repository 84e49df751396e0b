"""What a running campaign tells whoever is watching."""

from dataclasses import dataclass

from breakline.adaptive.store.records import Arm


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
