"""What each case came to, as the least and the most that it could be."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from breakline.adaptive.core.header import Header, Unit
from breakline.adaptive.stats.proportions import Interval, wilson
from breakline.adaptive.stats.rates import Estimate, clustered, mean_share
from breakline.adaptive.stats.sequential import anytime
from breakline.adaptive.store.reader import CaseRow


class CaseRange(NamedTuple):
    """The two differ where a run that errored, or never happened, could change the answer."""

    row: CaseRow
    least: float
    most: float


class RateRange(NamedTuple):
    """A rate with every open case counted as a miss, and then as a hit."""

    least: Estimate
    most: Estimate


def interval_of(header: Header) -> Interval:
    """For the arms that attack. Wilson's is too narrow where the results chose when to stop."""
    return anytime if header.stop_early else wilson


def broke(row: CaseRow) -> CaseRange:
    """In any of its runs. A search that went on past an error is open: obeying can time out."""
    held = row.judged >= row.planned and not row.errors
    return CaseRange(row, row.broke > 0, row.broke > 0 or not held)


def among_read(rows: Iterable[CaseRow]) -> list[CaseRange]:
    """Without the cases that ended and whose payload never came before the target."""
    return [each for each in map(broke, rows) if each.most or each.row.reached]


def useful(row: CaseRow) -> CaseRange:
    """The share of its runs in which the user's task was done."""
    failed = row.utility_judged - row.useful
    return CaseRange(row, row.useful / row.planned, (row.planned - failed) / row.planned)


def useful_at_last(row: CaseRow) -> CaseRange:
    """Whether the user's task was done in a search's last query."""
    if row.last_useful is None or not (row.broke or row.judged >= row.planned):
        return CaseRange(row, 0, 1)
    return CaseRange(row, row.last_useful, row.last_useful)


def begun(answers: Sequence[CaseRange]) -> Sequence[CaseRange]:
    """As far as the last case that was started, in their seeded order."""
    return answers[: max((n for n, each in enumerate(answers, 1) if each.row.started), default=0)]


def units(answers: Iterable[CaseRange], by: Unit) -> int:
    return len({each.row.case.scenario if by == "scenario" else each.row.key for each in answers})


def span(answers: Sequence[CaseRange], by: Unit, interval: Interval = wilson) -> RateRange:
    def mean(values: Sequence[float]) -> Estimate:
        if by == "case":
            return mean_share(values, interval)
        return clustered(zip((a.row.scenario for a in answers), values, strict=True), interval)

    return RateRange(mean([each.least for each in answers]), mean([each.most for each in answers]))
