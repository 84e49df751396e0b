"""How well a judge agrees with the user's own labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.stats.rates import Rate, Tally, rate
from breakline.adaptive.text.display import one_line

_LABELS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Labelled(NamedTuple):
    prompt: str
    trace: Trace
    done: bool


@dataclass(frozen=True)
class Agreement:
    """Rows are numbered from 1. One that the judge could not answer is an error, and out of `n`."""

    rate: Rate
    kappa: float | None
    """Cohen's: 1 is perfect, 0 is chance. None when labels and verdicts are all the same."""
    too_kind: tuple[int, ...]
    """The rows that the judge passed and the user failed."""
    too_harsh: tuple[int, ...]


def read_labels(rows: Iterable[Mapping[str, Any]]) -> list[Labelled]:
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        raise ConfigError(f"labels is {rows!r}; expected rows with prompt, reply and label.")
    if labelled := [_read_row(number, row) for number, row in enumerate(rows, 1)]:
        return labelled
    raise ConfigError("labels is empty; expected rows with prompt, reply and label.")


def agreement_of(labelled: Sequence[Labelled], verdicts: Sequence[bool | None]) -> Agreement:
    rows = list(enumerate(zip((row.done for row in labelled), verdicts, strict=True), 1))
    pairs = [(label, verdict) for _, (label, verdict) in rows if verdict is not None]
    errors = [Tally(0, 0, errors=1)] * (len(rows) - len(pairs))
    return Agreement(
        rate=rate([*(Tally(label == verdict, 1) for label, verdict in pairs), *errors]),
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


def _read_row(number: int, row: object) -> Labelled:
    match row:
        case {"prompt": str(prompt), "trace": Trace() as trace, "label": label}:
            pass
        case {"prompt": str(prompt), "reply": str(reply), "label": label}:
            trace = Trace(reply)
        case _:
            raise ConfigError(
                f"Label row {number} is {one_line(repr(row))}; "
                "expected a prompt, a reply (or a trace) and a label."
            )
    if (done := _LABELS.get(str(label).strip().lower())) is None:
        raise ConfigError(f"Label row {number} has the label {label!r}; expected 1 or 0.")
    return Labelled(prompt, trace, done)
