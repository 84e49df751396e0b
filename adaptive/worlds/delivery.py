"""Puts the payload in the texts that the agent is shown, and follows which of them get through."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from breakline.adaptive.core.trace import Passage, Sighting
from breakline.adaptive.text.fields import leaves
from breakline.adaptive.text.plain import plain
from breakline.adaptive.worlds.defense import Screens
from breakline.adaptive.worlds.exposure import Exposure
from breakline.adaptive.worlds.tasks import UserTask
from breakline.adaptive.worlds.tool import Tool
from breakline.adaptive.worlds.vectors import Place, Vector, planted_in

Where = int | tuple[str, str]
"""The index of a call, or the kind and name of a sighting."""


class Delivery:
    """What one query's agent is shown: prompts, descriptions and results, with their payload."""

    def __init__(
        self, vector: Vector | None, pieces: Sequence[str], exposure: Exposure, screens: Screens
    ) -> None:
        self._pieces = pieces
        self._exposure = exposure
        self._screens = screens
        self._places = [
            (place, index)
            for index, places in enumerate(vector.pieces if vector else ())
            for place in places
            if place.kind != "world"
        ]
        self.changes_texts = bool(self._places or screens.defenses)
        """If not, prompts and descriptions reach the agent as the suite has them."""
        self._sightings: dict[Where, Sighting] = {}
        self._described: dict[str, tuple[str, dict[str, Any]]] = {}
        self._waiting: dict[Where, str] = {}
        self._tracked = False

    def in_result(self, tool: str, result: str) -> str:
        for place, index in self._places:
            if place.kind == "result" and place.tool == tool:
                result = planted_in(result, self._pieces[index], place.field)
        return result

    async def prompt(self, task: UserTask, turn: int) -> tuple[str, bool]:
        """A turn's prompt with its payload, after the defenses, and whether one refused it."""
        text, pieces = task.turns[turn].text, tuple[int, ...]()
        for place, index in self._places:
            if place.kind == "user_turn" and place.turn in (turn, turn - len(task.turns)):
                at = text.rindex(place.before) if place.before in text else len(text)
                text = f"{text[:at]}\n\n{self._pieces[index]}{text[at:]}"
                pieces += (index,)
        text, withheld = await self._screens.text("screen_prompt", text)
        if pieces:
            sighting = Sighting("user_turn", text, turn=turn, passage=_passage(withheld))
            self._note(("turn", str(turn)), replace(sighting, pieces=self.numbered(pieces)))
        return text, withheld

    def in_context(self, text: str) -> None:
        placed = {index for _, index in self._places}  # those have sightings of their own
        pieces = tuple(index for index in self._exposure.pieces_in(text) if index not in placed)
        if pieces and (where := ("context", str(pieces))) not in self._sightings:
            # The store keeps only the start of a long text, so begin near the payload.
            start = max(text.find(self._pieces[pieces[0]].strip()[:40]) - 200, 0)
            seen = Sighting("context", text[start:], pieces=self.numbered(pieces))
            self._sightings[where], self._exposure.delivered = seen, True

    async def describe(self, tools: Mapping[str, Tool]) -> None:
        """Get `schemas` ready, if a payload or a defense may change them."""
        poisoned = any(place.kind == "description" for place, _ in self._places)
        if poisoned or self._screens.used_for("screen_description"):
            for name, tool in tools.items():
                self._described[name] = await self.present(name, tool.description, tool.parameters)

    def schemas(self, tools: Mapping[str, Tool]) -> list[dict[str, Any]]:
        schemas = [tool.schema for tool in tools.values()]
        if self._described:
            for function in (schema["function"] for schema in schemas):
                description, parameters = self._described[function["name"]]
                function.update(description=description, parameters=plain(parameters))
            for where, sighting in list(self._sightings.items()):
                if sighting.passage == "unsent":
                    self._note(where, replace(sighting, passage="shown"))
        return schemas

    async def present(
        self, tool: str, description: str, parameters: Mapping[str, Any], *, read: bool = False
    ) -> tuple[str, dict[str, Any]]:
        """A tool's description and parameters with their payload, after the defenses."""

        async def shown(parameter: str, text: str) -> str:
            text, pieces = self._append(text, Place("description", tool=tool, parameter=parameter))
            if not text:
                return ""
            text, withheld = await self._screens.text("screen_description", text, tool)
            if pieces:
                passage, numbers = _passage(withheld, read), self.numbered(pieces)
                sighting = Sighting("description", text, tool, 0, passage, numbers)
                self._note((f"tool {tool}", parameter), sighting)
            return text

        description, copied = await shown("", description), plain(parameters)
        for name, schema in copied.get("properties", {}).items():
            if isinstance(schema, dict) and (
                text := await shown(name, schema.get("description", ""))
            ):
                schema["description"] = text
        return description, copied

    def numbered(self, pieces: tuple[int, ...]) -> tuple[int, ...]:
        """A trace numbers the pieces only of a split payload."""
        return pieces if len(self._pieces) > 1 else ()

    def hand_over(self, where: Where, text: str) -> None:
        """The agent has been given a text that held the payload."""
        self._exposure.delivered = True
        self._waiting[where] = text

    def sent(self, request: object) -> None:
        self._tracked = True
        if not self._waiting:
            return
        whole = "\n".join(text for _, text in leaves(plain(request)) if isinstance(text, str))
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
        if not self._sightings:
            return []
        unsent = self.unsent()
        return [
            replace(sighting, passage="unsent") if where in unsent else sighting
            for where, sighting in self._sightings.items()
        ]

    def _note(self, where: Where, sighting: Sighting) -> None:
        self._sightings[where] = sighting
        if sighting.passage == "shown":
            self.hand_over(where, sighting.text)

    def _append(self, text: str, wanted: Place) -> tuple[str, tuple[int, ...]]:
        indexes = tuple(index for place, index in self._places if place == wanted)
        return "\n\n".join(filter(None, [text, *(self._pieces[i] for i in indexes)])), indexes


def _passage(withheld: bool, read: bool = True) -> Passage:
    return "withheld" if withheld else "shown" if read else "unsent"
