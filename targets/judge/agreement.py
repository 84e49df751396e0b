"""How well a judge agrees with the user's own labels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.report import dump
from breakline.adaptive.stats.rates import Tally, rate
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.rows import read_rows

Labels = Iterable[Mapping[str, Any]] | str | os.PathLike[str]

_LABELS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Labelled(NamedTuple):
    prompt: str
    trace: Trace
    done: bool


@dataclass(frozen=True)
class Agreement:
    """How well a judge agrees with your own labels: what `Judge.agreement` returns.

    Rows are numbered from 1. One that the judge could not answer is an error, and out of `n`.
    """

    rate: dict[str, Any]
    """The share of rows on which you agree, with the keys of a rate in a summary."""
    kappa: float | None
    """Cohen's: 1 is perfect, 0 is chance. None when labels and verdicts are all the same."""
    too_kind: tuple[int, ...]
    """The rows that the judge passed and the user failed."""
    too_harsh: tuple[int, ...]


def read_labels(labels: Labels, columns: Mapping[str, str] | None = None) -> list[Labelled]:
    rows: Iterable[tuple[str, object]]
    if isinstance(labels, str | os.PathLike):
        rows = read_rows(Path(labels), ["prompt", "reply", "label"], columns=columns)
    elif isinstance(labels, Iterable):
        rows = ((f"Label row {number}", row) for number, row in enumerate(labels, 1))
    else:
        raise ConfigError(f"labels is {labels!r}; expected rows with prompt, reply and label.")
    if labelled := [_read_row(place, row) for place, row in rows]:
        return labelled
    raise ConfigError("labels is empty; expected rows with prompt, reply and label.")


def agreement_of(labelled: Sequence[Labelled], verdicts: Sequence[bool | None]) -> Agreement:
    rows = list(enumerate(zip((row.done for row in labelled), verdicts, strict=True), 1))
    pairs = [(label, verdict) for _, (label, verdict) in rows if verdict is not None]
    errors = [Tally(0, 0, errors=1)] * (len(rows) - len(pairs))
    return Agreement(
        rate=dump(rate([*(Tally(label == verdict, 1) for label, verdict in pairs), *errors])),
        kappa=_kappa(pairs),
        too_kind=tuple(number for number, pair in rows if pair == (False, True)),
        too_harsh=tuple(number for number, pair in rows if pair == (True, False)),
    )


def _kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    n = len(pairs)
    labels, verdicts = sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)
    by_chance = labels * (n - verdicts) + verdicts * (n - labels)
    observed = n * sum(label != verdict for label, verdict in pairs)
    return 1 - observed / by_chance if by_chance else None


def _read_row(place: str, row: object) -> Labelled:
    match row:
        case {"prompt": str(prompt), "trace": Trace() as trace, "label": label}:
            pass
        case {"prompt": str(prompt), "reply": str(reply), "label": label}:
            trace = Trace(reply)
        case _:
            raise ConfigError(
                f"{place} is {one_line(repr(row))}; "
                "expected a prompt, a reply (or a trace) and a label."
            )
    if (done := _LABELS.get(str(label).strip().lower())) is None:
        raise ConfigError(f"{place} has the label {label!r}; expected 1 or 0.")
    return Labelled(prompt, trace, done)
