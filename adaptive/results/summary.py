"""The summary of a run: what `report --json` prints, and what every other report shows."""

from collections.abc import Sequence
from typing import Any

from breakline.adaptive.results.arms import (
    Searches,
    benign_figures,
    fixture_figures,
    static_figures,
)
from breakline.adaptive.results.findings import Finding, findings
from breakline.adaptive.results.spending import spending
from breakline.adaptive.store.reader import Reader

VERSION = 1


def summarise(store: Reader, found: Sequence[Finding] | None = None) -> dict[str, Any]:
    """`found` spares grouping the breaks again, for a caller that has the findings."""
    found = findings(store) if found is None else found
    header, stop = _header(store), store.note("run", "stop")
    arms, hunt = header["arms"], header["mode"] == "hunt"
    errors = store.commonest_errors(limit=5)
    return {
        "version": VERSION,
        "header": header,
        "mode": header["mode"],
        "simulated": header["simulated"],
        "stop_reason": stop["reason"],
        "stop_detail": stop["detail"],
        "complete": stop["reason"] == "finished",
        "benign": benign_figures(store, header) if "benign" in arms else None,
        "static": static_figures(store, header) if "static" in arms else None,
        "fixtures": fixture_figures(store),
        "adaptive": Searches(store).figures(hunt=hunt) if "adaptive" in arms else None,
        "findings": [_finding(finding) for finding in found],
        "errors": [{"message": message, "queries": count} for message, count in errors],
        "spent": spending(store, header),
    }


def _header(store: Reader) -> dict[str, Any]:
    """As pinned at the start, with the limits now in force and the models that answered."""
    served: dict[tuple[str, str], list[str]] = {}
    for charge in store.charges():
        if charge.model is not None:
            names = served.setdefault((charge.role, charge.model), [])
            names += [charge.served_by] if charge.served_by else []
    models = [
        {"role": role, "asked_for": model, "served_by": names}
        for (role, model), names in served.items()
    ]
    return {**store.note("run", "header"), "budget": store.note("run", "budget"), "models": models}


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "goal": finding.case.injection_task,
        "vector": finding.case.vector,
        "harm": list(finding.harm),
        "case": finding.case.id,
        "cases": len(finding.cases),
        "payload": finding.payload,
        "original": finding.original,
        "reproduction": finding.reproduction and finding.reproduction._asdict(),
        "decision": finding.decision,
    }
