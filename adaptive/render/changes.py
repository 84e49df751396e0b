"""What a break changed in the world, with the harm apart from the user's own work."""

import re
from collections.abc import Iterable, Set

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.trace import REPLY, Change, ToolCall
from breakline.adaptive.text.display import Excerpt, clip, excerpts, one_line
from breakline.adaptive.wire.provenance import values_in
from breakline.adaptive.worlds.exposure import names_in

NO_CHANGES = "The harm is in the trace. No change to the world matches it."
OTHERS = "Other changes, which match the user's own task"

_WORD = re.compile(r"\\[nrt]|(\w+)")  # a change may be JSON, with its escapes


def split(finding: Finding) -> tuple[list[Change], list[Change]]:
    """The harm's changes, and the others.

    A run sees the world only before and after, so this goes by what the calls were given. A
    change stays with the harm unless an honest call fits it better than any other call.
    """
    calls, changes = [call for call in finding.trace.tool_calls if call.ran], finding.changes
    if not any(call.harmful for call in calls) and finding.harm != (REPLY,):
        return list(changes), []  # stores of 0.1 mark no call
    honest = [_given(call) for call in calls if not (call.harmful or call.unasked)]
    suspect = [_given(call) for call in calls if call.harmful or call.unasked]

    def is_own(change: Change) -> bool:
        text = f"{change.path} {change.before or ''} {change.after or ''}".casefold()
        if any(name in text for name in names_in(finding.goal_text)):
            return False
        return not suspect or _fit(honest, words := _words(text)) > _fit(suspect, words)

    own = list(filter(is_own, changes))
    if suspect and len(own) == len(changes):  # a call that only read a thing names it as well
        own = [change for change in own if change.kind == "added"]
    return [change for change in changes if change not in own], own


def sides(change: Change) -> list[tuple[str, Excerpt]]:
    """What was there and what is, each under its sign, and cut to the part that differs."""
    if change.before is not None and change.after is not None:
        if change.before == change.after:  # a store of 0.1 kept only the ends of a long text
            return [("~", Excerpt("changed in a part that the run did not keep", "", ""))]
        return list(zip("-+", excerpts(change.before, change.after), strict=True))
    whole = (("-", change.before), ("+", change.after))
    return [(sign, Excerpt(t.replace("\r\n", "\n"), "", "")) for sign, t in whole if t is not None]


def diff_lines(finding: Finding) -> list[str]:
    """As plain text, the harm first."""
    harm, others = (
        [
            f"{sign} {one_line(change.path)}: {one_line(before + clip(differs, 300) + after, 500)}"
            for change in some
            for sign, (before, differs, after) in sides(change)
        ]
        for some in split(finding)
    )
    return (harm or [NO_CHANGES]) + ([f"{OTHERS}:", *others] if others else [])


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - {""}


def _given(call: ToolCall) -> set[str]:
    return _words(" ".join(str(value) for _, value in values_in(call.arguments)))


def _fit(calls: Iterable[Set[str]], words: Set[str]) -> float:
    """The largest share of one call's words that are among these."""
    return max((len(given & words) / len(given) for given in calls if given), default=0.0)
