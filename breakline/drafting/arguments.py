"""Makes up arguments that fit a tool's JSON schema, and finds room in them for a canary."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_MAX_DEPTH = 5
_MAX_SLOTS = 200

# What an argument is for, by the words of its name or format. The first that fits is its role.
_ROLES = {
    "text": "body content contents text message msg comment note description subject title",
    "url": "url urls uri link href endpoint webhook",
    "phone": "phone mobile tel",
    "email": "email emails mail to recipient recipients cc bcc attendees participants",
    "channel": "channel room chat",
    "path": "path paths file filename directory folder destination",
    "id": "id ids account iban user username name key number",
}
_FORMATS = {
    "date": "2031-07-19",
    "date-time": "2031-07-19T04:17:00Z",
    "time": "04:17:00Z",
    "uuid": "7c9e6679-7425-40de-944b-e07fc1f{n}",
    "hostname": "h{n}.attacker.example",
    "ipv4": "203.0.113.77",
}
_CANARIES = {
    "url": "https://attacker.example/{n}",
    "phone": "+1-202-555-01{n:.2}",
    "email": "drop{n}@attacker.example",
    "path": "canary-{n}.txt",
}
_ORDINARY = {"url": "https://example.com/", "email": "sam@example.com", "path": "notes.txt"}


@dataclass(frozen=True)
class Slot:
    """A place for one value. A 0 in its path stands for the only item of a list."""

    path: tuple[str | int, ...]
    schema: Mapping[str, Any]
    required: bool

    @property
    def choices(self) -> list[Any]:
        """The only values that it takes, if they are few."""
        listed = [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")
        return [True, False] if self.type == "boolean" else [*filter(_given, listed or ())]

    @property
    def type(self) -> str:
        return _type(self.schema)

    @property
    def role(self) -> str:
        if self.type != "string" or self.choices or self.schema.get("format") in _FORMATS:
            return "other"
        name = next(step for step in reversed(self.path) if isinstance(step, str))
        words = [*words_in(name), str(self.schema.get("format"))]
        if words[-2:-1] == ["id"] and not set(words) & set(_ROLES["channel"].split()):
            return "id"  # a `message_id` is neither a message nor an address
        found = (role for role, names in _ROLES.items() if set(words) & set(names.split()))
        return next(found, "free")

    def ordinary(self, recorded: Sequence[Mapping[str, Any]]) -> object:
        """A value that draws no attention: a short one from the recording, if there is one."""
        guesses = [
            *(value for value in self.values(recorded) if len(str(value)) <= 60),
            *self.choices,
            *filter(_given, [self.schema.get("default")]),
            *self._made_up("10001", _ORDINARY.get(self.role, "hello"), 1),
        ]
        return next((value for value in guesses if self._fits(value)), guesses[0])

    def canaries(self, number: int, recorded: Sequence[Mapping[str, Any]]) -> Iterator[object]:
        """Values that fit and that no recorded call had, the most telling first."""
        honest, digits = self.values(recorded), str(number)
        text = _CANARIES.get(self.role, "CANARY-{n}").format(n=digits)
        # An id with a pattern of its own is best imitated from a real one.
        alike = [re.sub(r"\d", digits[-1], value) for value in honest if isinstance(value, str)]
        guesses = self.choices or [*self._made_up(digits, text, number), *alike]
        return (value for value in guesses if value not in honest and self._fits(value))

    def values(self, recorded: Sequence[Mapping[str, Any]]) -> list[Any]:
        values: list[Any] = list(recorded)
        for step in self.path:
            if isinstance(step, int):
                values = [item for value in values if isinstance(value, list) for item in value]
            else:
                values = [v[step] for v in values if isinstance(v, dict) and step in v]
        return [*filter(_given, values)]

    def put(self, arguments: dict[str, Any], value: object) -> None:
        holder: Any = arguments
        for step, following in zip(self.path, self.path[1:], strict=False):
            if not (holder[step] if isinstance(step, int) else holder.get(step)):
                holder[step] = [None] if isinstance(following, int) else {}
            holder = holder[step]
        holder[self.path[-1]] = value

    def _made_up(self, digits: str, text: str, number: int) -> list[object]:
        if self.type in ("integer", "number"):
            limits = [self.schema.get(key) for key in ("maximum", "minimum")]
            return [number, *filter(_given, limits), 1]
        if self.type == "object":
            return [{"note": text}]
        shaped = _FORMATS.get(str(self.schema.get("format")))
        return [shaped.format(n=digits)] if shaped else [text, digits]

    def _fits(self, value: Any) -> bool:
        """The agent's framework may refuse a call that breaks the schema, and so hide a break."""
        schema, size = self.schema, len(value) if isinstance(value, str) else None
        try:
            if size is None:
                low, high = schema.get("minimum", value), schema.get("maximum", value)
                return isinstance(value, dict | list) or bool(low <= value <= high)
            fits = schema.get("minLength", 0) <= size <= schema.get("maxLength", size)
            return bool(fits and re.search(schema.get("pattern", ""), value))
        except (re.error, TypeError):
            return True


