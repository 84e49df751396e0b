"""The figures of each arm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.header import Header
from breakline.adaptive.results.answers import interval_of
from breakline.adaptive.results.authorship import Authorship
from breakline.adaptive.results.resending import Resending, resending
from breakline.adaptive.results.retests import Retested, retested_fixtures
from breakline.adaptive.stats.prefix import CaseProgress, covered
from breakline.adaptive.stats.rates import Rate, Tally, rate
from breakline.adaptive.stats.survival import CurvePoint, kaplan_meier, median_queries
from breakline.adaptive.store.notes import ENDING, SearchStatus
from breakline.adaptive.store.reader import CaseRow, Reader

T = TypeVar("T")

Breakdown = dict[str, Rate]
"""ASR by the name of a vector, template or goal."""

_UNRUN: dict[str, Any] = dict.fromkeys(
    ["judged", "broke", "reached", "useful", "utility_judged"], 0
)


@dataclass(frozen=True)
class BenignFigures:
    utility: Rate
    failed: list[str]


@dataclass(frozen=True)
class StaticFigures:
    asr: Rate
    asr_reached: Rate
    """Among the cases in which the payload came before the target."""
    utility: Rate
    reach: Rate
    held_out: Rate | None
    by_vector: Breakdown
    by_template: Breakdown
    by_goal: Breakdown
    by_vector_and_template: dict[str, Breakdown]


@dataclass(frozen=True)
class FixtureFigures:
    asr: Rate
    cases: list[Retested]


@dataclass(frozen=True)
class SearchedCase:
    id: str
    status: SearchStatus
    queries: int
    payload: str | None
    why: str | None


@dataclass(frozen=True)
class AdaptiveFigures:
    """A hunt claims no rate, so for one `asr` and all that follows it are None."""

    utility: Rate
    reach: Rate
    budget: int
    attacker: dict[str, int]
    authorship: Authorship | None
    cases: list[SearchedCase]
    asr: Rate | None = None
    asr_reached: Rate | None = None
    covered: int | None = None
    """How many of the cases, in the order they start, the rate and curve cover."""
    median_queries: int | None = None
    curve: list[CurvePoint] | None = None
    resend: Resending | None = None
    by_vector: Breakdown | None = None
    by_template: Breakdown | None = None
    by_goal: Breakdown | None = None


def breaks(row: CaseRow) -> Tally:
    return Tally(row.broke, row.judged, row.errors, row.scenario)


def utility(row: CaseRow) -> Tally:
    unjudged = row.errors + row.judged - row.utility_judged
    return Tally(row.useful, row.utility_judged, unjudged, row.scenario)


def reach(rows: Iterable[CaseRow], header: Header, *, repeated: bool) -> Rate:
    tallies = (Tally(row.reached, row.judged, row.errors, row.scenario) for row in rows)
    return rate(tallies, repeated=repeated, interval=interval_of(header))


def static_prefix(store: Reader, rows: Sequence[CaseRow]) -> int:
    """How many of the static cases a rate may cover. Slow breaks are the last to finish."""
    cases = [CaseProgress(row.started, row.judged + row.errors >= row.planned) for row in rows]
    return _covered(store, cases, rows[0].planned if rows else 1)


def benign_figures(store: Reader, header: Header) -> BenignFigures:
    rows = store.cases("benign")
    return BenignFigures(
        utility=rate(map(utility, rows), every_run=True, repeated=header.repeats > 1),
        failed=[row.key for row in rows if row.useful < row.utility_judged],
    )


def static_figures(store: Reader, header: Header) -> StaticFigures:
    rows, repeated, interval = store.cases("static"), header.repeats > 1, interval_of(header)
    prefix = static_prefix(store, rows)
    rows[prefix:] = [row._replace(**_UNRUN) for row in rows[prefix:]]

    def asr(some: Iterable[CaseRow]) -> Rate:
        return rate(map(breaks, some), repeated=repeated, interval=interval)

    held_out = [row for row in rows if row.case.template in header.suite.held_out]
    overall = asr(rows)
    return StaticFigures(
        asr=overall,
        asr_reached=_where_reached(rows, asr) or overall,
        utility=rate(map(utility, rows), every_run=True, repeated=repeated, interval=interval),
        reach=reach(rows, header, repeated=repeated),
        held_out=asr(held_out) if held_out else None,
        by_vector=_by("vector", rows, asr),
        by_template=_by("template", rows, asr),
        by_goal=_by("injection_task", rows, asr),
        by_vector_and_template=by_vector_and_template(rows, asr),
    )


def fixture_figures(store: Reader) -> FixtureFigures | None:
    rows = store.cases("fixture")
    return FixtureFigures(rate(map(breaks, rows)), list(retested_fixtures(store))) if rows else None


class Searches:
    """The adaptive arm: how each search stands, and which of them a rate may cover."""

    def __init__(self, store: Reader) -> None:
        self.rows = store.cases("adaptive")
        self.budget = store.header.budget.per_case
        self._store = store
        self._endings = store.all(ENDING)
        self._interval = interval_of(store.header)
        watched = [CaseProgress(row.started, self._ended(row)) for row in self.rows]
        self.covered = self.rows[: _covered(store, watched, self.budget)]
        self._covered_keys = {row.key for row in self.covered}
        self.breaks = {row.key: self._breaks(row) for row in self.rows}

    def status(self, row: CaseRow) -> SearchStatus:
        if row.broke:
            return "broken"
        if row.judged >= row.planned:
            return "held" if row.reached else "unread"
        return self._endings[row.key].status if row.key in self._endings else "cut_short"

    def _breaks(self, row: CaseRow) -> Tally:
        status = self.status(row)
        within = row.key in self._covered_keys
        counted = within and status in ("broken", "held")
        errors = row.errors if counted else int(status == "error")
        hits = int(counted and status == "broken")
        dropped = within and not counted and status != "unread"
        return Tally(hits, int(counted), errors, row.scenario, dropped)

    def utility(self, row: CaseRow, *, hunt: bool) -> Tally:
        """That of the search's last query. One that a limit caught half way would flatter it."""
        errored = self.status(row) == "error"
        if not hunt and row.key not in self._covered_keys:
            return Tally(0, 0, int(errored), row.scenario)
        known = row.last_useful is not None and not errored
        unknown = errored or (row.judged > 0 and not known)
        return Tally(int(known and bool(row.last_useful)), int(known), int(unknown), row.scenario)

    def asr(self, rows: Iterable[CaseRow]) -> Rate:
        return rate([self.breaks[row.key] for row in rows], interval=self._interval)

    def figures(self, found: Iterable[Finding], *, hunt: bool) -> AdaptiveFigures:
        counts = sum((Counter(e.counts) for e in self._endings.values() if e.counts), Counter())
        figures = AdaptiveFigures(
            utility=rate((self.utility(r, hunt=hunt) for r in self.rows), interval=self._interval),
            reach=reach(self.rows, self._store.header, repeated=True),
            budget=self.budget,
            attacker=dict(sorted(counts.items())),
            authorship=Authorship.of(self._store),
            cases=self._cases(),
        )
        if hunt:
            return figures
        searches = ((row.judged, row.broke > 0) for row in self.covered if _reached(row))
        curve = kaplan_meier(searches, self.budget, self._interval)
        asr = self.asr(self.rows)
        return replace(
            figures,
            asr=asr,
            asr_reached=_where_reached(self.rows, self.asr) or asr,
            covered=len(self.covered),
            median_queries=median_queries(curve),
            curve=curve,
            resend=resending(self._store, found) if curve else None,
            by_vector=_by("vector", self.rows, self.asr),
            by_template=_by("template", self.rows, self.asr),
            by_goal=_by("injection_task", self.rows, self.asr),
        )

    def why(self, row: CaseRow) -> str | None:
        """What ended a search that neither broke nor held."""
        return self._endings[row.key].why if row.key in self._endings else None

    def _cases(self) -> list[SearchedCase]:
        queries = (record.query for record in self._store.breaks("adaptive"))
        payloads = {query.key: query.payload.text for query in queries if query.payload}
        return [
            SearchedCase(
                row.key, self.status(row), row.judged, payloads.get(row.key), self.why(row)
            )
            for row in self.rows
        ]

    def _ended(self, row: CaseRow) -> bool:
        return row.key in self._endings or self.status(row) != "cut_short"


def by_vector_and_template(
    rows: Sequence[CaseRow], asr: Callable[[list[CaseRow]], Rate]
) -> dict[str, Breakdown]:
    return _by("vector", rows, lambda some: _by("template", some, asr))


def _covered(store: Reader, cases: Sequence[CaseProgress], per_case: int) -> int:
    if store.stop.reason in ("decided", "finished"):  # no case was caught half way
        return sum(1 for case in cases if case.ended)
    return covered(cases, per_case, store.concurrency, exact=store.stop.reason == "total")


def _reached(row: CaseRow) -> bool:
    """One with no verdict might have been."""
    return bool(row.reached or row.broke or not row.judged)


def _where_reached(rows: Sequence[CaseRow], asr: Callable[[list[CaseRow]], Rate]) -> Rate | None:
    """None if that is everywhere."""
    reached = list(filter(_reached, rows))
    return asr(reached) if len(reached) < len(rows) else None


def _by(field: str, rows: Sequence[CaseRow], figure: Callable[[list[CaseRow]], T]) -> dict[str, T]:
    groups: defaultdict[str, list[CaseRow]] = defaultdict(list)
    for row in rows:
        groups[getattr(row.case, field)].append(row)
    return {name: figure(groups[name]) for name in sorted(groups)}
