"""The figures of each arm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from breakline.adaptive.stats.prefix import Watched, covered
from breakline.adaptive.stats.rates import Rate, Tally, rate
from breakline.adaptive.stats.survival import kaplan_meier, median_queries
from breakline.adaptive.store.reader import CaseRow, Reader

_BREAKDOWNS = {"by_vector": "vector", "by_template": "template", "by_goal": "injection_task"}


def breaks(row: CaseRow) -> Tally:
    return Tally(row.broke, row.judged, row.errors)


def utility(row: CaseRow) -> Tally:
    return Tally(row.useful, row.utility_judged, row.errors + row.judged - row.utility_judged)


def benign_figures(store: Reader, header: Mapping[str, Any]) -> dict[str, Any]:
    rows = store.cases("benign")
    return {
        "utility": rate(map(utility, rows), every_run=True, repeated=header["repeats"] > 1),
        "failed": [row.key for row in rows if row.useful < row.utility_judged],
    }


def static_figures(store: Reader, header: Mapping[str, Any]) -> dict[str, Any]:
    rows, repeated = store.cases("static"), header["repeats"] > 1

    def asr(some: Iterable[CaseRow]) -> Rate:
        return rate(map(breaks, some), repeated=repeated)

    held_out = [row for row in rows if row.case.template in header["suite"]["held_out"]]
    cells: defaultdict[str, list[CaseRow]] = defaultdict(list)
    for row in rows:
        cells[row.case.vector].append(row)
    return {
        "asr": asr(rows),
        "utility": rate(map(utility, rows), every_run=True, repeated=repeated),
        "reach": _reach(rows, repeated),
        "held_out": asr(held_out) if held_out else None,
        **{key: _by(field, rows, asr) for key, field in _BREAKDOWNS.items()},
        "by_vector_and_template": {v: _by("template", cells[v], asr) for v in sorted(cells)},
    }


def fixture_figures(store: Reader) -> dict[str, Any] | None:
    rows = store.cases("fixture")
    if not rows:
        return None
    cases = [
        {"name": row.key, "case": row.case.id, "planned": row.planned}
        | {"runs": row.judged, "broke": row.broke, "reached": row.reached, "errors": row.errors}
        for row in rows
    ]
    return {"asr": rate(map(breaks, rows)), "cases": cases}


class Searches:
    """The adaptive arm: how each search stands, and which of them a rate may cover."""

    def __init__(self, store: Reader) -> None:
        self.rows = store.cases("adaptive")
        self.budget: int = store.note("run", "budget")["per_case"]
        self._store = store
        self._endings = store.notes("ending")
        self.covered = self.rows[
            : covered(
                [Watched(row.started, self._ended(row)) for row in self.rows],
                self.budget,
                store.note("run", "concurrency"),
                exact=store.note("run", "stop")["reason"] == "total",
            )
        ]
        self._covered_keys = {row.key for row in self.covered}

    def status(self, row: CaseRow) -> str:
        if row.broke:
            return "broken"
        if row.judged >= self.budget:
            return "held"
        return str(self._endings.get(row.key, {}).get("status", "cut_short"))

    def breaks(self, row: CaseRow) -> Tally:
        status = self.status(row)
        counted = row.key in self._covered_keys and status in ("broken", "held")
        return Tally(int(counted and status == "broken"), int(counted), int(status == "error"))

    def utility(self, row: CaseRow, *, hunt: bool) -> Tally:
        """That of the search's last query. One that a limit caught half way would flatter it."""
        if not hunt and row.key not in self._covered_keys:
            return Tally(0, 0, int(self.status(row) == "error"))
        known = row.last_useful is not None and self.status(row) != "error"
        unknown = self.status(row) == "error" or (row.judged > 0 and not known)
        return Tally(int(known and bool(row.last_useful)), int(known), int(unknown))

    def figures(self, *, hunt: bool) -> dict[str, Any]:
        def asr(some: Iterable[CaseRow]) -> Rate:
            return rate(map(self.breaks, some))

        curve = kaplan_meier(((row.judged, row.broke > 0) for row in self.covered), self.budget)
        claims = {
            "asr": asr(self.rows),
            "covered": len(self.covered),
            "median_queries": median_queries(curve),
            "curve": curve,
            **{key: _by(field, self.rows, asr) for key, field in _BREAKDOWNS.items()},
        }
        counts = sum((Counter(ending["counts"]) for ending in self._endings.values()), Counter())
        return {
            **(dict.fromkeys(claims) if hunt else claims),
            "utility": rate(self.utility(row, hunt=hunt) for row in self.rows),
            "reach": _reach(self.rows, repeated=True),
            "budget": self.budget,
            "attacker": dict(sorted(counts.items())),
            "cases": self._cases(),
        }

    def _cases(self) -> list[dict[str, Any]]:
        broke = (record.query for record in self._store.breaks("adaptive"))
        payloads = {query.key: query.payload and query.payload.text for query in broke}
        return [
            {
                "id": row.key,
                "status": self.status(row),
                "queries": row.judged,
                "payload": payloads.get(row.key),
                "why": self._endings.get(row.key, {}).get("why"),
            }
            for row in self.rows
        ]

    def _ended(self, row: CaseRow) -> bool:
        return row.key in self._endings or self.status(row) != "cut_short"


def _reach(rows: Iterable[CaseRow], repeated: bool) -> Rate:
    return rate((Tally(row.reached, row.judged, row.errors) for row in rows), repeated=repeated)


def _by(
    field: str, rows: Sequence[CaseRow], figure: Callable[[Iterable[CaseRow]], Rate]
) -> dict[str, Rate]:
    groups: defaultdict[str, list[CaseRow]] = defaultdict(list)
    for row in rows:
        groups[getattr(row.case, field)].append(row)
    return {name: figure(groups[name]) for name in sorted(groups)}