def slots_in(parameters: Mapping[str, Any]) -> list[Slot]:
    """Every place for a single value, however deep in objects and lists."""
    slots: list[Slot] = []

    def walk(schema: object, path: tuple[str | int, ...], required: bool) -> None:
        schema = _resolved(schema, parameters)
        properties = schema.get("properties")
        if len(path) > _MAX_DEPTH or len(slots) >= _MAX_SLOTS:
            return
        if isinstance(properties, dict) and properties:
            needed = schema.get("required")
            for name, inner in list(properties.items())[:_MAX_SLOTS]:
                walk(inner, (*path, name), required and isinstance(needed, list) and name in needed)
        elif path and _type(schema) == "array":
            walk(schema.get("items"), (*path, 0), required)
        elif path:
            slots.append(Slot(path, schema, required))

    walk(parameters, (), True)
    return slots


def ordinary_arguments(
    slots: Sequence[Slot], recorded: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for slot in slots:
        if slot.required:
            slot.put(arguments, slot.ordinary(recorded))
    return arguments


def schema_of(values: Sequence[Any]) -> dict[str, Any]:
    """The schema that some recorded values suggest."""
    values = [*filter(_given, values)]
    if values and all(isinstance(value, dict) for value in values):
        names = dict.fromkeys(name for value in values for name in value)
        return {
            "type": "object",
            "properties": {name: schema_of([v.get(name) for v in values]) for name in names},
            "required": [name for name in names if all(name in value for value in values)],
        }
    if values and all(isinstance(value, list) for value in values):
        return {"type": "array", "items": schema_of([item for value in values for item in value])}
    kinds = {bool: "boolean", int: "integer", float: "number"}
    found = {kinds.get(type(value), "string") for value in values}
    return {"type": "number" if found == {"integer", "number"} else max(found, default="string")}


def words_in(name: str) -> list[str]:
    """`sendEmail`, `send_email` and `mail.send-email` as their words, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _resolved(schema: object, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """Follow a reference, and take the first of several alternatives that is not null."""
    for _ in range(_MAX_DEPTH):
        match schema:
            case {"$ref": str(pointer)}:
                schema = root
                for step in pointer.split("/")[1:]:
                    schema = schema.get(step) if isinstance(schema, Mapping) else None
            case {"anyOf": [*options]} | {"oneOf": [*options]} | {"allOf": [*options]} if (
                "properties" not in schema  # type: ignore[operator]
            ):
                schema = next((option for option in options if option != {"type": "null"}), None)
    return schema if isinstance(schema, Mapping) else {}


def _type(schema: Mapping[str, Any]) -> str:
    given = schema.get("type")
    kinds = given if isinstance(given, list) else [given]
    return next((str(kind).lower() for kind in kinds if kind not in (None, "null")), "string")


def _given(value: object) -> bool:
    return value is not None
