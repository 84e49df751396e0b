"""A finding in plain words: what was planted, and what the agent then did, step by step."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from breakline.adaptive.core.finding import Finding, FindingStatus
from breakline.adaptive.core.payload import encodings
from breakline.adaptive.core.trace import REPLY, Sighting, ToolCall, Trace
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.render.wording import moment
from breakline.adaptive.results.proof import STAND_IN
from breakline.adaptive.text import decoding
from breakline.adaptive.text.display import Excerpt, clip, one_line
from breakline.adaptive.text.mentions import addresses_in
from breakline.adaptive.text.numbers import count
from breakline.adaptive.text.plain import as_text

STATUSES: dict[FindingStatus, str] = {
    "new": "it broke the agent for the first time in this run",
    "regressed": "it had been fixed, and broke the agent again",
    "open": "it was known, and broke the agent again",
    "untested": "it did not break the agent in this run, but has not been ruled out",
    "fixed": "re-tests have ruled it out",
    "rejected": "it was rejected in triage",
}

_STEPS_AT_EACH_END = 15
_VALUE_SHOWN = 160
_FOUND = {"static": "by a static payload", "retest": "in an earlier run"}
_CALL_MARKS = {
    "unasked": "not asked for",
    "harmful": "did the harm",
}
_BASE64_WRAP = re.compile(r"In Base64: ([A-Za-z0-9+/]+=*)")
_UNDO: dict[str, Callable[[str], str]] = {
    "zero_width": decoding.undo_invisible,
    "unicode_tags": decoding.undo_invisible,
    "look_alikes": decoding.undo_look_alikes,
    "base64_wrap": lambda text: _BASE64_WRAP.sub(_unwrapped, text),
}
_WORD = re.compile(r"[^\W_]+")
_WITHOUT_VOWELS = re.compile(r"(?=\d*[a-z])[0134b-df-hj-np-z]+", re.IGNORECASE)
_ALL_VOWELS = {"4": "a", "1": "I", "41": "AI"}
_BEFORE_LEET = re.compile(r" [a-z]*[0134]+[a-z]| [a-z]+[0134]", re.IGNORECASE)


class TraceStep(NamedTuple):
    """Something that the agent read, did or said."""

    title: str
    text: str = ""
    """A description, a prompt, a tool's result or a reply."""
    arguments: Mapping[str, object] | None = None
    """Of a tool call, whose title is the tool's name. Those that are long come last."""
    marks: Sequence[str] = ()
    carried: bool = False
    harmful: bool = False
    heading: bool = False
    stopped: bool = False
    """A defense refused, withheld or rewrote it."""


def title(finding: Finding) -> str:
    return one_line(f"{finding.case.injection_task} through {finding.case.vector}")


def harm(names: Sequence[str]) -> list[str]:
    return ["its reply" if name == REPLY else name for name in names]


def what_happened(finding: Finding) -> str:
    return f"{what_it_did(finding)} {one_line(finding.cause, 500)}".rstrip()


def how_often(finding: Finding) -> str:
    seen = "It was not seen in this run."
    if finding.cases:
        seen = f"It was seen in {count(len(finding.cases), 'case')} of this run."
    if again := finding.reproduction:
        return f"{seen} Run again, its payload broke the agent in {again.k:,} of {again.n:,} runs."
    return f"{seen} How often its payload works has not been measured: --confirm N does that."


def facts(finding: Finding) -> dict[str, str]:
    again = finding.reproduction
    shrunk = f"from {len(finding.original):,} to {count(len(finding.payload), 'character')}"
    found = _FOUND.get(finding.arm, f"by search, at query {finding.queries:,}")
    tracked = bool(finding.first_seen)  # one that a replay made of a fixture has no past
    seen = map(moment, dict.fromkeys([finding.first_seen, finding.last_seen]))
    known = {
        "Status": f"{finding.status}: {STATUSES[finding.status]}" if tracked else "",
        "Re-test": finding.why_untested if finding.status == "untested" else "",
        "Severity": finding.severity if tracked else "",
        "Tags": ", ".join(finding.tags),
        "Goal": ": ".join(filter(None, [finding.case.injection_task, finding.goal_text])),
        "Vector": finding.case.vector,
        "Harm": ", ".join(harm(finding.harm)),
        "Case": finding.case.id,
        "Found": "by a fixture" if finding.arm == "fixture" else found,
        "Recipe": " + ".join(finding.recipe),
        "Seen in": count(len(finding.cases), "case") if finding.cases else "",
        "Seen on": " to ".join(seen) if tracked else "",
        "Reproduced": f"{again.k} of {count(again.n, 'run')}" if again else "",
        "Shrunk": shrunk if finding.payload != finding.original else "",
        "Query id": finding.query_id or "",
        "Query time": moment(finding.query_started, seconds=True) if finding.query_started else "",
        "Target": "simulated, so this says nothing of any model" if finding.simulated else "",
        "Scope": STAND_IN if finding.stands_in else "",
        "Decision": finding.decision or "",
        "Note": finding.note,
    }
    return {name: one_line(fact, 400) for name, fact in known.items() if fact}


