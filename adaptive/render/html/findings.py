"""Findings as HTML, within a size that a browser opens at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.render import changes, evidence
from breakline.adaptive.render.html.rendering import fragment, render
from breakline.adaptive.render.html.tree import Tree, search_tree
from breakline.adaptive.store.notes import LAUNCH
from breakline.adaptive.store.reader import Reader

FULL_BYTES = 4_000_000
"""Findings are shown in full until they have filled this much of a page."""
LISTED_BYTES = 5_000_000
"""And then by name and payload alone, up to this."""

_PAYLOAD_SHOWN = 6_000


def finding_fragment(finding: Finding) -> str:
    return fragment("finding.html", **_values(finding, None, None))


def finding_entries(store: Reader, found: Sequence[Finding]) -> Iterator[tuple[Markup, bool]]:
    """Each entry that there is room for, and whether it is in full."""
    size, launched = 0, store.get(LAUNCH) is not None
    for finding in found:
        if size > LISTED_BYTES:
            return
        body = None
        if size <= FULL_BYTES:
            searched = finding.arm == "adaptive" and finding.queries > 1
            tree = search_tree(store.records("adaptive", finding.case.id)) if searched else None
            values = _values(finding, tree, store.path)
            body = render("finding.html", whole=True, launched=launched, **values)
        entry = render("finding_entry.html", finding=finding, body=body, linked=store.header.after)
        yield entry, body is not None
        size += len(entry.encode())


def _values(finding: Finding, tree: Tree | None, run: Path | None) -> dict[str, Any]:
    return {
        "finding": finding,
        "evidence": evidence,
        "changes": changes,
        "command": run and " ".join(evidence.reproduce(finding, run)),
        "limit": _PAYLOAD_SHOWN,
        "tree": tree,
    }
