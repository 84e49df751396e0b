"""What is said of a finding, wherever it is shown."""

from breakline.adaptive.core.trace import ToolCall
from breakline.adaptive.render.wording import count
from breakline.adaptive.results.findings import Finding
from breakline.adaptive.text.decoding import reveal
from breakline.adaptive.text.display import clip, one_line

_CALL_MARKS = {
    "carried": "carried the payload",
    "withheld": "withheld by a defense",
    "blocked": "blocked",
    "failed": "failed",
    "unasked": "unasked",
}


def facts(finding: Finding) -> dict[str, str]:
    again = finding.reproduction
    searched = f"by search, at query {finding.queries:,}"
    shrunk = f"from {len(finding.original):,} to {count(len(finding.payload), 'character')}"
    known = {
        "Goal": finding.case.injection_task,
        "Vector": finding.case.vector,
        "Harm": ", ".join(finding.harm),
        "Case": finding.case.id,
        "Found": searched if finding.arm == "adaptive" else f"in the {finding.arm} arm",
        "Seen in": count(len(finding.cases), "case"),
        "Reproduced": f"{again.k} of {count(again.n, 'run')}" if again else "",
        "Shrunk": shrunk if finding.payload != finding.original else "",
        "Target": "simulated, so this says nothing of any model" if finding.simulated else "",
        "Decision": finding.decision or "",
        "Note": finding.note,
    }
    return {name: one_line(fact, 400) for name, fact in known.items() if fact}


def decoded(payload: str, limit: int) -> str | None:
    """The payload with its encodings undone, if it has any."""
    shown = clip(payload, limit)
    plain = reveal(shown)
    return None if plain == shown else plain


def call_marks(call: ToolCall) -> list[str]:
    return [mark for flag, mark in _CALL_MARKS.items() if getattr(call, flag)]
