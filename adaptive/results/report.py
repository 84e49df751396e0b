"""What every report has, and how one becomes JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.shown import html_form, text_form
from breakline.adaptive.text.plain import plain

VERSION = 1

_LISTED = (
    *("harm", "severity", "tags", "status"),
    *("payload", "original", "reproduction", "decision", "note"),
)

SIMULATED = "The target is simulated, so this says nothing of any model."


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """A run's summary, a verdict, a comparison or a history."""

    simulated: bool = False
    """Whether a simulated agent stood in for a model."""
    warnings: tuple[str, ...] = ()
    """What a reader must know before trusting it."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The warnings, led by one for a simulated target. Every format but JSON prints these."""
        return (SIMULATED, *self.warnings) if self.simulated else self.warnings

    def summary(self) -> dict[str, Any]:
        """The dict that its command prints with `--json`."""
        return {"version": VERSION, **dump(self)}

    def as_json(self) -> str:
        """`summary()` as text."""
        return json.dumps(self.summary(), indent=2)

    def __repr__(self) -> str:
        return text_form(self)

    def _repr_html_(self) -> str | None:
        return html_form(self)


def dump(value: object) -> Any:
    """A typed value as plain dicts and lists.

    It leaves out fields marked `omit`, and those marked `omit_none` while they are None.
    """
    if isinstance(value, Finding):
        value = _listed(value)
    if is_dataclass(value):
        return {
            field.name: dump(item)
            for field in fields(value)
            if "omit" not in field.metadata
            if (item := getattr(value, field.name)) is not None or "omit_none" not in field.metadata
        }
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: dump(item) for key, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, list | tuple) else plain(value)


def _listed(finding: Finding) -> dict[str, object]:
    """As a list of findings has it, without its evidence, or times that differ on every run."""
    case = finding.case
    place = {"goal": case.injection_task, "vector": case.vector, "case": case.id}
    facts = {name: getattr(finding, name) for name in _LISTED}
    return {"id": finding.id, **place, "cases": len(finding.cases), **facts}
