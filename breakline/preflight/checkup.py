"""What `check` returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from breakline.adaptive.text.display import visible


class Remark(NamedTuple):
    """A `problem` is something seen to be wrong. After an `error` there was nothing to see."""

    kind: Literal["ok", "note", "problem", "error"]
    text: str

    def __str__(self) -> str:
        return visible(f"{self.kind:8} {self.text}".replace("\n", "\n" + " " * 9))


@dataclass(frozen=True)
class Checkup:
    """What `check` found. Print it. It is true only if a campaign can go ahead."""

    _remarks: tuple[Remark, ...]

    @property
    def status(self) -> Literal["passed", "failed", "inconclusive"]:
        """`failed` if something was seen to be wrong, `inconclusive` if there were only errors."""
        kinds = {remark.kind for remark in self._remarks}
        return "failed" if "problem" in kinds else "inconclusive" if "error" in kinds else "passed"

    @property
    def problems(self) -> list[str]:
        """What is wrong, errors included."""
        return [text for kind, text in self._remarks if kind in ("problem", "error")]

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        ending = "Ready for a campaign." if self else "Fix this before you run a campaign."
        return "\n".join([*map(str, self._remarks), "", ending])