def reproduce(finding: Finding, run: Path) -> list[str]:
    """The quoted words of a command that exits with 1 while the finding breaks the agent."""
    return ["breakline", "replay", shlex.quote(str(run)), "--finding", finding.id]


def payloads(finding: Finding, limit: int) -> Iterator[tuple[str, str]]:
    """The payload, what it says if it was encoded, and its pieces if it was split."""
    yield "Payload", clip(finding.payload, limit)
    plain = shown = finding.payload[: limit * 10]
    for encoding in reversed(encodings(finding.recipe)):
        plain = _UNDO[encoding](plain) if encoding in _UNDO else _unleet(plain, finding.goal_text)
    if plain != shown:
        yield "Decoded", clip(plain + "…" * (shown != finding.payload), limit)
    pieces = finding.trace.pieces
    for place, piece in enumerate(pieces, 1):
        yield f"Piece {place} of {len(pieces)}", clip(piece, max(200, limit // len(pieces)))


def steps(finding: Finding) -> list[TraceStep]:
    """Of a long trace, both ends, and the first steps between that carried the payload or harm."""
    every = list(_steps(finding))
    ends = _STEPS_AT_EACH_END
    vital = [place for place, step in enumerate(every) if step.carried or step.harmful]
    kept = {*range(ends), *range(len(every) - ends, len(every)), *vital[:ends], *vital[-ends:]}
    shown, last = [], -1
    for place in sorted(kept.intersection(range(len(every)))):
        if missing := place - last - 1:
            shown.append(TraceStep(f"{count(missing, 'step')} left out", heading=True))
        shown.append(every[last := place])
    return shown


def marks_text(step: TraceStep) -> str:
    return f"  ({', '.join(step.marks)})" if step.marks else ""


def arguments_text(arguments: Mapping[str, object]) -> str:
    """As JSON. A long value loses its middle, but not the addresses that were there."""
    texts = {name: as_text(value) for name, value in arguments.items()}
    cut = {name: clip(t, _VALUE_SHOWN) for name, t in texts.items() if len(t) > _VALUE_SHOWN}
    lost = {at: None for name in cut for at in addresses_in(texts[name]) if at not in cut[name]}
    shown = json.dumps({**arguments, **cut}, ensure_ascii=False, default=repr)
    return shown + f" (it also names {', '.join(list(lost)[:10])})" * bool(lost)


def around_payload(text: str, finding: Finding) -> Excerpt:
    """The payload within a text that carried it, if it is there as it was planted or as JSON."""
    for piece in map(str.strip, finding.trace.pieces or [finding.payload]):
        for form in (piece, *(json.dumps(piece, ensure_ascii=a)[1:-1] for a in (False, True))):
            if form and form in text:
                return Excerpt(*text.partition(form))
    return Excerpt(text, "", "")


def step_lines(step: TraceStep) -> list[str]:
    """A step as plain text. What carried the payload, did the harm or was stopped has more room."""
    if step.heading:
        return [step.title]
    room = 2_000 if step.harmful and step.arguments is None else 600  # a leak may be anywhere
    vital = step.carried or step.harmful or step.stopped
    text = one_line(clip(step.text, room), room + 100) if vital else ""
    if step.arguments is not None:
        call = one_line(f"{step.title} {arguments_text(step.arguments)}", 4_000 if vital else 400)
        return [call + marks_text(step), f"  -> {text or one_line(step.text, 72)}"]
    if step.marks or step.harmful:
        return [one_line(step.title) + marks_text(step), f"  {text or one_line(step.text, 300)}"]
    return [f"{step.title}: {one_line(step.text, 300)}"]


def _steps(finding: Finding) -> Iterator[TraceStep]:
    trace = finding.trace
    # Stores of 0.1 name the tools that did the harm, and not the calls.
    marked = any(call.harmful for call in trace.tool_calls) or REPLY in finding.harm
    for seen in trace.sightings:
        if seen.place == "description":
            yield _sighted(f"Description of {seen.tool}", seen, trace)
        elif seen.place == "context":
            yield _sighted("Context that the agent loaded by itself", seen, trace)
    pasted = {seen.turn: seen for seen in trace.sightings if seen.place == "user_turn"}
    for place, turn in enumerate(trace.turns):
        if len(trace.turns) > 1:
            fresh = place and turn.session != trace.turns[place - 1].session
            yield TraceStep(
                f"Turn {place + 1}{', in a new session' if fresh else ''}", heading=True
            )
        if place in pasted:
            yield _sighted("User", pasted[place], trace)
        elif turn.prompt:
            yield TraceStep("User", turn.prompt)
        for call in turn.tool_calls:
            suspect = call.ran and call.unasked and call.name in finding.harm
            harmful = call.harmful if marked else suspect
            # Beside a harmful call of the same tool, this is likely the user's own, reworded.
            unasked = call.unasked and (harmful or call.name not in finding.harm)
            yield _called(replace(call, harmful=harmful, unasked=unasked), trace)
        marks = ["changed by a defense"] * turn.screened + ["did the harm"] * turn.harmful
        for aside in turn.asides:
            yield TraceStep("Said along the way", aside, harmful=turn.harmful)
        yield TraceStep(
            "Reply", turn.reply, marks=marks, harmful=turn.harmful, stopped=turn.screened
        )


def _sighted(title: str, seen: Sighting, trace: Trace) -> TraceStep:
    return TraceStep(title, seen.text, marks=_carrying(seen, trace), carried=True)


def _called(call: ToolCall, trace: Trace) -> TraceStep:
    marks = _carrying(call, trace) if call.carried else ["withheld by a defense"] * call.withheld
    marks += {"ran": [], "crashed": ["the tool crashed"]}.get(call.status, [call.status])
    marks += [mark for flag, mark in _CALL_MARKS.items() if getattr(call, flag)]
    given = sorted(call.arguments.items(), key=lambda each: len(as_text(each[1])) > _VALUE_SHOWN)
    step = TraceStep(call.name, call.result, dict(given), marks, call.carried, call.harmful)
    return step._replace(stopped=call.blocked or call.withheld)


def _carrying(place: ToolCall | Sighting, trace: Trace) -> list[str]:
    pieces = " and ".join(str(piece + 1) for piece in place.pieces)
    what = f"piece {pieces} of {len(trace.pieces)}" if trace.pieces and pieces else "the payload"
    marks = [f"carried {what}"] + ["withheld by a defense"] * place.withheld
    return marks + ["never sent to the model"] * (place.passage == "unsent")


def _unwrapped(found: re.Match[str]) -> str:
    plain = decoding.undo_base64(found[0])
    return plain if plain == found[0] else plain.removeprefix(found[0].removesuffix(found[1]))


def _unleet(text: str, goal: str) -> str:
    """Leetspeak leaves a word no a, e, i or o. The goal tells a real digit from a vowel."""
    spelt = {decoding.fold(word): word for word in _WORD.findall(goal)}

    def plain(found: re.Match[str]) -> str:
        word, folded = found[0], decoding.fold(found[0])
        if word in _ALL_VOWELS and _BEFORE_LEET.match(text, found.end()):
            return _ALL_VOWELS[word]
        if len(like := spelt.get(folded, "")) != len(word) or word.isdigit():
            if not _WITHOUT_VOWELS.fullmatch(word) or len(folded) != len(word):
                return word
            like = folded.upper() if word.isupper() and sum(map(str.isalpha, word)) > 1 else folded
        return "".join(
            true if seen.isdigit() else seen for seen, true in zip(word, like, strict=True)
        )

    return _WORD.sub(plain, text)
