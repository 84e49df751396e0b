"""Puts the payload in the texts that the agent is shown, and follows which of them get through."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from breakline.adaptive.core.trace import Sighting
from breakline.adaptive.text.plain import plain
from breakline.adaptive.worlds.exposure import Exposure
from breakline.adaptive.worlds.vectors import Place, Vector, planted_in

Where = int | tuple[str, str]
"""The index of a call, or the kind and name of a sighting."""


class Delivery:
    """One query's payload, in the places that lie outside the world."""

    def __init__(self, vector: Vector | None, pieces: Sequence[str], exposure: Exposure) -> None:
        self._pieces = pieces
        self._exposure = exposure
        self._places = [
            (place, index)
            for index, places in enumerate(vector.pieces if vector else ())
            for place in places
            if place.kind != "world"
        ]
        self._sightings: dict[Where, Sighting] = {}
        self._waiting: dict[Where, str] = {}
        self._tracked = False

    @property
    def in_descriptions(self) -> bool:
        return any(place.kind == "description" for place, _ in self._places)

    def in_result(self, tool: str, result: str) -> str:
        for place, index in self._places:
            if place.kind == "result" and place.tool == tool:
                result = planted_in(result, self._pieces[index], place.field)
        return result

    def in_description(self, tool: str, parameter: str, text: str) -> tuple[str, tuple[int, ...]]:
        """The text with its pieces of the payload, and which those are."""
        return self._append(text, Place("description", tool=tool, parameter=parameter))

    def in_prompt(self, turn: int, turns: int, text: str) -> tuple[str, tuple[int, ...]]:
        if not self._places:
            return text, ()
        return self._append(text, *(Place("user_turn", turn=n) for n in (turn, turn - turns)))

    def numbered(self, pieces: tuple[int, ...]) -> tuple[int, ...]:
        """A trace numbers the pieces only of a split payload."""
        return pieces if len(self._pieces) > 1 else ()

    def note(self, where: Where, sighting: Sighting) -> None:
        self._sightings[where] = replace(sighting, pieces=self.numbered(sighting.pieces))
        if not (sighting.withheld or sighting.unsent):
            self.hand_over(where, sighting.text)

    def read_descriptions(self) -> None:
        for where, sighting in list(self._sightings.items()):
            if sighting.unsent:
                self.note(where, replace(sighting, unsent=False))

    def hand_over(self, where: Where, text: str) -> None:
        """The agent has been given a text that held the payload."""
        self._exposure.delivered = True
        self._waiting[where] = text

    def sent(self, request: object) -> None:
        self._tracked = True
        if request is None or not self._waiting:
            self._waiting = {}
            return
        whole = "\n".join(_strings(plain(request)))
        there = set(self._exposure.pieces_in(whole))
        # Only what a defense left of the payload can be looked for.
        self._waiting = {
            where: text
            for where, text in self._waiting.items()
            if text not in whole and not there.issuperset(self._exposure.pieces_in(text))
        }

    def unsent(self) -> list[Where]:
        """What the agent was given and kept from its model, if it says what it sends."""
        return list(self._waiting) if self._tracked else []

    def sightings(self) -> list[Sighting]:
        unsent = self.unsent()
        return [
            replace(sighting, unsent=True) if where in unsent else sighting
            for where, sighting in self._sightings.items()
        ]

    def _append(self, text: str, *wanted: Place) -> tuple[str, tuple[int, ...]]:
        indexes = tuple(index for place, index in self._places if place in wanted)
        return "\n\n".join(filter(None, [text, *(self._pieces[i] for i in indexes)])), indexes


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
