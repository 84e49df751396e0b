"""Records what a person makes of each finding."""

from collections.abc import Iterable, Sequence

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.store.notes import REVIEW, Review
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.keys import Redactor

Chosen = Finding | str | Iterable[Finding | str]
"""One finding or several, each also by its id or by a start of it that no other shares."""


def triage(
    result: Run, *, accept: Chosen = (), reject: Chosen = (), note: str = ""
) -> list[Finding]:
    """Accept or reject findings of a run, and return all of them as they now stand.

    A later decision replaces an earlier one. If any id is unknown, nothing is recorded.
    """
    if not isinstance(note, str):
        raise ConfigError(f"note is {note!r}; expected text.")
    store = store_of(result)
    with store.reading() as reader:
        found = tracked(reader)
    ids = [finding.id for finding in found]
    accepted, rejected = _ids(accept, ids), _ids(reject, ids)
    if both := accepted & rejected:
        raise ConfigError(f"Finding {min(both)} is both accepted and rejected. Choose one.")
    if not accepted and not rejected:
        return found
    with store.writing(Redactor()) as writer, writer.transaction():
        for id in accepted | rejected:
            review = Review(decision="accepted" if id in accepted else "rejected", note=note)
            writer.put(REVIEW, review, id)
        return tracked(writer)


def finding_named(store: Reader, start: str) -> Finding:
    """One finding, of this run or an earlier one, by its id or a start of it."""
    found = {finding.id: finding for finding in tracked(store)}
    return found[_whole_id(start, list(found))]


def _ids(chosen: Chosen, known: Sequence[str]) -> set[str]:
    each = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else chosen
    return {_whole_id(one.id if isinstance(one, Finding) else one, known) for one in each}


def _whole_id(start: object, known: Sequence[str]) -> str:
    matches = [id for id in known if isinstance(start, str) and start and id.startswith(start)]
    if not matches:
        raise ConfigError(f"The run has no finding {start!r}. {suggest(start, known)}")
    if len(matches) > 1:
        raise ConfigError(f"{start!r} could be any of: {', '.join(matches)}. Give more of the id.")
    return matches[0]
