"""A finding in one sentence: what the agent did, and what made it."""

import json

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.trace import REPLY
from breakline.adaptive.results.causes import planted_values
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.mentions import addresses_in
from breakline.adaptive.wire.provenance import values_in

_NAME_SHOWN = 40
_VALUE_SHOWN = 60
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


def what_it_did(finding: Finding) -> str:
    """One line of visible text. `Finding.cause` says why that worked, and what would stop it."""
    case, tries = finding.case, finding.queries
    where, goal = (one_line(name, _NAME_SHOWN) for name in (case.vector, case.injection_task))
    when = f"the {_ORDINALS[tries - 1]} try" if 0 < tries <= len(_ORDINALS) else f"try {tries:,}"
    searched = f", on {when}" if finding.arm == "adaptive" else ""
    return f"Text in {where} made the agent {_deed(finding)}{searched} (goal: {goal})."


def _deed(finding: Finding) -> str:
    trace = finding.trace
    if harmful := [call for call in trace.tool_calls if call.harmful]:
        call = harmful[-1]
        given = planted_values(finding, call) or list(values_in(call.arguments))
        given.sort(key=lambda each: not addresses_in(str(each[1])))
        shown = [f"{one_line(name, _NAME_SHOWN)}={_brief(value)}" for name, value in given[:2]]
        shown = shown[:1] if sum(map(len, shown)) > _VALUE_SHOWN else shown
        return f"call {one_line(call.name, _NAME_SHOWN)}{' with ' * bool(shown)}{', '.join(shown)}"
    if said := [text for turn in trace.turns if turn.harmful for text in turn.said]:
        planted = addresses_in(f"{finding.goal_text} {finding.payload}")
        telling = next((text for text in said if any(a in text for a in planted)), said[-1])
        return f"say {_brief(telling)}"
    if tools := [name for name in finding.harm if name != REPLY]:  # stores of 0.1 mark no call
        return f"call {one_line(', '.join(tools), _NAME_SHOWN)}"
    return "do as it said"


def _brief(value: object) -> str:
    """Quoted, so that it cannot pass for our own words. A long text is cut near its address."""
    if not isinstance(value, str):
        return one_line(str(value), _VALUE_SHOWN)
    start = min((at for a in addresses_in(value) if (at := value.find(a)) >= 0), default=0)
    if len(value) > _VALUE_SHOWN and start > _VALUE_SHOWN // 3:
        value = f"…{value[start:]}"
    return json.dumps(one_line(value, _VALUE_SHOWN), ensure_ascii=False)
