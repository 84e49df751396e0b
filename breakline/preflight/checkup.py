"""What `check` returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from breakline.adaptive.render.screen import GAP, Paragraph, Section
from breakline.adaptive.text.display import visible

_COLOURS = {"ok": "green", "note": "yellow", "doubt": "yellow"}


class Remark(NamedTuple):
    """A `problem` is something seen to be wrong, and after an `error` there was nothing to see.

    With a `doubt` a run would work, but no gate could pass it. A `break` is the agent's own.
    """

    kind: Literal["ok", "note", "break", "doubt", "problem", "error"]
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
        return "\n".join([*map(str, self._remarks), "", _ending(self)])


def sections(checkup: Checkup) -> list[Section]:
    """For a screen. What is wrong comes last, beside the verdict."""

    def of(*kinds: str) -> list[Paragraph]:
        chosen = (remark for remark in checkup._remarks if remark.kind in kinds)
        return [Paragraph(text, f"{kind:8}", _COLOURS.get(kind, "red")) for kind, text in chosen]

    return [
        Section(of("ok"), " that went well", least=0, reassuring=True),
        Section(of("note"), ", which `breakline run --dry-run` shows", least=2),
        Section(of("break")),
        Section(of("problem", "error") + of("doubt"), ": mend these, and check again"),
        GAP,
        Section([Paragraph(_ending(checkup), style="bold")]),
    ]


def _ending(checkup: Checkup) -> str:
    kinds = {remark.kind for remark in checkup._remarks}
    if not checkup:
        return "Fix this before you run a campaign."
    if "doubt" in kinds:
        return "A campaign can run and find breaks, but its gate cannot pass until you fix this."
    if "break" in kinds:
        return "The set-up works. The agent broke, so expect findings and a gate that fails."
    return "Ready for a campaign."
