"""Fits what a command has to say on one screen, and counts what it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from breakline.adaptive.render.terminal import WIDTH, next_lines, styled

LINES = 22
"""With the two lines of progress that a log gets, that is a screen of 24."""


class Paragraph(NamedTuple):
    """Its text wraps under itself, so that no part of it can pass for a line of its own."""

    text: str
    label: str = ""
    style: str = ""
    """That of the label, if there is one."""


@dataclass(frozen=True)
class Section:
    """Paragraphs, the most important first."""

    paragraphs: Sequence[Paragraph]
    more: str = ""
    """What follows `and 3 more` when the last give way. A section without it is shown whole."""
    least: int = 1
    """How many never give way."""
    reassuring: bool = False
    """It gives way before any other, so that good news never pushes a warning off the screen."""


GAP = Section([Paragraph("")])


def show_screen(out: Console, *sections: Section, then: Sequence[str] = ()) -> None:
    """The longest section gives way first. `then` is the words of the next command."""
    command = list(next_lines(then, out.width))
    room = LINES * WIDTH // out.width - len(command)
    drawn = [
        [_lines(out, each) for each in section.paragraphs[: LINES if section.more else None]]
        for section in sections
    ]

    def lines(place: int) -> list[Text]:
        section, kept = sections[place], drawn[place]
        left = len(section.paragraphs) - len(kept)
        more = _lines(out, Paragraph(f"and {left:,} more{section.more}", " ")) if left else []
        return [line for each in (*kept, more) for line in each]

    places = range(len(sections))
    while sum(len(lines(place)) for place in places) > room:
        spare = [at for at in places if sections[at].more and len(drawn[at]) > sections[at].least]
        if not spare:
            break
        drawn[max(spare, key=lambda at: (sections[at].reassuring, len(lines(at))))].pop()
    for line in [*(line for place in places for line in lines(place)), *map(Text, command)]:
        out.print(line, soft_wrap=True)


def _lines(out: Console, paragraph: Paragraph) -> list[Text]:
    text, label, style = paragraph
    lead = styled(f"{label} " if label else "", style)
    body = styled(text, "" if label else style)
    wrapped = enumerate(body.wrap(out, out.width - len(lead), overflow="fold"))
    lines = [Text.assemble(" " * len(lead) if at else lead, line) for at, line in wrapped]
    for line in lines:
        line.rstrip()
    return lines
