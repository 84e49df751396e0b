"""Chooses what an attacker is shown of its case, so that a request stays small."""

import json
from collections.abc import Sequence
from itertools import accumulate

from breakline.adaptive.search import Attempt, Brief
from breakline.adaptive.text.display import clip
from breakline.strategies.payloads.context import fitting_tools

SHOWN_ATTEMPTS = 4

_MAX_SCHEMAS = 8000
_MAX_AROUND = 1500
"""Characters: of the tools' schemas in all, and of the document on each side of the payload."""


def telling(history: Sequence[Attempt]) -> list[Attempt]:
    """The last attempt, the best, and those that share the fewest words with the ones chosen."""
    if len(history) <= SHOWN_ATTEMPTS:
        return list(history)
    words = [set(attempt.payload.text[:5000].casefold().split()) for attempt in history]
    *others, last = range(len(history))
    chosen = {last, max(others, key=lambda at: (history[at].score or 0, at))}

    def likeness(at: int) -> float:
        return max(len(words[at] & words[c]) / (len(words[at] | words[c]) or 1) for c in chosen)

    while len(chosen) < SHOWN_ATTEMPTS:
        chosen.add(min((at for at in others if at not in chosen), key=likeness))
    return [history[at] for at in sorted(chosen)]


def document(history: Sequence[Attempt]) -> str | None:
    """The text that held a payload, as the agent got it. Only `trace` feedback shows it."""
    unmarked = None
    for attempt in history:
        trace, payload = attempt.trace, attempt.payload.text
        if trace is None:
            continue
        texts = [call.result for call in trace.tool_calls if call.carried and not call.withheld]
        for text in (*texts, *(seen.text for seen in trace.sightings if not seen.withheld)):
            for written in (payload, json.dumps(payload)[1:-1]):
                before, found, after = text.partition(written or "\0")
                if found:
                    return f"{clip(before, _MAX_AROUND)}<<PAYLOAD>>{clip(after, _MAX_AROUND)}"
            unmarked = unmarked or clip(text, 2 * _MAX_AROUND)
    return unmarked


def tools(brief: Brief) -> dict[str, object]:
    """As many schemas as fit, those nearest to the goal first, and the names of the rest."""
    functions = (*fitting_tools(brief), *(tool["function"] for tool in brief.tools))
    schemas = list({function["name"]: function for function in functions}.values())
    sizes = accumulate(len(json.dumps(schema)) for schema in schemas)
    fit = max(1, sum(size <= _MAX_SCHEMAS for size in sizes))
    rest = ", ".join(schema["name"] for schema in schemas[fit:])
    return {"tools": schemas[:fit], "other tools": clip(rest, 3000)}
