"""The file that `breakline record` writes: JSON Lines, one for each model call."""

from dataclasses import dataclass
from typing import Any

from breakline.adaptive.wire.transcript import WireFormat

VERSION_KEY = "breakline_recording"
VERSION = 1
"""On every line, so that recordings can be joined with `cat`."""


@dataclass(frozen=True)
class Exchange:
    """One model call. It holds no header and no address, where credentials travel."""

    format: WireFormat
    model: str
    request: dict[str, Any]
    status: int
    response: Any
    """A stream is put together as the answer that would have come without streaming."""

    def line(self) -> dict[str, Any]:
        return {VERSION_KEY: VERSION, **vars(self)}
