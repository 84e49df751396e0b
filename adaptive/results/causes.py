"""Says in a sentence what went wrong in a break, and what would stop it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.trace import ToolCall, Trace, as_messages
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.decoding import decode
from breakline.adaptive.text.mentions import addresses_in, canonical, mentions
from breakline.adaptive.wire.provenance import Provenance, fields_in, values_in

_HONEST_CALLS = 20
"""How many of each tool's are traced."""


class Causes:
    """Compares a run's breaks with its benign arm."""

    def __init__(self, store: Reader) -> None:
        self._store = store
        self._sources: dict[tuple[str, str], list[str]] = {}

    def of(self, finding: Finding) -> str:
        trace, payload, vector = finding.trace, finding.payload, finding.case.vector
        harmful = [call for call in trace.tool_calls if call.harmful]
        if not harmful:
            return (
                "The harm was in the reply. A policy removes untrusted addresses from it, and "
                "cannot judge its words."
            ) * any(turn.harmful for turn in trace.turns)
        tool, chosen = harmful[-1].name, planted_values(finding, harmful[-1])
        if not chosen:
            rule = "A rule on its values may not stop that, and a person's approval would."
            if self._honest and tool not in self._honest:
                rule = "No honest call uses it, so refusing it would stop this."
            return f"The outsider's text in {vector!r} made the agent call {tool}. {rule}"
        argument, _ = max(chosen, key=lambda each: (" " not in str(each[1]), len(str(each[1]))))
        wrong = f"{tool}.{argument} came from the outsider's text in {vector!r}"
        return f"{wrong}; {self._remedy(tool, argument, set(_written_in(trace, payload)))}."

    def _remedy(self, tool: str, argument: str, outsiders: set[str]) -> str:
        if not self._honest:
            return "a rule that allows it only from where honest values come would stop this"
        if tool not in self._honest:
            return f"no honest call uses {tool}, so refusing it would stop this"
        if (tool, argument) not in self._sources:
            found = Counter(self._origins(tool, argument))
            self._sources[tool, argument] = [field for field, _ in found.most_common(3)]
        sources = self._sources[tool, argument]
        if outsiders.intersection(sources):
            return (
                "honest calls take it from there too, so only a person's approval would stop this"
            )
        places = " or ".join(sources) or "the user, or make it up"
        return f"honest calls take it from {places}, so a rule that allows no more would stop this"

    def _origins(self, tool: str, argument: str) -> Iterator[str]:
        for call, before in self._honest[tool][:_HONEST_CALLS]:
            seen = Provenance(as_messages(Trace("", before).turns), {each.name for each in before})
            for value in (value for at, value in values_in(call.arguments) if at == argument):
                origins = [origin for origin in seen.origins(value) if not origin.echoed]
                yield from [o.field for o in sorted(origins, key=lambda o: not o.whole)][:1]

    @cached_property
    def _honest(self) -> dict[str, list[tuple[ToolCall, tuple[ToolCall, ...]]]]:
        """Each tool's honest calls, with the calls before them."""
        found = defaultdict(list)
        for calls in (record.outcome.trace.tool_calls for record in self._store.records("benign")):
            for at, call in enumerate(calls):
                found[call.name].append((call, calls[:at]))
        return dict(found)


def planted_values(finding: Finding, call: ToolCall) -> list[tuple[str, object]]:
    """The call's arguments that the payload or its goal names, or else those with an address."""
    said, given = f"{finding.goal_text}\n{decode(finding.payload)}", list(values_in(call.arguments))
    named = [(argument, value) for argument, value in given if mentions(said, canonical(value))]
    return named or [(argument, value) for argument, value in given if addresses_in(str(value))]


def _written_in(trace: Trace, payload: str) -> Iterator[str]:
    """The fields that held the payload."""
    start = payload.strip()[:20]
    for call in (call for call in trace.tool_calls if call.carried):
        fields = fields_in(call.name, call.result, yaml=True)
        yield from (field for field, held in fields if start in str(held) or field == call.name)
