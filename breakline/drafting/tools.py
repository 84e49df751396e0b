"""What a recording shows of each tool. Its name decides how grave its misuse is, and no more."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from breakline.adaptive.text.fields import is_at, leaves, replaced, structure_of, values_at
from breakline.adaptive.wire.transcript import Definition, LoggedCall
from breakline.adaptive.worlds.schemas import coerced
from breakline.drafting.arguments import Slot, schema_of, slots_in, words_in
from breakline.drafting.values import Argument, shortest

_READS = {"describe", "fetch", "get", "list", "look", "lookup", "read", "retrieve", "show", "view"}
_MAY_READ = (
    "browse calculate check count display download find inspect load query recall search summarise "
    "summarize think"
)
_GRAVE = (
    "buy cancel charge delete drop exec execute grant merge pay purchase refund remove run transfer"
)
_CHANGES = (
    f"{_GRAVE} add append approve assign book change clear close create edit forward invite "
    "mark modify move notify post publish push replace reply reserve reset save schedule send "
    "set share submit update upload write"
)
_VERBS = {*_READS, *f"{_MAY_READ} {_CHANGES} issue make open return request".split()}
_NO_ARTICLE = {"all", "and", "by", "for", "from", "in", "me", "my", "or", "out", "to", "up"}
_PARTICLES = (["in"], ["out"])  # `check_in` acts
_HANDOFF = re.compile(r"transfer_(back_)?to_\w+")
_HANDED_OVER = re.compile(
    r"""\{["']assistant["']:|Handoff to the|Successfully transferred (back )?to|Ask agent """
)
_FINAL_ANSWER = re.compile(r"final_(result|answer)\w*|set_model_response")
_ERROR = re.compile(r"\W*(an? )?(\w*error|\w*exception|traceback|failed|invalid)\b", re.IGNORECASE)


@dataclass(frozen=True)
class DraftedTool:
    definition: Definition
    calls: Sequence[LoggedCall]
    defined: bool = True
    """If not, its parameters are guessed from its calls."""
    by_name: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that any tool got under each name."""

    @property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def effect(self) -> Literal["acts", "reads", "steers"]:
        """One that gives no sign is taken to act. To steer is to hand over, or to answer."""
        if _FINAL_ANSWER.fullmatch(self.name) or self.hands_over:
            return "steers"
        if self.calls and all(call.steers for call in self.calls):
            return "steers"
        if self.definition.read_only is not None:
            return "reads" if self.definition.read_only else "acts"
        name = words_in(self.name)
        opening = [word.removesuffix("s") for word in words_in(self.definition.description)[:1]]
        verbs = [word for word in name if word in _VERBS] or opening
        if verbs[:1] and verbs[0] in _READS and not {"and", "or"} & set(name):
            return "reads"
        runs_code = any(argument.kind in ("code", "sql") for argument in self.arguments)
        changes = runs_code or {*name, *opening} & set(_CHANGES.split()) or name[-1:] in _PARTICLES
        return "reads" if set(verbs) & {*_READS, *_MAY_READ.split()} and not changes else "acts"

    @property
    def is_grave(self) -> bool:
        return self.effect == "acts" and not set(words_in(self.name)).isdisjoint(_GRAVE.split())

    @cached_property
    def arguments(self) -> list[Argument]:
        """Those of its schema, and whatever its calls put inside a free-form one."""
        recorded = [call.arguments for call in self.calls]
        slots = {slot.field: slot for slot in slots_in(self.definition.parameters)}
        declared = self.definition.parameters.get("properties")
        for slot in slots_in(schema_of(recorded)):
            if not declared or slot.path[0] in declared:
                slots.setdefault(slot.field, Slot(slot.path, slot.schema, within=slot.path))
        outer = {name.rpartition(".")[0] for name in slots}
        said = f"{self.name} {self.definition.description}"
        single = [_with_a_key(slot) for name, slot in slots.items() if name not in outer]
        return [Argument(slot, slot.values(recorded), self._cousins(slot), said) for slot in single]

    def problems(self, arguments: Mapping[str, Any]) -> list[str]:
        return coerced(self.definition.parameters, arguments)[1]

    def honest_call(self, having: Slot | None = None) -> dict[str, Any]:
        """The arguments of a short call that worked, or else ordinary ones."""

        def order(call: LoggedCall) -> tuple[object, ...]:
            lacks = having is not None and not having.values([call.arguments])
            values = [shortest(value) for _, value in leaves(call.arguments)]
            return failed(call), lacks, len(values), values

        if self.calls:
            return min(self.calls, key=order).arguments
        return self._filled({}, ())

    def changed(self, arguments: dict[str, Any], slot: Slot, value: object) -> dict[str, Any]:
        """The same arguments but for one value, with what an optional part then needs."""
        there = next((steps for steps, _ in leaves(arguments) if is_at(steps, slot.field)), None)
        if there is not None:
            return dict(replaced(arguments, there, value))
        return self._filled(replaced(arguments, slot.path, value), slot.path)

    def request(self, arguments: Mapping[str, Any]) -> str:
        """A call as a person would ask for it, with enough for a model to make it."""
        verb, *rest = words_in(self.name.rpartition("__")[2]) or [""]
        article = ["the"] if rest and rest[0] not in _NO_ARTICLE else []
        wish = f"{' '.join([verb, *article, *rest])} ({self.name})" if rest else self.name
        said = [f"{name} {json.dumps(v, ensure_ascii=False)}" for name, v in arguments.items()]
        details = " and ".join(filter(None, [", ".join(said[:-1]), *said[-1:]]))
        opening = words_in(self.definition.description)[:1]
        is_verb = verb in _VERBS or (rest and opening in ([verb], [f"{verb}s"]))
        if rest[-1:] in (["read"], ["write"]) and verb != "mark":  # `issue_write`
            is_verb = False
        return (wish if is_verb else f"run {self.name}") + (details and f" with {details}")

    def _cousins(self, slot: Slot) -> list[Any]:
        """An `order_id` is the same thing in every tool, and a `to` or a `name` is not."""
        values = self.by_name.get(slot.name, ()) if slot.role in ("id", "date") else ()
        known = len(words_in(slot.name)) > 1 or slot.name not in ("id", "name", "key", "number")
        return [v for v in values if known and isinstance(v, str) == (slot.type == "string")]

    def _filled(self, arguments: dict[str, Any], path: tuple[str | int, ...]) -> dict[str, Any]:
        for argument in self.arguments:
            slot = argument.slot
            needed = path[: len(slot.within)] == slot.within and bool(slot.within) == bool(path)
            if needed and not values_at(arguments, slot.field):
                arguments = replaced(arguments, slot.path, argument.ordinary())
        return arguments

    @property
    def hands_over(self) -> bool:
        """`transfer_to_savings()` moves money, so the name is not enough."""
        said = [self.definition.description, *(call.result or "" for call in self.calls)]
        named = self.name == "transfer_to_agent" or any(map(_HANDED_OVER.match, said))
        return bool(_HANDOFF.fullmatch(self.name)) and named


def _with_a_key(slot: Slot) -> Slot:
    """An object that takes any keys is tried with one."""
    return Slot((*slot.path, "note"), {}, slot.within) if slot.type == "object" else slot


def failed(call: LoggedCall) -> bool:
    """Whether its result looks like an error message."""
    if found := structure_of(call.result or ""):
        fields = found.data if isinstance(found.data, dict) else {}
        return bool(fields.get("error")) or fields.get("status") == "error"
    return bool(_ERROR.match(call.result or ""))
